# NetBox keeps no gateway with a prefix, so this gives one to the Subnet that the import made.
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata:
  name: net-10-1-7-0-24
  annotations: {description: Rack 7}
spec: {cidr: 10.1.7.0/24, vlanId: 107, gateway: 10.1.7.1}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: L2Template
metadata:
  name: plain
  labels: {ipam/DefaultForNamespace: "1"}
spec:
  l3Layout:
    - {subnetName: net-10-1-7-0-24}
  npTemplate: |
    ethernets:
      {{nic 0}}:
        addresses: [{{ip "0:net-10-1-7-0-24"}}]
        routes:
          - {to: default, via: {{gateway_from_subnet "net-10-1-7-0-24"}}}
