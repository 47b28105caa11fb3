package graph

import (
	"context"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vikstrous/dataloadgen"

	"holdfast/backend/core/approval"
	"holdfast/backend/wire"
)

// loaders read a field of all of a list's items at once. They last for one request.
type loaders struct {
	operations *dataloadgen.Loader[string, []*wire.PlanOperation]
	objections *dataloadgen.Loader[*approval.Request, error]
}

type loadersKey struct{}

func (c Config) withLoaders(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
	gather := dataloadgen.WithWait(2 * time.Millisecond)
	return next(context.WithValue(ctx, loadersKey{}, loaders{
		dataloadgen.NewMappedLoader(c.Failover.Operations.ByPlan, gather),
		dataloadgen.NewMappedLoader(c.Approvals.Objections, gather),
	}))
}

func loadersOf(ctx context.Context) loaders { return ctx.Value(loadersKey{}).(loaders) }
