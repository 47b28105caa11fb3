package graph

import (
	"context"

	"holdfast/backend/base/identity"
)

func (query) Me(ctx context.Context) (*identity.Identity, error) {
	return new(identity.From(ctx)), identity.Require(ctx, identity.Viewer, "ask who you are")
}
