package failover

import (
	"cmp"
	"context"
	"errors"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/databases"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Plans shows the plans.
type Plans struct {
	store   *store.Store
	cluster *cluster.Cluster
	cache   *state.Cache
	// automatic says that this node runs with --automatic-failover.
	automatic bool
}

// Plan is a plan as the REST API shows it. Its methods give what GraphQL shows besides.
type Plan struct {
	wire.PlanView

	resolved *engine.Plan
	status   engine.Status
	// Remarks is Attention without what has a field of its own: a block, a debt, and having no owner.
	Remarks []string `json:"-"`
	// HasPostgreSQL says that it binds a controller of that type.
	HasPostgreSQL bool `json:"-"`
}

// IsUnsettled reports whether an operation is under way, or something about the plan needs a person.
func (p *Plan) IsUnsettled() bool { return p.status.Operation != nil || len(p.Attention) > 0 }

// List returns the plans, in the order of their ids.
func (p *Plans) List(ctx context.Context) (all []*Plan, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	err = p.store.View(ctx, func(r store.Reader) error {
		rows, err := store.Select[state.Plan](r, nil)
		if err != nil {
			return err
		}
		all, err = p.viewAll(ctx, r, rows)
		return err
	})
	return all, err
}

// Get returns one plan.
func (p *Plans) Get(ctx context.Context, id string) (*Plan, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	var views []*Plan
	err := p.store.View(ctx, func(r store.Reader) error {
		row, _, err := state.ReadPlan(r, id)
		if err != nil {
			return err
		}
		views, err = p.viewAll(ctx, r, []*state.Plan{row})
		return err
	})
	if err != nil {
		return nil, err
	}
	return views[0], nil
}

// viewAll makes as many queries for one plan as for all.
func (p *Plans) viewAll(ctx context.Context, r store.Reader, plans []*state.Plan) ([]*Plan, error) {
	var ids, lastOperations []string
	for _, plan := range plans {
		ids = append(ids, plan.ID)
	}
	statuses, errStatuses := store.GetAll[state.Status](r, ids)
	for id, row := range statuses {
		lastOperations = append(lastOperations, state.OperationID(id, row.Status.Operations))
	}
	operations, errOperations := store.GetAll[state.Operation](r, lastOperations)
	drills, errDrills := store.GetAll[state.Drill](r, ids)
	fileOwners, errFiles := state.ReadFileOwners(r)
	graph, errGraph := p.cache.Graph(ctx)
	if err := errors.Join(errStatuses, errOperations, errDrills, errFiles, errGraph); err != nil {
		return nil, err
	}
	views := make([]*Plan, len(plans))
	for i, plan := range plans {
		status := cmp.Or(statuses[plan.ID], state.NewStatus(plan.ID)).Status
		view := viewPlan(plan, status, drills[plan.ID])
		view.HasPostgreSQL = databases.HasServers(plan.Resolved, graph)
		view.FromFile = fileOwners[state.PlanRef(plan.ID)] != ""
		view.Operation = operations[state.OperationID(plan.ID, status.Operations)].View()
		if view.Drill != nil && !p.cluster.HasQuorum() {
			view.Drill = withoutQuorum(*view.Drill, p.cluster.Trouble())
		}
		view.Remarks = append(view.remarks(p.automatic), view.remarkOnPause()...)
		view.Attention = append(view.standing(), view.Remarks...)
		views[i] = view
	}
	return views, nil
}

func viewPlan(plan *state.Plan, stored engine.Status, drill *state.Drill) *Plan {
	status, inForce := stored.Fit(plan.Resolved), stored.InForce(plan.Resolved)
	shown := wire.PlanStatus{
		State:       status.State,
		Owner:       status.Owner,
		Epoch:       status.Epoch,
		Blocked:     status.Blocked,
		Reason:      status.BlockReason(),
		Debts:       status.Debts,
		Services:    viewBindings(inForce.Services, status.Services),
		Synchronous: status.Synchronous,
		Quorum:      status.Quorum,
		Fingerprint: plan.Resolved.Fingerprint,
		Breaker: wire.BreakerView{
			Tripped:     status.Breaker.Tripped,
			Recent:      len(status.Breaker.Recent),
			CoolingDown: status.Breaker.Cooling != 0,
		},
	}
	if pause := status.Pause; pause != nil {
		shown.Pause = &wire.PauseView{Until: pause.Until, By: pause.By, Reason: pause.Reason}
	}
	if drill != nil && status.Operation == nil && drill.Drill.Epoch == status.Epoch {
		shown.Drill = &drill.Drill
	}
	for i, site := range inForce.Sites {
		known := status.Sites[i]
		shown.Sites = append(shown.Sites, wire.SiteView{
			Site: site.Name, Instance: site.Instance, State: known.State, Retired: known.Retired,
			NeverPromote: site.NeverPromote, Priority: site.Priority, NotFollowing: known.NotFollowing != "",
			Bindings: viewBindings(site.Bindings, known.Bindings),
		})
	}
	view := wire.PlanView{Kind: spec.KindPlan, ID: plan.ID, Config: plan.Config, PlanStatus: shown}
	return &Plan{PlanView: view, resolved: plan.Resolved, status: status}
}

func viewBindings(bindings []engine.Binding, known []engine.BindingStatus) []wire.BindingView {
	views := make([]wire.BindingView, len(bindings))
	for i, b := range bindings {
		seen := known[i]
		views[i] = wire.BindingView{
			ID: b.ID, Label: cmp.Or(b.Label, b.ID), Role: string(b.Role), Required: b.Required, Class: string(b.Class),
			Controller: b.Controller, Capability: b.Capability, Resource: b.Resource,
			State: string(seen.State), Detail: seen.Detail, PointsAt: seen.Site,
			Attestable: seen.Attestable, Objection: seen.Objection, Broken: seen.Broken != "",
		}
	}
	return views
}

// DisplayName is the plan's name for people.
func (p *Plan) DisplayName() string { return cmp.Or(p.Config.DisplayName, p.ID) }

// Protects names the resource that the plan keeps available.
func (p *Plan) Protects() string { return p.Config.Protects }

// DependsOn lists the plans that it waits for.
func (p *Plan) DependsOn() []engine.Dependency { return p.resolved.DependsOn }

// Drifting lists the sites that may be active, though they do not own the plan.
func (p *Plan) Drifting() (sites []string) {
	for _, site := range p.status.Sites {
		if site.Drift != "" {
			sites = append(sites, site.Site)
		}
	}
	return sites
}

// Overridable reports whether an operator's override could unblock it now.
func (p *Plan) Overridable() bool { return p.status.Overridable() }

// YAML gives the plan as a document that applies.
func (p *Plan) YAML() (string, error) {
	return manifest.YAML(spec.Configuration{AvailabilityPlans: []wire.PlanConfig{p.Config}})
}
