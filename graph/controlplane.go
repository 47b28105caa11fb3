package graph

import (
	"context"

	"holdfast/backend/controlplane"
)

func (q query) ControlPlanes(ctx context.Context) ([]*controlplane.ControlPlane, error) {
	return q.services.ControlPlane.List(ctx)
}

func (q query) ControlPlane(ctx context.Context, node string) (*controlplane.ControlPlane, error) {
	return orNull(q.services.ControlPlane.Get(ctx, node))
}

func (q query) ContainerEngine(ctx context.Context) (*controlplane.EngineStatus, error) {
	return q.services.ControlPlane.Engine(ctx)
}
