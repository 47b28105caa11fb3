package rest

import (
	"context"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/failover"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// Repeatable is the input of a route that starts an operation.
type Repeatable struct {
	Name      string `path:"name"`
	RequestID string `query:"requestId" doc:"Any text. Repeat it to get the same operation, and start no other."`
}

type startInput struct {
	Repeatable
	Body wire.SiteChoice
}

type leaseTokenInput struct {
	Name string `path:"name"`
	Site string `query:"site"`
	Body *wire.NewToken
}

type leaseInput struct {
	Name   string  `path:"name"`
	Waited float64 `query:"waitedSeconds" maximum:"1e9" doc:"If the site has rejoined within this time, you get 409."`
}

type operationInput struct {
	Name   string `path:"name"`
	Number uint64 `path:"number" maximum:"9007199254740991"`
}

func viewOfPlan(plan *failover.Plan, err error) (*wire.PlanView, error) {
	if err != nil {
		return nil, err
	}
	return &plan.PlanView, nil
}

func (s *server) addPlans(a routes) {
	for kind, summary := range map[engine.Kind]string{
		engine.Adopt:      "Start naming the owner of a new plan",
		engine.Failover:   "Start a failover",
		engine.Switchover: "Start a planned move",
		engine.Return:     "Start returning a fenced site to standby",
		engine.Rebuild:    "Start making a site a standby from a new copy of the owner's data",
		engine.Fence:      "Start fencing a site that does not own the plan",
	} {
		handle(a, operation("plan-"+string(kind), "POST /plans/{name}/"+string(kind), summary),
			func(ctx context.Context, in *startInput) (*wire.PlanOperation, error) {
				command := engine.Command{Kind: kind, Site: in.Body.Site}
				return s.Failover.Operations.Start(ctx, in.Name, command, in.RequestID)
			})
	}
	handle(a, operation("plan-abort", "POST /plans/{name}/abort",
		"Give up an operation, and start restoring the owner"),
		func(ctx context.Context, in *Repeatable) (*wire.PlanOperation, error) {
			return s.Failover.Operations.Start(ctx, in.Name, engine.Command{Kind: engine.Abort}, in.RequestID)
		})
	handle(a, operation("plan-drill", "POST /plans/{name}/drill",
		"Say what a failover to each site would do now, and change nothing"),
		func(ctx context.Context, in *byName) (*wire.Drill, error) {
			return s.Failover.Drills.Run(ctx, in.Name)
		})
	handle(a, operation("plan-pause", "POST /plans/{name}/pause",
		"Suspend the automatic triggers, and fencing for drift"),
		func(ctx context.Context, in *about[wire.PauseTerms]) (*wire.PlanView, error) {
			length := time.Duration(in.Body.Seconds * float64(time.Second))
			return viewOfPlan(s.Failover.Automation.Pause(ctx, in.Name, length, in.Body.Reason))
		})
	handle(a, operation("plan-resume", "POST /plans/{name}/resume", "End a pause"),
		func(ctx context.Context, in *byName) (*wire.PlanView, error) {
			return viewOfPlan(s.Failover.Automation.Resume(ctx, in.Name))
		})
	handle(a, operation("plan-rearm", "POST /plans/{name}/rearm", "Close the breaker"),
		func(ctx context.Context, in *byName) (*wire.PlanView, error) {
			return viewOfPlan(s.Failover.Automation.Rearm(ctx, in.Name))
		})
	handle(a, operation("create-lease-token", "POST /plans/{name}/tokens",
		"Make a token that is good for one site's leases alone"),
		func(ctx context.Context, in *leaseTokenInput) (*wire.IssuedToken, error) {
			return s.Failover.Leases.CreateToken(ctx, in.Name, in.Site, orZero(in.Body))
		})
	handle(a, operation("plan-lease", "POST /plans/{name}/lease",
		"With such a token, ask for permission to start in the active role"),
		func(ctx context.Context, in *leaseInput) (*wire.Lease, error) {
			lease, err := s.Failover.Leases.Grant(ctx, in.Name, time.Duration(in.Waited*float64(time.Second)))
			attemptOf(ctx).routine = !fault.Is(err, fault.Forbidden) // the service records the others
			return lease, err
		})
	handle(a, operation("list-plan-operations", "GET /plans/{name}/operations",
		"List a plan's operations, newest first"),
		func(ctx context.Context, in *byName) (List[*wire.PlanOperation], error) {
			operations, err := s.Failover.Operations.List(ctx, in.Name)
			return List[*wire.PlanOperation]{Items: operations}, err
		})
	handle(a, operation("get-plan-operation", "GET /plans/{name}/operations/{number}", "Read one operation"),
		func(ctx context.Context, in *operationInput) (*wire.PlanOperation, error) {
			return s.Failover.Operations.Get(ctx, in.Name, in.Number)
		})
}
