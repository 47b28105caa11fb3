# Apply this after rack/. The spare NIC of host-07 was replaced, so its file needs a new MAC.
# The host keeps its addresses, and the change waits for `holdfast host approve host-07`.
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-07
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:07:01", primary: true}
    - {name: eno2, mac: "02:00:00:09:07:02"}
    - {name: ens1f0, mac: "02:00:00:01:07:03"}
    - {name: ens1f1, mac: "02:00:00:01:07:04"}
