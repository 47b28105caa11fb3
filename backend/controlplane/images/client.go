package images

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/distribution/reference"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/docker"
)

// SecretReader returns the value of the stored secret that a reference such as local:NAME names, on this node.
type SecretReader func(ctx context.Context, reference string) (secret.Value, error)

// Client gets images from their registries onto an engine.
type Client struct {
	Engine     *docker.Engine
	ReadSecret SecretReader
}

// Pull fetches an image, even if the engine holds one of that name. Platform may be empty.
// Progress hears how much is done, from 0 to 100.
func (c Client) Pull(ctx context.Context, s Source, platform string, progress func(percent int)) error {
	if !s.CanPull() {
		return errNeverPulls
	}
	s, err := c.withPassword(ctx, s)
	switch {
	case err != nil:
		return err
	case s.bypassesEngine():
		return s.fetch(ctx, c.Engine, platform, progress)
	}
	return c.Engine.Pull(ctx, s.remote.String(), docker.PullOptions{
		Username: s.registry.Username, Password: s.registry.Password.Reveal(), Platform: platform, Progress: progress,
	})
}

func (r Registry) namesSecret() bool {
	_, err := credential.ParseRef(r.Password.Reveal())
	return err == nil
}

func (c Client) withPassword(ctx context.Context, s Source) (_ Source, err error) {
	if s.registry.namesSecret() {
		s.registry.Password, err = c.ReadSecret(ctx, s.registry.Password.Reveal())
	}
	return s, err
}

// IsID reports whether a name is the id of an image, which no registry knows.
func IsID(name string) bool { return strings.HasPrefix(name, "sha256:") }

// Identify returns a name that stands for no other image than the source's does now: the id of one that the engine
// holds, or else the registry's name with a digest. It pulls nothing.
func (c Client) Identify(ctx context.Context, s Source) (string, error) {
	if _, pinned := s.remote.(reference.Digested); pinned {
		return s.remote.String(), nil
	}
	id, err := c.Engine.ImageID(ctx, s.Name)
	if id != "" || err != nil {
		return id, err
	}
	if !s.CanPull() {
		return "", fmt.Errorf("the image %s is not in Docker", s.Name)
	}
	digest, err := c.remoteDigest(ctx, s)
	if err != nil {
		return "", err
	}
	return s.remote.Name() + "@" + digest, nil
}

func (c Client) remoteDigest(ctx context.Context, s Source) (string, error) {
	s, err := c.withPassword(ctx, s)
	if err != nil {
		return "", err
	}
	if !s.bypassesEngine() {
		return c.Engine.RemoteDigest(ctx, s.remote.String(), s.registry.Username, s.registry.Password.Reveal())
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	image, err := s.open(ctx, transport, "")
	if err != nil {
		return "", err
	}
	digest, err := image.Digest()
	return digest.String(), err
}
