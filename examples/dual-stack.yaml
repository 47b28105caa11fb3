# IPv6 for the hosts of examples/racks.
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata: {name: r1-v6}
spec: {cidr: "fd00:2:1::/64", gateway: "fd00:2:1::1", nameservers: ["fd00:2::53"]}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: Subnet
metadata: {name: r2-v6}
spec: {cidr: "fd00:2:2::/64", gateway: "fd00:2:2::1", nameservers: ["fd00:2::53"]}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: L2Template
metadata:
  name: racked
  labels: {ipam/DefaultForNamespace: "1"}
spec:
  npTemplate: |
    {{$rack := label "rack"}}
    {{$six := print $rack "-v6"}}
    ethernets:
      {{nic 0}}: {}
    vlans:
      lcm:
        id: {{vlan_from_subnet $rack}}
        link: {{nic 0}}
        addresses:
          - {{ip (print "lcm:" $rack)}}
          - {{ip (print "lcm:" $six)}}
        routes:
          - {to: default, via: {{gateway_from_subnet $rack}}}
          - {to: default, via: {{gateway_from_subnet $six}}}
        nameservers:
          addresses: {{nameservers_from_subnet $rack $six}}
