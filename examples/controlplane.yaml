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
    # Where agents and browsers reach the API. The Controller makes no accounts without it.
    publicUrl: http://localhost:51121
  auth:
    mode: embedded
    # For a trial without TLS. For real use, remove it, give spec.tls, and make publicUrl an https URL.
    insecureAllowHttp: true
    bootstrap:
      username: admin
      # Choose your own. Holdfast stores it encrypted, and shows it as ***.
      # Or name a stored secret, such as local:controller-admin.
      password: Change-me-before-use-1
  logLevel: info
