package failover

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/identity"
	"holdfast/backend/manifest"
	"holdfast/backend/store"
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
	State     engine.State  `json:"state"`
	Owner     string        `json:"owner"`
	Epoch     uint64        `json:"epoch"`
	Blocked   string        `json:"blocked"`
	Sites     []SiteView    `json:"sites"`
	Services  []BindingView `json:"services"`
	Debts     []engine.Debt `json:"debts"`
	Attention []string      `json:"attention"`
	// Operation is the running one, or else the last.
	Operation *Operation `json:"operation,omitempty"`
}

// SiteView is one of a plan's sites.
type SiteView struct {
	Site     string           `json:"site"`
	Instance string           `json:"instance"`
	State    engine.SiteState `json:"state"`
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
}

// Plans lists the plans, by id.
func (s *Service) Plans(ctx context.Context) (views []*PlanView, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) error {
		plans, err := store.Select[planRow](r, nil)
		views = make([]*PlanView, len(plans))
		for i := 0; i < len(plans) && err == nil; i++ {
			views[i], err = viewPlan(r, plans[i])
		}
		return err
	})
	return views, err
}

// Plan returns one plan.
func (s *Service) Plan(ctx context.Context, id string) (view *PlanView, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) error {
		plan, _, err := readPlan(r, id)
		if err == nil {
			view, err = viewPlan(r, plan)
		}
		return err
	})
	return view, err
}

func viewPlan(r store.Reader, plan *planRow) (*PlanView, error) {
	row, err := readStatus(r, plan.ID)
	if err != nil {
		return nil, err
	}
	status, inForce := row.Status.Fit(plan.Resolved), plan.Resolved
	if status.Operation != nil {
		inForce = status.Operation.Plan
	}
	view := &PlanView{Kind: kindPlan, ID: plan.ID, Config: plan.Config, resolved: plan.Resolved, status: status, PlanStatus: PlanStatus{
		State: status.State, Owner: status.Owner, Epoch: status.Epoch, Blocked: status.Blocked, Debts: status.Debts,
		Services: viewBindings(inForce.Services, status.Services),
	}}
	for i, site := range inForce.Sites {
		view.Sites = append(view.Sites, SiteView{
			Site: site.Name, Instance: site.Instance, State: status.Sites[i].State,
			Bindings: viewBindings(site.Bindings, status.Sites[i].Bindings),
		})
	}
	view.Attention = view.attention(time.Now())
	view.Operation, err = store.Get[Operation](r, operationID(plan.ID, status.Operations))
	return view, err
}

func viewBindings(bindings []engine.Binding, known []engine.BindingStatus) []BindingView {
	views := make([]BindingView, len(bindings))
	for i, b := range bindings {
		views[i] = BindingView{
			ID: b.ID, Label: cmp.Or(b.Label, b.ID), Role: string(b.Role), Required: b.Required, Class: string(b.Class),
			Controller: b.Controller, Capability: b.Capability, Resource: b.Resource,
			State: string(known[i].State), Detail: known[i].Detail, PointsAt: known[i].Site,
		}
	}
	return views
}

// DisplayName is the plan's name for people.
func (p *PlanView) DisplayName() string { return cmp.Or(p.Config.DisplayName, p.ID) }

// Protects names the resource that the plan keeps available.
func (p *PlanView) Protects() string { return p.Config.Protects }

// YAML gives the plan as a document that applies.
func (p *PlanView) YAML() (string, error) {
	return manifest.YAML(configuration{AvailabilityPlans: []PlanConfig{p.Config}})
}

// attention lists what needs a person, apart from a blocked operation.
func (p *PlanView) attention(now time.Time) []string {
	items := []string{}
	add := func(format string, args ...any) { items = append(items, fmt.Sprintf(format, args...)) }
	for _, debt := range p.Debts {
		if limit := p.Config.Fencing.debtAlertAfter(); now.Sub(debt.Since) >= limit {
			add("Site %s has owed a fence since %s.", debt.Site, debt.Since.Format(time.RFC3339))
		}
	}
	if p.status.Operation != nil {
		return items
	}
	for i, site := range p.Sites {
		if drift := p.status.Sites[i].Drift; drift != "" {
			add("Site %s does not own the plan, and %s.", site.Site, drift)
		}
		for _, b := range site.Bindings {
			state, role := driver.State(strings.ToLower(b.State)), driver.Role(b.Role)
			switch {
			case state == driver.Unknown && b.Detail != "" && (b.Required || site.State != engine.SiteFenced):
				add("%s at site %s cannot be observed: %s.", b.ID, site.Site, b.Detail)
			case site.State != engine.Owner:
			case state == driver.Fenced, role == driver.RoleSwitchover && state != driver.Active && state != driver.Unknown:
				add("Site %s owns the plan, but %s is %s.", site.Site, b.ID, state)
			}
		}
	}
	for _, b := range p.Services {
		if p.Owner != "" && b.PointsAt != p.Owner && (b.PointsAt != "" || b.Detail != "") {
			add("Service %s is not seen to point at the owner, site %s.", b.ID, p.Owner)
		}
	}
	return items
}
