package failover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// Concern is something that will not get better by itself.
type Concern struct {
	// Kind is "AvailabilityPlan", "Controller" or "Node".
	Kind string `json:"kind"`
	Name string `json:"name"`
	Text string `json:"text"`
}

// Attention gathers what needs a person, of the cluster, the configuration files, the plans and the controllers.
func (s *Service) Attention(ctx context.Context) ([]*Concern, error) {
	nodes, errNodes := s.cluster.Status(ctx)
	plans, errPlans := s.Plans(ctx)
	controllers, errControllers := s.Controllers(ctx)
	files, errFiles := store.Select[fileRow](s.store.Reader(ctx), nil)
	if err := cmp.Or(errNodes, errPlans, errControllers, errFiles); err != nil {
		return nil, err
	}
	all := []*Concern{}
	add := func(kind, name, format string, args ...any) {
		all = append(all, &Concern{kind, name, fmt.Sprintf(format, args...)})
	}
	if !nodes.Quorum {
		add("Node", s.cluster.Name(), "%s. Until then nothing is stored, and nothing fails over.", capitalized(nodes.Trouble))
	}
	for _, node := range nodes.Nodes {
		if !node.Reachable {
			add("Node", node.Name, "Node %s at site %s is %s.", node.Name, node.Site, node.State())
		}
	}
	for _, file := range files {
		if file.Trouble != "" {
			add("Node", file.ID, "The configuration file of node %s is not in force: %s", file.ID, file.Trouble)
		} else if first := files[0]; first.Trouble == "" && file.Fingerprint != first.Fingerprint {
			add("Node", file.ID, "The configuration files of the nodes %s and %s differ; the one that changed last is in force.", first.ID, file.ID)
		}
	}
	for _, plan := range plans {
		for _, text := range plan.Attention {
			add(kindPlan, plan.ID, "%s", text)
		}
	}
	for _, controller := range controllers {
		if controller.State == ControllerFailing {
			add(kindController, controller.ID, "It is failing: %s.", controller.Reason)
		}
	}
	return all, nil
}

func (s *Service) attentionKind() catalog.Kind {
	return catalog.Kind{
		Names:   catalog.Names{Name: "Attention", Plural: "attention"},
		Columns: []string{"KIND", "WHAT"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			all, err := s.Attention(ctx)
			return catalog.Items(all, name, func(c *Concern) catalog.Item {
				return catalog.Item{Name: c.Name, Object: c, Cells: []string{c.Kind, c.Text}}
			}), err
		},
	}
}

// remarks collects sentences.
type remarks []string

func (r *remarks) add(applies bool, format string, args ...any) {
	if applies {
		*r = append(*r, fmt.Sprintf(format, args...))
	}
}

func (p *PlanView) attention(automatic bool) []string {
	items, status := remarks{}, p.status
	items.add(p.Blocked != "", "It is blocked: %s.", p.Blocked)
	items.add(p.Owner == "" && status.Operation == nil, "It has no owner; adopt one.")
	how := map[bool]string{false: "fenced itself", true: "been switched off"}[status.OwnerSwitchedOff]
	items.add(p.State == engine.SelfFenced, "Site %s has %s, and no site is active; fail over, to it or to another.", p.Owner, how)
	items.add(status.Withheld != "", "%s.", status.Withheld)
	items.add(status.Breaker.Tripped, "The breaker has tripped; find the cause, and run `holdfast plan rearm %s`.", p.ID)
	items.add(status.Ailing != "", "%s at site %s is unhealthy, and no recovery is left to try.", status.Ailing, p.Owner)
	items.add(status.Relaxed, "Site %s acknowledges writes with no synchronous standby.", p.Owner)
	items.add(p.resolved.Automatic.Failover && !automatic, "It is set to fail over automatically, but this node runs without --automatic-failover.")
	if pause := p.Pause; pause != nil {
		items.add(true, "%s has paused it until %s, so nothing fails over by itself.", pause.By, pause.Until.Format(time.RFC3339))
	}
	for _, debt := range p.Debts {
		items.add(debt.Overdue, "Site %s has owed a fence since %s.", debt.Site, debt.Since.Format(time.RFC3339))
	}
	if status.Operation == nil {
		p.remarkOnBindings(&items)
		p.remarkOnDrill(&items)
	}
	return items
}

func (p *PlanView) remarkOnBindings(items *remarks) {
	for i, site := range p.Sites {
		drift := p.status.Sites[i].Drift
		items.add(drift != "", "Site %s does not own the plan, and %s.", site.Site, drift)
		for _, b := range site.Bindings {
			state := driver.State(strings.ToLower(b.State))
			lost := state == driver.Unknown && b.Detail != "" && (b.Required || site.State != engine.SiteFenced) && !site.Retired
			down := slices.Contains([]driver.State{driver.Fenced, driver.Standby, driver.Stopped}, state) && site.State == engine.Owner && p.State != engine.SelfFenced
			items.add(lost, "%s at site %s cannot be observed: %s.", b.ID, site.Site, b.Detail)
			items.add(down, "Site %s owns the plan, but %s is %s.", site.Site, b.ID, state)
		}
	}
	for _, b := range p.Services {
		items.add(p.Owner != "" && b.PointsAt != p.Owner && (b.PointsAt != "" || b.Detail != ""), "Service %s is not seen to point at the owner, site %s.", b.ID, p.Owner)
	}
}

func (p *PlanView) remarkOnDrill(items *remarks) {
	if p.Drill == nil || p.Owner == "" {
		return
	}
	stranded := !slices.ContainsFunc(p.Drill.Sites, func(r engine.Rehearsal) bool { return r.Blocked == "" })
	for _, r := range p.Drill.Sites {
		site := p.status.Site(r.Site)
		items.add(r.Blocked != "" && (stranded || site != nil && site.State == engine.Standby), "%s", wouldBlock(r))
	}
	for _, o := range p.Drill.Observations {
		b, _ := p.resolved.Binding(o.Binding)
		others := slices.ContainsFunc(p.Drill.Observations, func(other Observation) bool { return other.Binding == o.Binding && other.State != o.State })
		items.add(b.Required && o.State == string(engine.Unknown) && others, "Node %s cannot observe %s: %s.", o.Node, o.Binding, o.Detail)
	}
}
