package docker

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
)

// ImageDetails says how an image runs.
type ImageDetails struct {
	ID string
	// Command is its entrypoint and its arguments.
	Command []string
	User    string
}

// InspectImage describes the image that a name or id stands for. The ID is "" if the engine lacks it.
func (e *Engine) InspectImage(ctx context.Context, name string) (details ImageDetails, err error) {
	err = e.call(ctx, "looking for the image "+name, func(ctx context.Context, api *client.Client) error {
		found, err := api.ImageInspect(ctx, name)
		details.ID = found.ID
		if found.Config != nil {
			details.Command = slices.Concat(found.Config.Entrypoint, found.Config.Cmd)
			details.User = found.Config.User
		}
		return err
	})
	return details, ignoreNotFound(err)
}

// ImageID returns the id of the image that a name or id stands for, or "" if the engine lacks it.
func (e *Engine) ImageID(ctx context.Context, name string) (string, error) {
	details, err := e.InspectImage(ctx, name)
	return details.ID, err
}

// RemoteDigest asks an image's registry for the digest that its name stands for. It pulls nothing.
func (e *Engine) RemoteDigest(ctx context.Context, name, username, password string) (digest string, err error) {
	err = e.call(ctx, "asking the registry for "+name, func(ctx context.Context, api *client.Client) error {
		login, err := registry.EncodeAuthConfig(registry.AuthConfig{Username: username, Password: password})
		if err != nil {
			return err
		}
		found, err := api.DistributionInspect(ctx, name, login)
		digest = found.Descriptor.Digest.String()
		return err
	})
	return digest, err
}

// RemoveImage removes a name, and its image if that was its last. The engine refuses one that a container uses.
func (e *Engine) RemoveImage(ctx context.Context, name string) error {
	return e.call(ctx, "removing the image "+name, func(ctx context.Context, api *client.Client) error {
		_, err := api.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
		return err
	})
}
