package rest

import (
	"context"

	"holdfast/backend/core/catalog"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
)

// EntryUpload is one entry of the configuration, in JSON or YAML.
type EntryUpload struct {
	Name    string `path:"name"`
	DryRun  bool   `query:"dryRun" doc:"Report what would change, and store nothing."`
	Force   bool   `query:"force" doc:"Save it even if it equals the one last saved."`
	Reason  string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`
	RawBody []byte `contentType:"application/yaml"`
}

func (in *EntryUpload) options() catalog.Options {
	return catalog.Options{DryRun: in.DryRun, Force: in.Force, Reason: in.Reason}
}

type controllerUpload struct {
	EntryUpload
	Category string `query:"category" doc:"infrastructure or application. Default: as before, else infrastructure."`
}

type checkInput struct {
	Name     string `path:"name"`
	Resource string `query:"resource" doc:"Observe this, and not the bindings that use the controller."`
}

func (s *server) addEntries(a routes) {
	handle(a, operation("get-plan-config", "GET /plans/{name}/config", "Read a plan's entry"),
		func(ctx context.Context, in *byName) (*wire.PlanConfig, error) {
			plan, err := s.Failover.Plans.Get(ctx, in.Name)
			if err != nil {
				return nil, err
			}
			return &plan.Config, nil
		})
	handle(a, operation("put-plan-config", "PUT /plans/{name}/config", "Create or replace a plan's entry"),
		func(ctx context.Context, in *EntryUpload) (*catalog.Result, error) {
			return s.Failover.Entries.PutPlan(ctx, in.Name, in.RawBody, in.options())
		})
	handle(a, operation("get-controller-config", "GET /controllers/{name}/config", "Read a controller's entry"),
		func(ctx context.Context, in *byName) (*wire.ControllerEntry, error) {
			controller, err := s.Failover.Controllers.Get(ctx, in.Name)
			if err != nil {
				return nil, err
			}
			return &wire.ControllerEntry{ControllerConfig: controller.Config, Manifest: controller.Manifest}, nil
		})
	handle(a, operation("put-controller-config", "PUT /controllers/{name}/config",
		"Create or replace a controller's entry"),
		func(ctx context.Context, in *controllerUpload) (*catalog.Result, error) {
			return s.Failover.Entries.PutController(ctx, in.Name, in.Category, in.RawBody, in.options())
		})
	handle(a, operation("check-controller", "POST /controllers/{name}/check",
		"Test a controller from every node that may call it, and change nothing"),
		func(ctx context.Context, in *checkInput) (List[*wire.ControllerFinding], error) {
			findings, err := s.Failover.Controllers.Check(ctx, in.Name, in.Resource)
			return List[*wire.ControllerFinding]{Items: findings}, err
		})
	handle(a, operation("list-controller-resources", "GET /controllers/{name}/resources",
		"Ask a controller what bindings can name"),
		func(ctx context.Context, in *byName) (List[*driver.Discovered], error) {
			resources, err := s.Failover.Controllers.Resources(ctx, in.Name)
			return List[*driver.Discovered]{Items: resources}, err
		})
}
