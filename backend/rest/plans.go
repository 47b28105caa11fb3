package rest

import (
	"context"

	"holdfast/backend/failover"
	"holdfast/backend/failover/engine"
)

// SiteChoice names the site that an operation is about.
type SiteChoice struct {
	Site string `json:"site"`
}

type operationInput struct {
	Name   string `path:"name"`
	Number uint64 `path:"number" maximum:"9007199254740991"`
}

func (s *server) addPlans(a api) {
	for kind, summary := range map[engine.Kind]string{
		engine.Adopt:    "Start naming the owner of a new plan",
		engine.Failover: "Start a failover",
		engine.Fence:    "Start fencing a site that does not own the plan",
	} {
		handle(a, operation("plan-"+string(kind), "POST /plans/{name}/"+string(kind), summary),
			func(ctx context.Context, in *about[SiteChoice]) (*failover.Operation, error) {
				return s.Failover.Start(ctx, in.Name, engine.Command{Kind: kind, Site: in.Body.Site})
			})
	}
	handle(a, operation("plan-abort", "POST /plans/{name}/abort", "Give up a failover, and start restoring the owner"),
		func(ctx context.Context, in *byName) (*failover.Operation, error) {
			return s.Failover.Start(ctx, in.Name, engine.Command{Kind: engine.Abort})
		})
	handle(a, operation("list-plan-operations", "GET /plans/{name}/operations", "List a plan's operations, newest first"),
		func(ctx context.Context, in *byName) (List[*failover.Operation], error) {
			operations, err := s.Failover.Operations(ctx, in.Name, -1)
			return List[*failover.Operation]{operations}, err
		})
	handle(a, operation("get-plan-operation", "GET /plans/{name}/operations/{number}", "Read one operation"),
		func(ctx context.Context, in *operationInput) (*failover.Operation, error) {
			return s.Failover.Operation(ctx, in.Name, in.Number)
		})
}
