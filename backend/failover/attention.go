package failover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Attention gathers what needs a person.
type Attention struct {
	store       *store.Store
	cluster     *cluster.Cluster
	plans       *Plans
	controllers *Controllers
}

// List returns the concerns of the cluster, the configuration files, the plans and the controllers.
func (a *Attention) List(ctx context.Context) ([]*wire.Concern, error) {
	nodes, errNodes := a.cluster.Status(ctx)
	plans, errPlans := a.plans.List(ctx)
	controllers, errControllers := a.controllers.List(ctx)
	files, errFiles := store.Select[state.File](a.store.Reader(ctx), nil)
	if err := cmp.Or(errNodes, errPlans, errControllers, errFiles); err != nil {
		return nil, err
	}
	all := []*wire.Concern{}
	add := func(kind, name, format string, args ...any) {
		all = append(all, &wire.Concern{Kind: kind, Name: name, Text: fmt.Sprintf(format, args...)})
	}
	if !nodes.Quorum {
		add("Node", a.cluster.Name(),
			"%s. Until then nothing is stored, and nothing fails over.", state.Capitalized(nodes.Trouble))
	}
	for _, node := range nodes.Nodes {
		if !node.Reachable {
			add("Node", node.Name, "Node %s at site %s is %s.", node.Name, node.Site, node.State())
		}
	}
	for _, file := range files {
		first := files[0]
		switch {
		case file.Trouble != "":
			add("Node", file.ID, "The configuration file of node %s is not in force: %s", file.ID, file.Trouble)
		case first.Trouble == "" && file.Fingerprint != first.Fingerprint:
			add("Node", file.ID, "The configuration files of the nodes %s and %s differ; "+
				"the one that changed last is in force.", first.ID, file.ID)
		}
	}
	for _, plan := range plans {
		for _, text := range plan.Attention {
			add(spec.KindPlan, plan.ID, "%s", text)
		}
	}
	for _, controller := range controllers {
		if controller.State == wire.ControllerFailing {
			add(spec.KindController, controller.ID, "It is failing: %s.", controller.Reason)
		}
	}
	return all, nil
}

// remarks collects sentences.
type remarks []string

func (r *remarks) addIf(applies bool, format string, args ...any) {
	if applies {
		*r = append(*r, fmt.Sprintf(format, args...))
	}
}

// standing says in sentences what the plan's own fields say is wrong.
func (p *Plan) standing() []string {
	items := remarks{}
	items.addIf(p.Blocked != "", "It is blocked: %s.", p.Blocked)
	items.addIf(p.Owner == "" && p.status.Operation == nil, "It has no owner; adopt one.")
	for _, debt := range p.Debts {
		items.addIf(debt.Overdue,
			"Site %s has not been confirmed fenced since %s.", debt.Site, debt.Since.Format(time.RFC3339))
	}
	return items
}

// remarks lists whatever else about one plan needs a person.
func (p *Plan) remarks(automatic bool) []string {
	items, status := remarks{}, p.status
	items.addIf(status.OwnerFenced,
		"Site %s has %s, and no site is active; fail over, to it or to another.", p.Owner, status.HowOwnerStopped())
	items.addIf(status.Withheld != "", "%s.", status.Withheld)
	items.addIf(status.Breaker.Tripped,
		"The breaker has tripped; find the cause, and run `holdfast plan rearm %s`.", p.ID)
	items.addIf(status.Ailing != "",
		"%s at site %s is unhealthy, and no recovery is left to try.", status.Ailing, p.Owner)
	items.addIf(status.Relaxed, "Site %s acknowledges writes with no synchronous standby.", p.Owner)
	items.addIf(p.resolved.Automatic.Failover && !automatic,
		"It is set to fail over automatically, but this node runs without --automatic-failover.")
	if pause := p.Pause; pause != nil {
		items = append(items, fmt.Sprintf("%s has paused it until %s, so nothing fails over or fences itself.",
			pause.By, pause.Until.Format(time.RFC3339)))
	}
	p.remarkOnRecords(&items)
	if status.Operation == nil {
		p.remarkOnBindings(&items)
		p.remarkOnServices(&items)
		p.remarkOnDrill(&items)
	}
	return items
}

// remarkOnRecords lists what the engine holds against each site. That stands during an operation too.
func (p *Plan) remarkOnRecords(items *remarks) {
	for _, site := range p.status.Sites {
		items.addIf(site.Drift != "", "Site %s does not own the plan, and %s.", site.Site, site.Drift)
		items.addIf(site.NotFollowing != "" && site.State == engine.Standby && p.status.Operation == nil && p.Owner != "",
			"Site %s has not followed site %s; run `holdfast plan standby %s --site %[1]s`.", site.Site, p.Owner, p.ID)
		items.addIf(site.Lacks > 0, "Site %s lacks writes that it claims to hold, so its lag is unknown.", site.Site)
		for _, b := range site.Bindings {
			items.addIf(b.Broken != "",
				"The fence %s at site %s is broken: it read fenced while %s. Check what it is bound to.",
				b.ID, site.Site, b.Broken)
			items.addIf(b.Outlived != "" && b.Broken == "",
				"The fence %s at site %s may not stop it: it once read fenced while %s. Check what it is bound to.",
				b.ID, site.Site, b.Outlived)
		}
	}
}

// notServing lists the states in which a binding shows that its site is not the active one.
var notServing = []driver.State{driver.Fenced, driver.Standby, driver.Stopped}

func (p *Plan) remarkOnBindings(items *remarks) {
	for _, site := range p.Sites {
		shouldServe := site.State == engine.Owner && p.State != engine.SelfFenced
		for _, b := range site.Bindings {
			seen := driver.State(strings.ToLower(b.State))
			shouldAnswer := !site.Retired && (b.Required || site.State != engine.SiteFenced)
			items.addIf(shouldAnswer && seen == driver.Unknown && b.Detail != "",
				"%s at site %s cannot be observed: %s.", b.ID, site.Site, b.Detail)
			items.addIf(shouldServe && slices.Contains(notServing, seen),
				"Site %s owns the plan, but %s is %s.", site.Site, b.ID, seen)
		}
	}
}

func (p *Plan) remarkOnServices(items *remarks) {
	if p.Owner == "" {
		return
	}
	for _, b := range p.Services {
		observed := b.PointsAt != "" || b.Detail != ""
		items.addIf(observed && b.PointsAt != p.Owner,
			"Service %s is not seen to point at the owner, site %s.", b.ID, p.Owner)
	}
}

func (p *Plan) remarkOnDrill(items *remarks) {
	if p.Drill == nil || p.Owner == "" {
		return
	}
	canMove := slices.ContainsFunc(p.Drill.Sites, func(r engine.Rehearsal) bool { return r.Blocked == "" })
	for _, r := range p.Drill.Sites {
		site := p.status.Site(r.Site)
		isStandby := site != nil && site.State == engine.Standby
		saidAlready := r.Reason != nil && r.Reason.Code == engine.NoQuorum
		items.addIf(r.Blocked != "" && !saidAlready && (isStandby || !canMove), "%s", wouldBlock(r))
		for _, warning := range r.Warnings {
			items.addIf(isStandby, "After a failover to site %s, %s.", r.Site, warning)
		}
	}
	for _, o := range p.Drill.Observations {
		b, _ := p.resolved.Binding(o.Binding)
		othersDiffer := slices.ContainsFunc(p.Drill.Observations, func(other wire.DrillObservation) bool {
			return other.Binding == o.Binding && other.State != o.State
		})
		items.addIf(b.Required && o.State == string(engine.Unknown) && othersDiffer,
			"Node %s cannot observe %s: %s.", o.Node, o.Binding, o.Detail)
	}
}
