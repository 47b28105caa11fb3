package graph

import (
	"context"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/core/approval"
	"holdfast/backend/failover"
	"holdfast/backend/failover/driver"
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

func (m mutation) AdoptPlan(ctx context.Context, id, site, requestID string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Adopt, Site: site}, requestID)
}

func (m mutation) FailOverPlan(ctx context.Context, id, site, requestID string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Failover, Site: site}, requestID)
}

func (m mutation) FenceSite(ctx context.Context, id, site, requestID string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Fence, Site: site}, requestID)
}

func (m mutation) AbortPlan(ctx context.Context, id, requestID string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Abort}, requestID)
}

func (m mutation) SwitchOverPlan(ctx context.Context, id, site, requestID string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Switchover, Site: site}, requestID)
}

func (m mutation) ReturnToStandby(ctx context.Context, id, site, requestID string) (*failover.Operation, error) {
	return m.services.Failover.Start(ctx, id, engine.Command{Kind: engine.Return, Site: site}, requestID)
}

func (m mutation) AttestFence(ctx context.Context, id, binding, reason string) (*approval.Request, error) {
	return m.services.Failover.Attest(ctx, id, binding, reason)
}

func (m mutation) OverrideReadiness(ctx context.Context, id string, maxLagSeconds *float64, acceptUnknownLag bool, reason string) (*approval.Request, error) {
	return m.services.Failover.Override(ctx, id, maxLagSeconds, acceptUnknownLag, reason)
}

func (m mutation) RetireSite(ctx context.Context, id, site, reason string) (*approval.Request, error) {
	return m.services.Failover.Retire(ctx, id, site, reason)
}

func (m mutation) PausePlan(ctx context.Context, id string, seconds int, reason string) (*failover.PlanView, error) {
	return m.services.Failover.Pause(ctx, id, time.Duration(max(0, min(seconds, 1<<31)))*time.Second, reason)
}

func (m mutation) ResumePlan(ctx context.Context, id string) (*failover.PlanView, error) {
	return m.services.Failover.Resume(ctx, id)
}

func (m mutation) RearmPlan(ctx context.Context, id string) (*failover.PlanView, error) {
	return m.services.Failover.Rearm(ctx, id)
}

func (m mutation) CreateLeaseToken(ctx context.Context, id, site, expires string) (*auth.IssuedToken, error) {
	return m.services.Failover.CreateLeaseToken(ctx, id, site, auth.NewToken{Expires: expires})
}

func (q query) Drill(ctx context.Context, id string) (*failover.Drill, error) {
	return q.services.Failover.Drill(ctx, id)
}

func (q query) Attention(ctx context.Context) ([]*failover.Concern, error) {
	return q.services.Failover.Attention(ctx)
}

func (q query) ControllerResources(ctx context.Context, id string) ([]*driver.Discovered, error) {
	return q.services.Failover.Resources(ctx, id)
}

func (q query) CheckController(ctx context.Context, id, resource string) ([]*failover.Finding, error) {
	return q.services.Failover.Check(ctx, id, resource)
}

func (q query) ControllerTypes(ctx context.Context) ([]*driver.Type, error) {
	return q.services.Failover.Types(ctx)
}

type offerFields struct{}

func (offerFields) Roles(_ context.Context, offer *driver.Offer) (roles []string, _ error) {
	for _, role := range offer.Roles {
		roles = append(roles, string(role))
	}
	return roles, nil
}

func (offerFields) Class(_ context.Context, offer *driver.Offer) (string, error) {
	return string(offer.Class), nil
}

type planFields resolver

func (r resolver) Plan() generated.PlanResolver { return planFields(r) }

func (p planFields) Operations(ctx context.Context, plan *failover.PlanView, first int) ([]*failover.Operation, error) {
	if _, err := pageLimit(first); err != nil {
		return nil, err
	}
	all, err := loadersOf(ctx).operations.Load(ctx, plan.ID)
	return all[:min(len(all), first)], err
}
