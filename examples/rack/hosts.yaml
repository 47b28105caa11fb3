# 24 hosts. None names a template, so each gets the namespace's default.
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-01
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:01:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:01:02"}
    - {name: ens1f0, mac: "02:00:00:01:01:03"}
    - {name: ens1f1, mac: "02:00:00:01:01:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-02
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:02:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:02:02"}
    - {name: ens1f0, mac: "02:00:00:01:02:03"}
    - {name: ens1f1, mac: "02:00:00:01:02:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-03
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:03:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:03:02"}
    - {name: ens1f0, mac: "02:00:00:01:03:03"}
    - {name: ens1f1, mac: "02:00:00:01:03:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-04
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:04:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:04:02"}
    - {name: ens1f0, mac: "02:00:00:01:04:03"}
    - {name: ens1f1, mac: "02:00:00:01:04:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-05
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:05:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:05:02"}
    - {name: ens1f0, mac: "02:00:00:01:05:03"}
    - {name: ens1f1, mac: "02:00:00:01:05:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-06
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:06:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:06:02"}
    - {name: ens1f0, mac: "02:00:00:01:06:03"}
    - {name: ens1f1, mac: "02:00:00:01:06:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-07
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:07:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:07:02"}
    - {name: ens1f0, mac: "02:00:00:01:07:03"}
    - {name: ens1f1, mac: "02:00:00:01:07:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-08
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:08:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:08:02"}
    - {name: ens1f0, mac: "02:00:00:01:08:03"}
    - {name: ens1f1, mac: "02:00:00:01:08:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-09
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:09:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:09:02"}
    - {name: ens1f0, mac: "02:00:00:01:09:03"}
    - {name: ens1f1, mac: "02:00:00:01:09:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-10
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:10:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:10:02"}
    - {name: ens1f0, mac: "02:00:00:01:10:03"}
    - {name: ens1f1, mac: "02:00:00:01:10:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-11
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:11:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:11:02"}
    - {name: ens1f0, mac: "02:00:00:01:11:03"}
    - {name: ens1f1, mac: "02:00:00:01:11:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-12
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:12:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:12:02"}
    - {name: ens1f0, mac: "02:00:00:01:12:03"}
    - {name: ens1f1, mac: "02:00:00:01:12:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-13
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:13:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:13:02"}
    - {name: ens1f0, mac: "02:00:00:01:13:03"}
    - {name: ens1f1, mac: "02:00:00:01:13:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-14
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:14:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:14:02"}
    - {name: ens1f0, mac: "02:00:00:01:14:03"}
    - {name: ens1f1, mac: "02:00:00:01:14:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-15
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:15:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:15:02"}
    - {name: ens1f0, mac: "02:00:00:01:15:03"}
    - {name: ens1f1, mac: "02:00:00:01:15:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-16
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:16:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:16:02"}
    - {name: ens1f0, mac: "02:00:00:01:16:03"}
    - {name: ens1f1, mac: "02:00:00:01:16:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-17
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:17:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:17:02"}
    - {name: ens1f0, mac: "02:00:00:01:17:03"}
    - {name: ens1f1, mac: "02:00:00:01:17:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-18
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:18:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:18:02"}
    - {name: ens1f0, mac: "02:00:00:01:18:03"}
    - {name: ens1f1, mac: "02:00:00:01:18:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-19
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:19:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:19:02"}
    - {name: ens1f0, mac: "02:00:00:01:19:03"}
    - {name: ens1f1, mac: "02:00:00:01:19:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-20
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:20:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:20:02"}
    - {name: ens1f0, mac: "02:00:00:01:20:03"}
    - {name: ens1f1, mac: "02:00:00:01:20:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-21
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:21:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:21:02"}
    - {name: ens1f0, mac: "02:00:00:01:21:03"}
    - {name: ens1f1, mac: "02:00:00:01:21:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-22
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:22:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:22:02"}
    - {name: ens1f0, mac: "02:00:00:01:22:03"}
    - {name: ens1f1, mac: "02:00:00:01:22:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-23
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:23:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:23:02"}
    - {name: ens1f0, mac: "02:00:00:01:23:03"}
    - {name: ens1f1, mac: "02:00:00:01:23:04"}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: IpamHost
metadata:
  name: host-24
  labels: {rack: r1}
spec:
  nicMACmap:
    - {name: eno1, mac: "02:00:00:01:24:01", primary: true}
    - {name: eno2, mac: "02:00:00:01:24:02"}
    - {name: ens1f0, mac: "02:00:00:01:24:03"}
    - {name: ens1f1, mac: "02:00:00:01:24:04"}
