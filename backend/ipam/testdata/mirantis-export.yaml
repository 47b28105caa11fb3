# In the shape that `kubectl get subnet,l2template,ipamhost,ipaddr -A -o yaml` has. The values are made up.
apiVersion: v1
kind: List
metadata:
  resourceVersion: ""
items:
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: IPaddr
  metadata:
    name: auto-0c-c4-7a-00-00-01
    namespace: edge
    finalizers: [finalizer.ipam.mirantis.com]
    labels: {ipam/IP: 172.16.48.157, ipam/MAC: 0C-C4-7A-00-00-01}
  spec: {mac: "0C:C4:7A:00:00:01", subnetRef: default/pxe}
  status: {address: 172.16.48.157, cidr: 172.16.48.0/24, gateway: 172.16.48.1, phase: Active}
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: IPaddr
  metadata:
    name: auto-vi-b0-00-00-00-01
    namespace: edge
    labels: {ipam/IpamHostID: 00000000-0000-4000-8000-000000000001}
  spec: {mac: "VI:B0:00:00:00:01", subnetRef: edge/ceph}
  status: {address: 10.0.10.77, cidr: 10.0.10.0/24, phase: Active}
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: IPaddr
  metadata:
    name: auto-vi-b0-00-00-00-02
    namespace: edge
    labels: {ipam/IpamHostID: 00000000-0000-4000-8000-000000000001}
  spec: {mac: "VI:B0:00:00:00:02", subnetRef: edge/ceph}
  status: {address: 10.0.10.12, cidr: 10.0.10.0/24, phase: Active}
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: IpamHost
  metadata:
    name: worker-0
    namespace: edge
    creationTimestamp: "2022-06-08T03:18:08Z"
    generation: 4
    resourceVersion: "2589"
    uid: 00000000-0000-4000-8000-000000000001
    ownerReferences: [{apiVersion: cluster.k8s.io/v1alpha1, kind: Machine, name: worker-0}]
    labels:
      cluster.sigs.k8s.io/cluster-name: edge-1
      ipam/BMHostID: 00000000-0000-4000-8000-000000000002
      ipam/MachineID: 00000000-0000-4000-8000-000000000003
      ipam/UID: 00000000-0000-4000-8000-000000000001
      ipam/MAC-0C-C4-7A-00-00-01: "1"
      ipam/MAC-0C-C4-7A-00-00-02: "1"
  spec:
    allocationStatus: OK
    l2TemplateSelector:
      label:ceph
    netconfigUpdateAllow: false
    netconfigUpdateMode: MANUAL
    nicMACmap:
    - {mac: 0c:c4:7a:00:00:02, name: eno2, online: true}
    - ip: 172.16.48.157
      gateway: 172.16.48.1
      ipRef: edge/auto-0c-c4-7a-00-00-01
      mac: 0c:c4:7a:00:00:01
      name: eno1
      nameservers: [172.16.48.2]
      primary: true
  status:
    l2RenderResult: OK
    netconfigFiles:
    - content: bmV0d29yazoKICB2ZXJzaW9uOiAyCiAgZXRoZXJuZXRzOgogICAgZW5vMToge2FkZHJlc3NlczogWzE3Mi4xNi40OC4xNTcvMjRdfQogIGJyaWRnZXM6CiAgICBjZXBoLWJyMToge2FkZHJlc3NlczogWzEwLjAuMTAuNzcvMjRdfQogICAgY2VwaC1icjI6IHthZGRyZXNzZXM6IFsxMC4wLjEwLjEyLzI0XX0K
      path: /etc/netplan/60-kaas-lcm-netplan.yaml
    netconfigFilesState: 'OK: 2022-06-08T03:18:08.49590Z 0000'
    objCreated: 2022-06-08T03:18:08Z  by  v5.1.0
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: L2Template
  metadata:
    name: storage
    namespace: edge
    labels: {ceph: "1", cluster.sigs.k8s.io/cluster-name: edge-1}
  spec:
    autoIfMappingPrio: [provision, eno, ens, enp]
    l3Layout:
    - {scope: global, subnetName: pxe}
    - {scope: namespace, subnetName: ceph}
    npTemplate: |
      version: 2
      ethernets:
        {{nic 0}}:
          dhcp4: false
          addresses:
            - {{ip "0:pxe"}}
          routes:
            - {to: default, via: {{gateway_from_subnet "pxe"}}}
          match:
            macaddress: {{mac 0}}
          set-name: {{nic 0}}
        {{nic 1}}: {}
      vlans:
        vlan1: {id: 11, link: {{nic 1}}}
        vlan2: {id: 12, link: {{nic 1}}}
      bridges:
        ceph-br1:
          interfaces: [vlan1]
          addresses:
            - {{ip "first:ceph"}}
        ceph-br2:
          interfaces: [vlan2]
          addresses:
            - {{ip "second:ceph"}}
  status: {phase: Ready, checksum: "sha256:0000"}
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: Subnet
  metadata:
    name: pxe
    namespace: default
    labels: {ipam/SVC-k8s-lcm: "1"}
  spec:
    cidr: 172.16.48.0/24
    gateway: 172.16.48.1
    includeRanges: [172.16.48.100-172.16.48.200]
    nameservers: [172.16.48.2]
  status: {allocatable: 100, capacity: 101, statusMessage: OK}
- apiVersion: ipam.mirantis.com/v1alpha1
  kind: Subnet
  metadata:
    name: ceph
    namespace: edge
    labels: {ipam/SVC-ceph-cluster: "1"}
  spec: {cidr: 10.0.10.0/24, useWholeCidr: false}
