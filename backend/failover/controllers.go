package failover

import (
	"context"
	"errors"
	"maps"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Controllers shows the controllers that plans call, and asks them questions that change nothing.
type Controllers struct {
	store      *store.Store
	cluster    *cluster.Cluster
	cache      *state.Cache
	dispatcher *dispatch.Dispatcher
	types      spec.Types
}

// List returns the controllers, in the order of their ids.
func (c *Controllers) List(ctx context.Context) (all []*Controller, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read controllers"); err != nil {
		return nil, err
	}
	err = c.store.View(ctx, func(r store.Reader) error {
		rows, errControllers := store.Select[state.Controller](r, nil)
		failures, errFailures := store.Select[state.Failure](r, nil)
		plans, errPlans := store.Select[state.Plan](r, nil)
		fileOwners, errFiles := state.ReadFileOwners(r)
		for _, row := range rows {
			view := viewController(row, failures)
			view.Plans = usersOf(row.ID, plans)
			view.FromFile = fileOwners[state.ControllerRef(row.ID)] != ""
			all = append(all, view)
		}
		return errors.Join(errControllers, errFailures, errPlans, errFiles)
	})
	return all, err
}

func viewController(row *state.Controller, failures []*state.Failure) *Controller {
	status := wire.ControllerViewStatus{
		State: wire.ControllerReady, Manifest: row.Manifest, Fingerprint: spec.Fingerprint(row.Config),
	}
	if !row.Config.IsEnabled() {
		status.State = wire.ControllerDisabled
	}
	for _, failure := range failures {
		if failure.ID == row.ID {
			status.State, status.Reason = wire.ControllerFailing, failure.Reason
		}
	}
	return &Controller{wire.ControllerView{
		Kind: spec.KindController, ID: row.ID, Category: row.Category, Config: row.Config, ControllerViewStatus: status,
	}}
}

func usersOf(controller string, plans []*state.Plan) []string {
	ids := []string{}
	for _, plan := range plans {
		if plan.Config.Uses(controller) {
			ids = append(ids, plan.ID)
		}
	}
	return ids
}

// Get returns one controller.
func (c *Controllers) Get(ctx context.Context, id string) (*Controller, error) {
	all, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, controller := range all {
		if controller.ID == id {
			return controller, nil
		}
	}
	return nil, catalog.NotFound(state.ControllerRef(id))
}

// Types lists the types of controller, each with its fields and capabilities.
func (c *Controllers) Types(ctx context.Context) (types []*driver.Type, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read the types of controller"); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.types)) {
		types = append(types, new(c.types[name]))
	}
	return types, nil
}

// Resources asks a controller what bindings can name.
func (c *Controllers) Resources(ctx context.Context, id string) ([]*driver.Discovered, error) {
	if err := c.mayCall(ctx, id, "list a controller's resources"); err != nil {
		return nil, err
	}
	controller, err := c.getCallable(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.dispatcher.Discover(ctx, &controller.Config)
}

// getCallable is Get for a controller that is about to be called.
func (c *Controllers) getCallable(ctx context.Context, id string) (*Controller, error) {
	controller, err := c.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err := c.dispatcher.Callable(ctx, id); err != nil {
		return nil, fault.New(fault.Refused, "%v", err)
	}
	return controller, nil
}

// Controller is a controller as the REST API shows it. Its methods give what GraphQL shows besides.
type Controller struct{ wire.ControllerView }

// Capability is a capability that a controller enables.
type Capability struct {
	ID, Class string
	Roles     []string
	// Help, Resource and Params are what an external controller's manifest says, if anything.
	Help     string
	Resource *driver.Field
	Params   []driver.Field
}

// Type names the controller's type.
func (c *Controller) Type() string { return c.Config.Type }

// Site is the site whose nodes call the controller.
func (c *Controller) Site() string { return c.Config.Site }

// Reach lists further sites whose nodes may call it.
func (c *Controller) Reach() []string { return c.Config.Reach }

// Capabilities lists those that the controller enables.
func (c *Controller) Capabilities() (all []Capability) {
	for _, enabled := range c.Config.Capabilities {
		offered, _ := c.Manifest.Capability(enabled.ID)
		capability := Capability{
			ID: enabled.ID, Class: string(offered.Class), Help: offered.Help, Resource: offered.Resource, Params: offered.Params,
		}
		for _, role := range offered.Roles {
			capability.Roles = append(capability.Roles, string(role))
		}
		all = append(all, capability)
	}
	return all
}

// YAML gives the controller as a document that applies.
func (c *Controller) YAML() (string, error) {
	lists := map[string][]wire.ControllerConfig{c.Category: {c.Config}}
	return manifest.YAML(map[string]map[string][]wire.ControllerConfig{"controllers": lists})
}
