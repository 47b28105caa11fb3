package graph

import (
	"context"

	"holdfast/backend/cluster"
	"holdfast/backend/identity"
)

func (query) Me(ctx context.Context) (*identity.Identity, error) {
	return new(identity.From(ctx)), identity.Require(ctx, identity.Viewer, "ask who you are")
}

func (q query) Nodes(ctx context.Context) ([]*cluster.Member, error) {
	return q.services.Cluster.Members(ctx)
}
