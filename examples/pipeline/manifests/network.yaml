# Every object has the label that the pipeline prunes by.
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata: {name: data, namespace: storage, labels: {repo: storage}}
spec: {cidr: 10.4.0.0/24, gateway: 10.4.0.1}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: L2Template
metadata:
  name: plain
  namespace: storage
  labels: {repo: storage, ipam/DefaultForNamespace: "1"}
spec:
  npTemplate: |
    ethernets:
      {{nic 0}}:
        mtu: 1500
        addresses:
          - {{ip "0:data"}}
