# Each rack has a Subnet of its own, with the rack's name.
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata: {name: r1}
spec: {cidr: 10.2.1.0/29, gateway: 10.2.1.1, nameservers: [10.2.0.53], vlanId: 201}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata: {name: r2}
spec: {cidr: 10.2.2.0/24, gateway: 10.2.2.1, nameservers: [10.2.0.53], vlanId: 202}
