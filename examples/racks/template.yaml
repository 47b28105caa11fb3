# One template for every rack: a host's label rack names its Subnet.
apiVersion: ipam.mirantis.com/v1alpha1
kind: L2Template
metadata:
  name: racked
  labels: {ipam/DefaultForNamespace: "1"}
spec:
  npTemplate: |
    {{$rack := label "rack"}}
    ethernets:
      {{nic 0}}: {}
    vlans:
      lcm:
        id: {{vlan_from_subnet $rack}}
        link: {{nic 0}}
        addresses:
          - {{ip (print "lcm:" $rack)}}
        routes:
          - {to: default, via: {{gateway_from_subnet $rack}}}
        nameservers:
          addresses: {{nameservers_from_subnet $rack}}
