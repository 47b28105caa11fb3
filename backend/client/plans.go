package client

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// Plan returns an availability plan, with its status.
func (c *Client) Plan(ctx context.Context, plan string) (wire.PlanView, error) {
	return call[wire.PlanView](ctx, c, http.MethodGet, apiPath(nil, "plans", plan), nil)
}

// StartPlanOperation asks for an operation on a plan, and returns once it has begun.
func (c *Client) StartPlanOperation(
	ctx context.Context, plan string, command engine.Command, requestID string,
) (wire.PlanOperation, error) {
	var body any
	if command.Kind != engine.Abort {
		body = wire.SiteChoice{Site: command.Site}
	}
	route := apiPath(map[string]string{"requestId": requestID}, "plans", plan, string(command.Kind))
	return call[wire.PlanOperation](ctx, c, http.MethodPost, route, body)
}

// PlanOperation returns one of a plan's operations.
func (c *Client) PlanOperation(ctx context.Context, plan string, number uint64) (wire.PlanOperation, error) {
	route := apiPath(nil, "plans", plan, "operations", strconv.FormatUint(number, 10))
	return call[wire.PlanOperation](ctx, c, http.MethodGet, route, nil)
}

// AwaitPlanOperation waits until an operation has ended or is blocked, and passes each line of its timeline to report.
func (c *Client) AwaitPlanOperation(
	ctx context.Context, operation wire.PlanOperation, report func(wire.TimelineEntry),
) (wire.PlanOperation, error) {
	reported := 0
	err := Poll(ctx, func() (bool, error) {
		latest, err := c.PlanOperation(ctx, operation.Plan, operation.Number)
		if err != nil {
			return false, err
		}
		operation = latest
		for ; reported < len(operation.Timeline); reported++ {
			report(operation.Timeline[reported])
		}
		return operation.State != wire.PlanOperationRunning, nil
	})
	return operation, err
}

// DrillPlan says what a failover to each site would do now. It changes nothing.
func (c *Client) DrillPlan(ctx context.Context, plan string) (wire.Drill, error) {
	return call[wire.Drill](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "drill"), nil)
}

// PausePlan suspends a plan's automatic triggers, and its fencing for drift.
func (c *Client) PausePlan(ctx context.Context, plan string, terms wire.PauseTerms) (wire.PlanView, error) {
	return call[wire.PlanView](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "pause"), terms)
}

// ResumePlan ends a pause.
func (c *Client) ResumePlan(ctx context.Context, plan string) (wire.PlanView, error) {
	return call[wire.PlanView](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "resume"), nil)
}

// RearmPlan closes a plan's breaker.
func (c *Client) RearmPlan(ctx context.Context, plan string) (wire.PlanView, error) {
	return call[wire.PlanView](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "rearm"), nil)
}

// Attest states that a fence's target is off. That has taken effect if the request is approved.
func (c *Client) Attest(ctx context.Context, plan string, attestation wire.Attestation) (wire.Approval, error) {
	return call[wire.Approval](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "attest"), attestation)
}

// OverrideReadiness accepts a loss of data. That has taken effect if the request is approved.
func (c *Client) OverrideReadiness(ctx context.Context, plan string, override wire.Override) (wire.Approval, error) {
	return call[wire.Approval](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "override"), override)
}

// RetireSite writes off a site. That has taken effect if the request is approved.
func (c *Client) RetireSite(ctx context.Context, plan string, retirement wire.Retirement) (wire.Approval, error) {
	return call[wire.Approval](ctx, c, http.MethodPost, apiPath(nil, "plans", plan, "retire"), retirement)
}

// CreateLeaseToken makes a token that is good for one site's leases alone.
func (c *Client) CreateLeaseToken(
	ctx context.Context, plan, site string, wanted wire.NewToken,
) (wire.IssuedToken, error) {
	route := apiPath(map[string]string{"site": site}, "plans", plan, "tokens")
	return call[wire.IssuedToken](ctx, c, http.MethodPost, route, wanted)
}

// Lease asks, with such a token, for permission to start in a plan's active role.
// A caller who has kept asking says for how long, and gets a Conflict if the site has rejoined meanwhile.
func (c *Client) Lease(ctx context.Context, plan string, waited time.Duration) (wire.Lease, error) {
	query := map[string]string{"waitedSeconds": strconv.FormatFloat(waited.Seconds(), 'f', 3, 64)}
	return call[wire.Lease](ctx, c, http.MethodPost, apiPath(query, "plans", plan, "lease"), nil)
}

// Databases asks the PostgreSQL servers of all plans how they are.
func (c *Client) Databases(ctx context.Context) (wire.List[wire.DatabaseStatus], error) {
	return call[wire.List[wire.DatabaseStatus]](ctx, c, http.MethodGet, apiPath(nil, "postgresql"), nil)
}

// Database asks one plan's.
func (c *Client) Database(ctx context.Context, plan string) (wire.DatabaseStatus, error) {
	return call[wire.DatabaseStatus](ctx, c, http.MethodGet, apiPath(nil, "postgresql", plan), nil)
}

// ProtectDatabase inspects the servers at some sites, and if asked to puts them under a plan.
func (c *Client) ProtectDatabase(
	ctx context.Context, plan string, request wire.ProtectRequest,
) (wire.Protection, error) {
	return call[wire.Protection](ctx, c, http.MethodPost, apiPath(nil, "postgresql", plan, "protect"), request)
}

// RestartDatabase asks for a plan's servers to be restarted in order, and returns once that has begun.
func (c *Client) RestartDatabase(ctx context.Context, plan, requestID string) (wire.PlanOperation, error) {
	route := apiPath(map[string]string{"requestId": requestID}, "postgresql", plan, "restart")
	return call[wire.PlanOperation](ctx, c, http.MethodPost, route, nil)
}

// ControllerResources asks a controller what bindings can name.
func (c *Client) ControllerResources(ctx context.Context, controller string) (wire.List[driver.Discovered], error) {
	route := apiPath(nil, "controllers", controller, "resources")
	return call[wire.List[driver.Discovered]](ctx, c, http.MethodGet, route, nil)
}

// CheckController tests a controller from every node that may call it. The resource may be empty.
func (c *Client) CheckController(
	ctx context.Context, controller, resource string,
) (wire.List[wire.ControllerFinding], error) {
	route := apiPath(map[string]string{"resource": resource}, "controllers", controller, "check")
	return call[wire.List[wire.ControllerFinding]](ctx, c, http.MethodPost, route, nil)
}
