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
	Generation int64 `json:"generation"`
	// Spec holds the values of the secrets that the manifest names, so that a repair needs no Vault.
	Spec  spec.Spec `json:"spec"`
	Ports HostPorts `json:"ports"`
	// Image is what the engine calls the spec's image.
	Image string `json:"image"`
	// Digest is the same for releases whose containers would be.
	Digest string `json:"digest"`
	// ImageID is set once a container has answered. Repairs use that image, wherever its tag has gone since.
	ImageID string `json:"imageId,omitempty"`
	// TakenID is the image that the release was made with, and Pin is its generation's.
	TakenID string `json:"takenId,omitempty"`
	Pin     string `json:"pin,omitempty"`
	// DataFolder is set if the Controller was found to keep its database elsewhere than its image suggests.
	// DataChecked is set once a container has been searched for that.
	DataFolder  string `json:"dataFolder,omitempty"`
	DataChecked bool   `json:"dataChecked,omitempty"`
	// ChecksDatabase has the Controller check the database's certificate. Only an update may begin that, and no repair,
	// since only an update is undone if the check fails.
	ChecksDatabase bool `json:"checksDatabase,omitempty"`
}

// NewRelease returns the release that would run a generation's resolved spec, with what Docker calls its image.
func NewRelease(keys *secret.Keyring, ports HostPorts, generation int64, resolved spec.Spec, image string) *Release {
	r := &Release{Spec: resolved.ForContainer(), Ports: ports, Image: image}
	r.ChecksDatabase = !resolved.Database.CA.IsZero()
	r.Digest = digestOf(keys, r)
	r.Generation = generation
	r.Spec = resolved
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
