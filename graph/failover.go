package graph

import (
	"context"

	"holdfast/backend/failover"
	"holdfast/backend/failover/engine"
	"holdfast/graph/generated"
)

func (q query) Plans(ctx context.Context) ([]*failover.PlanView, error) {
	return q.services.Failover.Plans(ctx)
}

func (q query) Plan(ctx context.Context, id string) (*failover.PlanView, error) {
	return orNull(q.services.Failover.Plan(ctx, id))
}

func (q query) Controllers(ctx context.Context) ([]*failover.ControllerView, error) {
	return q.services.Failover.Controllers(ctx)
}

func (q query) Controller(ctx context.Context, id string) (*failover.ControllerView, error) {
	return orNull(q.services.Failover.Controller(ctx, id))
}

func (m mutation) AdoptPlan(ctx context.Context, id, site string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Adopt, Site: site})
}

func (m mutation) FailOverPlan(ctx context.Context, id, site string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Failover, Site: site})
}

func (m mutation) FenceSite(ctx context.Context, id, site string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Fence, Site: site})
}

func (m mutation) AbortPlan(ctx context.Context, id string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Abort})
}

type planFields resolver

func (r resolver) Plan() generated.PlanResolver { return planFields(r) }

func (p planFields) Operations(ctx context.Context, plan *failover.PlanView, first int) ([]*failover.Operation, error) {
	if _, err := pageLimit(first); err != nil {
		return nil, err
	}
	return p.services.Failover.Operations(ctx, plan.ID, first)
}
