# One ioFog Controller on this node: holdfast apply -f examples/controlplane.yaml
# docs/control-plane-manifest.md lists every field.
apiVersion: edgelet.iofog.org/v1
kind: ControlPlane
metadata:
  name: pot
  namespace: default
spec:
  controller:
    image: ghcr.io/eclipse-iofog/controller:3.8.0
    # 2 is the default: use the image that Docker holds, and never pull. 1 pulls a public image.
    registry: 2
  auth:
    mode: embedded
    # For a trial without TLS. For real use, remove it and give spec.tls.
    insecureAllowHttp: true
    bootstrap:
      username: admin
      # Choose your own. Holdfast stores it encrypted, and shows it as ***.
      password: Change-me-before-use-1
  logLevel: info
