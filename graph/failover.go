package graph

import (
	"context"
	"time"

	"holdfast/backend/core/approval"
	"holdfast/backend/failover"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
	"holdfast/graph/generated"
)

func (q query) Plans(ctx context.Context) ([]*failover.Plan, error) {
	return q.services.Failover.Plans.List(ctx)
}

func (q query) Plan(ctx context.Context, id string) (*failover.Plan, error) {
	return orNull(q.services.Failover.Plans.Get(ctx, id))
}

func (q query) Controllers(ctx context.Context) ([]*failover.Controller, error) {
	return q.services.Failover.Controllers.List(ctx)
}

func (q query) Controller(ctx context.Context, id string) (*failover.Controller, error) {
	return orNull(q.services.Failover.Controllers.Get(ctx, id))
}

func (m mutation) AdoptPlan(ctx context.Context, id, site, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Adopt, Site: site}, requestID)
}

func (m mutation) FailOverPlan(ctx context.Context, id, site, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Failover, Site: site}, requestID)
}

func (m mutation) FenceSite(ctx context.Context, id, site, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Fence, Site: site}, requestID)
}

func (m mutation) AbortPlan(ctx context.Context, id, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Abort}, requestID)
}

func (m mutation) SwitchOverPlan(ctx context.Context, id, site, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Switchover, Site: site}, requestID)
}

func (m mutation) ReturnToStandby(ctx context.Context, id, site, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Return, Site: site}, requestID)
}

func (m mutation) AttestFence(ctx context.Context, id, binding, reason string) (*approval.Request, error) {
	return m.services.Failover.Requests.Attest(ctx, id, wire.Attestation{Binding: binding, Reason: reason})
}

func (m mutation) OverrideReadiness(
	ctx context.Context, id string, maxLagSeconds *float64, acceptUnknownLag bool, reason string,
) (*approval.Request, error) {
	override := wire.Override{MaxLagSeconds: maxLagSeconds, AcceptUnknownLag: acceptUnknownLag, Reason: reason}
	return m.services.Failover.Requests.Override(ctx, id, override)
}

func (m mutation) RetireSite(ctx context.Context, id, site, reason string) (*approval.Request, error) {
	return m.services.Failover.Requests.Retire(ctx, id, wire.Retirement{Site: site, Reason: reason})
}

func (m mutation) PausePlan(ctx context.Context, id string, seconds int, reason string) (*failover.Plan, error) {
	length := time.Duration(max(0, min(seconds, 1<<31))) * time.Second
	return m.services.Failover.Automation.Pause(ctx, id, length, reason)
}

func (m mutation) ResumePlan(ctx context.Context, id string) (*failover.Plan, error) {
	return m.services.Failover.Automation.Resume(ctx, id)
}

func (m mutation) RearmPlan(ctx context.Context, id string) (*failover.Plan, error) {
	return m.services.Failover.Automation.Rearm(ctx, id)
}

func (m mutation) CreateLeaseToken(ctx context.Context, id, site, expires string) (*wire.IssuedToken, error) {
	return m.services.Failover.Leases.CreateToken(ctx, id, site, wire.NewToken{Expires: expires})
}

func (q query) Drill(ctx context.Context, id string) (*wire.Drill, error) {
	return q.services.Failover.Drills.Run(ctx, id)
}

func (q query) Attention(ctx context.Context) ([]*wire.Concern, error) {
	return q.services.Failover.Attention.List(ctx)
}

func (q query) ControllerResources(ctx context.Context, id string) ([]*driver.Discovered, error) {
	return q.services.Failover.Controllers.Resources(ctx, id)
}

func (q query) CheckController(ctx context.Context, id, resource string) ([]*wire.ControllerFinding, error) {
	return q.services.Failover.Controllers.Check(ctx, id, resource)
}

func (q query) ControllerTypes(ctx context.Context) ([]*driver.Type, error) {
	return q.services.Failover.Controllers.Types(ctx)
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

type reasonFields struct{}

func (resolver) Reason() generated.ReasonResolver { return reasonFields{} }

func (reasonFields) Code(_ context.Context, reason *engine.Reason) (string, error) {
	return string(reason.Code), nil
}

func (r resolver) Plan() generated.PlanResolver { return planFields(r) }

func (p planFields) Operations(ctx context.Context, plan *failover.Plan, first int) ([]*wire.PlanOperation, error) {
	if _, err := pageLimit(first); err != nil {
		return nil, err
	}
	all, err := loadersOf(ctx).operations.Load(ctx, plan.ID)
	return all[:min(len(all), first)], err
}
