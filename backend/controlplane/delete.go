package controlplane

import (
	"context"

	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Delete removes a node's ControlPlane, with its volumes. It waits a short while for the node to finish.
func (s *Service) Delete(ctx context.Context, node, reason string) (*wire.ControlPlaneDeletion, error) {
	if err := identity.RequireOn(ctx, "delete the control plane", identity.ControlPlane); err != nil {
		return nil, err
	}
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, err
	}
	change, err := s.catalog.Delete(ctx, d.Ref(), reason)
	if err != nil || change.Approval != "" {
		return &wire.ControlPlaneDeletion{Approval: change.Approval}, err
	}
	s.nodes.awaitPass(ctx, d.ID)
	left, err := store.Get[deployment.Deployment](s.store.Reader(ctx), d.ID)
	if left == nil || left.DesiredState != wire.DesiredDeleted {
		return &wire.ControlPlaneDeletion{}, err
	}
	remaining, err := s.nodes.present(ctx, left)
	return &wire.ControlPlaneDeletion{Remaining: remaining}, err
}
