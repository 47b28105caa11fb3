package controlplane

import (
	"encoding/json"

	"holdfast/backend/base/secret"
)

// release is all that a container is made from. The node keeps its own copy, so that it can repair
// the Controller while a newer spec waits for its image. It is a value: change a copy.
type release struct {
	Generation int64     `json:"generation"`
	Spec       Spec      `json:"spec"`
	Ports      HostPorts `json:"ports"`
	// Image is what the engine calls the spec's image.
	Image string `json:"image"`
	// Digest is the same for releases whose containers would be.
	Digest string `json:"digest"`
	// ImageID is set once a container has answered. Repairs use that image, wherever its tag has gone since.
	ImageID string `json:"imageId,omitempty"`
}

func (s *Service) newRelease(d *deployment, image string) *release {
	r := &release{Spec: d.Spec.forContainer(), Ports: s.config.Ports, Image: image}
	r.Digest = digestOf(s.store.Keyring(), r)
	r.Generation, r.Spec = d.Generation, d.Spec
	return r
}

// hasServed reports whether the release is one to fall back on.
func (r *release) hasServed() bool { return r != nil && r.ImageID != "" }

// forContainer leaves out what makes no difference to the container: where its image comes from.
func (s Spec) forContainer() Spec {
	s.Controller.Registry = nil
	return s
}

func (s *Service) digest(spec Spec) string { return digestOf(s.store.Keyring(), &spec) }

// digestOf covers a struct's secrets too, which its JSON masks.
func digestOf(keys *secret.Keyring, pointer any) string {
	data, _ := json.Marshal([]any{pointer, secret.Collect(pointer)}) // these types always marshal
	return keys.Digest("controlplane", data)
}
