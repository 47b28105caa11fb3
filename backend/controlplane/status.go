package controlplane

import (
	"context"

	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Get returns a node's ControlPlane. With no name it is this node's, or else the cluster's only one.
func (s *Service) Get(ctx context.Context, node string) (*wire.ControlPlane, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane"); err != nil {
		return nil, err
	}
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, err
	}
	return s.nodes.present(ctx, d)
}

// List returns the ControlPlane of each node that has one.
func (s *Service) List(ctx context.Context) ([]*wire.ControlPlane, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane"); err != nil {
		return nil, err
	}
	deployments, err := store.Select[deployment.Deployment](s.store.Reader(ctx), nil)
	if err != nil {
		return nil, err
	}
	all := make([]*wire.ControlPlane, len(deployments))
	for i, d := range deployments {
		all[i], err = s.nodes.present(ctx, d)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
