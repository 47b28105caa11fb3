apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata: {name: ceph-1, namespace: storage, labels: {repo: storage}}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:04:00:01", primary: true}
