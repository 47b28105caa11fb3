network:
  version: 2
  ethernets:
    eno2:
      match:
        macaddress: "52:54:00:12:34:57"
      set-name: eno2
    ens1f0:
      match:
        macaddress: "0c:c4:7a:1e:a9:5c"
      set-name: ens1f0
    ens1f1:
      match:
        macaddress: "0c:c4:7a:1e:a9:5d"
      set-name: ens1f1
    pxe:
      addresses:
        - 10.0.0.11/24
      dhcp6: false
      match:
        macaddress: "52:54:00:12:34:56"
      set-name: eno1
  bonds:
    bond0:
      interfaces:
        - ens1f0
        - ens1f1
      mtu: 9000
      parameters:
        lacp-rate: fast
        mii-monitor-interval: 100
        mode: "802.3ad"
        transmit-hash-policy: layer3+4
  vlans:
    lcm:
      id: 10
      link: bond0
    pods:
      addresses:
        - "fd00::b/64"
      id: 30
      link: bond0
      routing-policy:
        - from: "fd00::/64"
          table: 30
    storage:
      addresses:
        - 10.0.2.11/24
      id: 20
      link: bond0
      mtu: 9000
      routes:
        - to: 10.0.9.9/32
          via: 10.0.2.1
  bridges:
    k8s-lcm:
      addresses:
        - 10.0.1.11/24
      interfaces:
        - lcm
      nameservers:
        addresses:
          - 10.0.1.2
          - "fd00::53"
      routes:
        - to: default
          via: 10.0.1.1
