package images

import (
	"strings"

	"github.com/distribution/reference"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
)

// NameRule describes what IsName accepts, for messages.
const NameRule = "write it as [registry/]name[:tag], with the name in lower case"

// IsName reports whether an engine would take name as the name or id of an image.
func IsName(name string) bool {
	_, err := reference.ParseAnyReference(name)
	return err == nil
}

var errNeverPulls = fault.New(fault.InvalidArgument,
	"registry %d (from_cache) never pulls; name another, or load the image with holdfast image load", FromCache)

// Source is an image, and the way to get it.
type Source struct {
	// Name is what the engine calls the image once it holds it.
	Name string
	// remote is what the registry calls it, and nil for an image that is never pulled.
	remote reference.Named
	// registry is zero if the image's name points to another host, which is then asked without credentials.
	registry Registry
}

// Locate works out where an image comes from. A name without a host gets the registry's.
func Locate(r store.Reader, image string, registryID int) (Source, error) {
	registry, err := FindRegistry(r, registryID)
	if err != nil || registryID == FromCache {
		return Source{Name: image}, err
	}
	if registry.Type == modelRegistry {
		return Source{}, fault.New(fault.NotFound,
			"registry %d is of the type hf, and holds models, not images; name one of the type oci", registryID)
	}
	first, _, nested := strings.Cut(image, "/")
	if registry.host() != "docker.io" && (!nested || !strings.ContainsAny(first, ".:") && first != "localhost") {
		image = registry.host() + "/" + image
	}
	remote, err := reference.ParseDockerRef(image)
	if err != nil {
		return Source{}, fault.New(fault.InvalidArgument, "%q is not a name that can be pulled; %s", image, NameRule)
	}
	source := Source{Name: image, remote: remote}
	if reference.Domain(remote) == registry.host() {
		source.registry = registry
	}
	// The engine knows digests only of what it has pulled itself, so such an image gets a tag instead.
	if pinned, ok := remote.(reference.Digested); ok && source.bypassesEngine() {
		source.Name = remote.Name() + ":" + strings.Replace(pinned.Digest().String(), ":", "-", 1)
	}
	return source, nil
}

// CanPull reports whether the image comes from anywhere but the engine's cache.
func (s Source) CanPull() bool { return s.remote != nil }

// bypassesEngine reports whether Holdfast must fetch the image itself: the engine's
// API takes credentials, but whom it trusts is up to files that only root may write.
func (s Source) bypassesEngine() bool { return s.registry.CA != "" || s.registry.Insecure }

// HasTagForDigest reports whether the image is named by a digest, and the engine knows it only by a tag.
func (s Source) HasTagForDigest() bool {
	_, pinned := s.remote.(reference.Digested)
	return pinned && s.bypassesEngine()
}
