package failover

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
)

// PlanView is a plan as the APIs show it.
type PlanView struct {
	Kind       string     `json:"kind"`
	ID         string     `json:"id"`
	Config     PlanConfig `json:"config"`
	PlanStatus `json:"status"`

	resolved *engine.Plan
	status   engine.Status
}

// PlanStatus is the status of a PlanView.
type PlanStatus struct {
	State    engine.State  `json:"state"`
	Owner    string        `json:"owner"`
	Epoch    uint64        `json:"epoch"`
	Blocked  string        `json:"blocked"`
	Sites    []SiteView    `json:"sites"`
	Services []BindingView `json:"services"`
	Debts    []engine.Debt `json:"debts"`
	// Attention lists all that needs a person.
	Attention []string `json:"attention"`
	// Drill is the leader's latest. It is absent until there has been one.
	Drill   *Drill      `json:"drill,omitempty"`
	Pause   *PauseView  `json:"pause,omitempty"`
	Breaker BreakerView `json:"breaker"`
	// Synchronous lists the sites that hold every acknowledged write.
	Synchronous []string `json:"synchronous,omitempty"`
	Fingerprint string   `json:"fingerprint"`
	// FromFile says that a node's `serve --config` holds it, so that it is read-only here.
	FromFile bool `json:"from_file"`
	// Operation is the running one, or else the last.
	Operation *Operation `json:"operation,omitempty"`
}

// PauseView is a time in which a plan does not fail over unasked.
type PauseView struct {
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// BreakerView is how a plan's limits on automatic failover stand.
type BreakerView struct {
	Tripped bool `json:"tripped"`
	// Recent counts the automatic failovers within the window.
	Recent      int  `json:"recent"`
	CoolingDown bool `json:"cooling_down"`
}

// SiteView is one of a plan's sites.
type SiteView struct {
	Site     string           `json:"site"`
	Instance string           `json:"instance"`
	State    engine.SiteState `json:"state"`
	Retired  bool             `json:"retired,omitempty"`
	Bindings []BindingView    `json:"bindings"`
}

// BindingView is a binding, and what was last seen of it.
type BindingView struct {
	ID         string `json:"id"`
	Label      string `json:"label"`
	Role       string `json:"role"`
	Controller string `json:"controller"`
	Capability string `json:"capability"`
	Resource   string `json:"resource"`
	Required   bool   `json:"required,omitempty"`
	Class      string `json:"class,omitempty"`
	State      string `json:"state"`
	Detail     string `json:"detail,omitempty"`
	PointsAt   string `json:"points_at,omitempty"`
	Attestable bool   `json:"attestable,omitempty"`
}

// Plans lists the plans, by id.
func (s *Service) Plans(ctx context.Context) (views []*PlanView, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) error {
		plans, err := store.Select[planRow](r, nil)
		if err == nil {
			views, err = s.viewPlans(r, plans)
		}
		return err
	})
	return views, err
}

// Plan returns one plan.
func (s *Service) Plan(ctx context.Context, id string) (*PlanView, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	var views []*PlanView
	err := s.store.View(ctx, func(r store.Reader) error {
		plan, _, err := readPlan(r, id)
		if err == nil {
			views, err = s.viewPlans(r, []*planRow{plan})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return views[0], nil
}

// viewPlans makes as many queries for one plan as for all.
func (s *Service) viewPlans(r store.Reader, plans []*planRow) ([]*PlanView, error) {
	var ids, lastOperations []string
	for _, plan := range plans {
		ids = append(ids, plan.ID)
	}
	statuses, errStatuses := store.GetAll[statusRow](r, ids)
	for id, row := range statuses {
		lastOperations = append(lastOperations, operationID(id, row.Status.Operations))
	}
	operations, errOperations := store.GetAll[Operation](r, lastOperations)
	drills, errDrills := store.GetAll[drillRow](r, ids)
	filed, errFiles := readFiled(r)
	views := make([]*PlanView, len(plans))
	for i, plan := range plans {
		row := cmp.Or(statuses[plan.ID], newStatus(plan.ID))
		views[i] = s.viewPlan(plan, row, drills[plan.ID], filed[planRef(plan.ID)] != "")
		views[i].Operation = operations[operationID(plan.ID, row.Status.Operations)]
	}
	return views, errors.Join(errStatuses, errOperations, errDrills, errFiles)
}

func (s *Service) viewPlan(plan *planRow, row *statusRow, drill *drillRow, fromFile bool) *PlanView {
	status, inForce := row.Status.Fit(plan.Resolved), row.Status.InForce(plan.Resolved)
	view := &PlanView{Kind: kindPlan, ID: plan.ID, Config: plan.Config, resolved: plan.Resolved, status: status, PlanStatus: PlanStatus{
		State: status.State, Owner: status.Owner, Epoch: status.Epoch, Blocked: status.Blocked, Debts: status.Debts,
		Services: viewBindings(inForce.Services, status.Services), Synchronous: status.Synchronous,
		Breaker:     BreakerView{status.Breaker.Tripped, len(status.Breaker.Recent), status.Breaker.Cooling != 0},
		Fingerprint: plan.Resolved.Fingerprint, FromFile: fromFile,
	}}
	if pause := status.Pause; pause != nil {
		view.Pause = &PauseView{pause.Until, pause.By, pause.Reason}
	}
	if drill != nil && status.Operation == nil && drill.Drill.Epoch == status.Epoch {
		view.Drill = &drill.Drill
	}
	for i, site := range inForce.Sites {
		view.Sites = append(view.Sites, SiteView{
			Site: site.Name, Instance: site.Instance, State: status.Sites[i].State, Retired: status.Sites[i].Retired,
			Bindings: viewBindings(site.Bindings, status.Sites[i].Bindings),
		})
	}
	view.Attention = view.attention(s.config.Automatic)
	return view
}

func viewBindings(bindings []engine.Binding, known []engine.BindingStatus) []BindingView {
	views := make([]BindingView, len(bindings))
	for i, b := range bindings {
		views[i] = BindingView{
			ID: b.ID, Label: cmp.Or(b.Label, b.ID), Role: string(b.Role), Required: b.Required, Class: string(b.Class),
			Controller: b.Controller, Capability: b.Capability, Resource: b.Resource,
			State: string(known[i].State), Detail: known[i].Detail, PointsAt: known[i].Site, Attestable: known[i].Attestable,
		}
	}
	return views
}

// DisplayName is the plan's name for people.
func (p *PlanView) DisplayName() string { return cmp.Or(p.Config.DisplayName, p.ID) }

// Protects names the resource that the plan keeps available.
func (p *PlanView) Protects() string { return p.Config.Protects }

// DependsOn lists the plans that it waits for.
func (p *PlanView) DependsOn() []engine.Dependency { return p.resolved.DependsOn }

// Overridable reports whether an operator's override could unblock it now.
func (p *PlanView) Overridable() bool {
	op := p.status.Operation
	return op != nil && op.Kind == engine.Failover && op.Plan.Override.Allowed && strings.Contains(p.Blocked, "is not ready")
}

// YAML gives the plan as a document that applies.
func (p *PlanView) YAML() (string, error) {
	return manifest.YAML(configuration{AvailabilityPlans: []PlanConfig{p.Config}})
}
