# One NIC to boot from, one spare, and two bonded to carry three VLANs.
apiVersion: ipam.mirantis.com/v1alpha1
kind: L2Template
metadata:
  name: bonded
  labels:
    ipam/DefaultForNamespace: "1"
spec:
  autoIfMappingPrio: [provision, eno, ens]
  l3Layout:
    - {subnetName: pxe, scope: namespace}
    - {subnetName: lcm, scope: namespace}
    - {subnetName: storage, scope: namespace}
    - {subnetName: tenant, scope: namespace}
  npTemplate: |
    version: 2
    ethernets:
      {{nic 0}}:
        match:
          macaddress: {{mac 0}}
        set-name: {{nic 0}}
        addresses:
          - {{ip "0:pxe"}}
      {{nic 1}}:
        match:
          macaddress: {{mac 1}}
        set-name: {{nic 1}}
        optional: true
      {{nic 2}}:
        match:
          macaddress: {{mac 2}}
        set-name: {{nic 2}}
      {{nic 3}}:
        match:
          macaddress: {{mac 3}}
        set-name: {{nic 3}}
    bonds:
      bond0:
        interfaces:
          - {{nic 2}}
          - {{nic 3}}
        mtu: 9000
        parameters:
          mode: 802.3ad
          lacp-rate: fast
          mii-monitor-interval: 100
          transmit-hash-policy: layer3+4
    vlans:
      lcm:
        id: 101
        link: bond0
        mtu: 1500
      storage:
        id: 102
        link: bond0
        mtu: 1500
        addresses:
          - {{ip "storage:storage"}}
      tenant:
        id: 103
        link: bond0
        mtu: 1500
        addresses:
          - {{ip "tenant:tenant"}}
    bridges:
      k8s-lcm:
        interfaces: [lcm]
        addresses:
          - {{ip "k8s-lcm:lcm"}}
        routes:
          - to: default
            via: {{gateway_from_subnet "lcm"}}
        nameservers:
          addresses: {{nameservers_from_subnet "lcm"}}
