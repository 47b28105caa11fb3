package deployment

import (
	"encoding/json"
	"net"
	"strconv"

	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/spec"
)

// Release is all that a container is made from. The node keeps its own copy, so that it can repair
// the Controller while a newer spec waits for its image. It is a value: change a copy.
type Release struct {
	Generation int64     `json:"generation"`
	Spec       spec.Spec `json:"spec"`
	Ports      HostPorts `json:"ports"`
	// Image is what the engine calls the spec's image.
	Image string `json:"image"`
	// Digest is the same for releases whose containers would be.
	Digest string `json:"digest"`
	// ImageID is set once a container has answered. Repairs use that image, wherever its tag has gone since.
	ImageID string `json:"imageId,omitempty"`
}

// NewRelease returns the release that would run a deployment's spec, with what Docker calls its image.
func NewRelease(keys *secret.Keyring, ports HostPorts, d *Deployment, image string) *Release {
	r := &Release{Spec: d.Spec.ForContainer(), Ports: ports, Image: image}
	r.Digest = digestOf(keys, r)
	r.Generation = d.Generation
	r.Spec = d.Spec
	return r
}

// HasServed reports whether the release is one to fall back on.
func (r *Release) HasServed() bool { return r != nil && r.ImageID != "" }

// SpecDigest returns a digest of a spec, its secrets included.
func SpecDigest(keys *secret.Keyring, wanted spec.Spec) string { return digestOf(keys, &wanted) }

// digestOf covers a struct's secrets too, which its JSON masks.
func digestOf(keys *secret.Keyring, pointer any) string {
	data, err := json.Marshal([]any{pointer, secret.Collect(pointer)})
	if err != nil {
		panic(err) // these types are also stored as JSON
	}
	return keys.Digest("controlplane", data)
}

// LocalURL is where the node reaches the Controller's API.
func (r *Release) LocalURL() string { return r.URLAt("127.0.0.1", r.Ports.API) }

// URLAt returns the URL of the Controller's API at an address and a port.
func (r *Release) URLAt(address string, port int) string {
	scheme := "http"
	if r.Spec.TLS.IsOn() {
		scheme = "https"
	}
	return scheme + "://" + net.JoinHostPort(address, strconv.Itoa(port)) + "/api/v3"
}
