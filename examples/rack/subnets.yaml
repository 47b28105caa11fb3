# The rack's four networks. A label ipam/SVC-<name> puts a Subnet's addresses in
# each host's serviceMap; ipam/SVC-k8s-lcm marks the one that hosts are managed on.
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata:
  name: pxe
spec:
  cidr: 10.0.0.0/24
  includeRanges:
    - 10.0.0.11-10.0.0.99
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata:
  name: lcm
  labels:
    ipam/SVC-k8s-lcm: "1"
spec:
  cidr: 10.0.1.0/24
  gateway: 10.0.1.1
  nameservers:
    - 10.0.1.2
    - 10.0.1.3
  includeRanges:
    - 10.0.1.11-10.0.1.99
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata:
  name: storage
  labels:
    ipam/SVC-ceph-cluster: "1"
spec:
  cidr: 10.0.2.0/24
  excludeRanges:
    - 10.0.2.1-10.0.2.10
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata:
  name: tenant
  labels:
    ipam/SVC-tenant: "1"
spec:
  cidr: fd00:0:0:3::/64
  excludeRanges:
    - fd00:0:0:3::1-fd00:0:0:3::10
