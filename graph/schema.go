package graph

import (
	"context"

	"holdfast/backend/base/identity"
)

func (query) Me(ctx context.Context) (*identity.Identity, error) {
	if err := identity.Require(ctx, identity.Viewer, "ask who you are"); err != nil {
		return nil, err
	}
	return new(identity.From(ctx)), nil
}
