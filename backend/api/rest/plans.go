package rest

import (
	"context"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/failover"
	"holdfast/backend/failover/engine"
)

// SiteChoice names the site that an operation is about.
type SiteChoice struct {
	Site string `json:"site"`
}

// Repeatable is the input of a route that starts an operation.
type Repeatable struct {
	Name      string `path:"name"`
	RequestID string `query:"requestId" doc:"Any text of your own. A request that repeats it gets the same operation, and starts no other."`
}

type startInput struct {
	Repeatable
	Body SiteChoice
}

// PauseTerms say how long a pause lasts.
type PauseTerms struct {
	Seconds float64 `json:"seconds" maximum:"2592000"`
	Reason  string  `json:"reason,omitempty"`
}

type leaseTokenInput struct {
	Name string `path:"name"`
	Site string `query:"site"`
	Body *auth.NewToken
}

type operationInput struct {
	Name   string `path:"name"`
	Number uint64 `path:"number" maximum:"9007199254740991"`
}

func (s *server) addPlans(a routes) {
	for kind, summary := range map[engine.Kind]string{
		engine.Adopt:      "Start naming the owner of a new plan",
		engine.Failover:   "Start a failover",
		engine.Switchover: "Start a planned move",
		engine.Return:     "Start returning a fenced site to standby",
		engine.Fence:      "Start fencing a site that does not own the plan",
	} {
		handle(a, operation("plan-"+string(kind), "POST /plans/{name}/"+string(kind), summary),
			func(ctx context.Context, in *startInput) (*failover.Operation, error) {
				return s.Failover.Start(ctx, in.Name, engine.Command{Kind: kind, Site: in.Body.Site}, in.RequestID)
			})
	}
	handle(a, operation("plan-abort", "POST /plans/{name}/abort", "Give up an operation, and start restoring the owner"),
		func(ctx context.Context, in *Repeatable) (*failover.Operation, error) {
			return s.Failover.Start(ctx, in.Name, engine.Command{Kind: engine.Abort}, in.RequestID)
		})
	handle(a, operation("plan-drill", "POST /plans/{name}/drill", "Say what a failover to each site would do now, and change nothing"),
		func(ctx context.Context, in *byName) (*failover.Drill, error) { return s.Failover.Drill(ctx, in.Name) })
	handle(a, operation("plan-pause", "POST /plans/{name}/pause", "Suspend the automatic triggers, and fencing for drift"),
		func(ctx context.Context, in *about[PauseTerms]) (*failover.PlanView, error) {
			return s.Failover.Pause(ctx, in.Name, time.Duration(in.Body.Seconds*float64(time.Second)), in.Body.Reason)
		})
	handle(a, operation("plan-resume", "POST /plans/{name}/resume", "End a pause"),
		func(ctx context.Context, in *byName) (*failover.PlanView, error) {
			return s.Failover.Resume(ctx, in.Name)
		})
	handle(a, operation("plan-rearm", "POST /plans/{name}/rearm", "Close the breaker"),
		func(ctx context.Context, in *byName) (*failover.PlanView, error) {
			return s.Failover.Rearm(ctx, in.Name)
		})
	handle(a, operation("create-lease-token", "POST /plans/{name}/tokens", "Make a token that is good for one site's leases alone"),
		func(ctx context.Context, in *leaseTokenInput) (*auth.IssuedToken, error) {
			return s.Failover.CreateLeaseToken(ctx, in.Name, in.Site, orZero(in.Body))
		})
	handle(a, operation("plan-lease", "POST /plans/{name}/lease", "With such a token, ask for leave to start in the active role"),
		func(ctx context.Context, in *byName) (*failover.Lease, error) { return s.Failover.Lease(ctx, in.Name) })
	handle(a, operation("list-plan-operations", "GET /plans/{name}/operations", "List a plan's operations, newest first"),
		func(ctx context.Context, in *byName) (List[*failover.Operation], error) {
			operations, err := s.Failover.Operations(ctx, in.Name)
			return List[*failover.Operation]{Items: operations}, err
		})
	handle(a, operation("get-plan-operation", "GET /plans/{name}/operations/{number}", "Read one operation"),
		func(ctx context.Context, in *operationInput) (*failover.Operation, error) {
			return s.Failover.Operation(ctx, in.Name, in.Number)
		})
}
