package docker

import (
	"context"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
)

// EnsureNetwork creates a bridge network, unless the engine has a network of that name.
func (e *Engine) EnsureNetwork(ctx context.Context, name string) error {
	return e.call(ctx, "creating the network "+name, func(ctx context.Context, api *client.Client) error {
		if _, err := api.NetworkInspect(ctx, name, network.InspectOptions{}); !cerrdefs.IsNotFound(err) {
			return err
		}
		_, err := api.NetworkCreate(ctx, name, network.CreateOptions{Driver: network.NetworkBridge})
		if cerrdefs.IsConflict(err) {
			return nil // someone else has just made it
		}
		return err
	})
}
