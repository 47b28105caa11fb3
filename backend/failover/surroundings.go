package failover

import (
	"cmp"
	"context"
	"slices"

	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// planGraph is what follows from the configuration of all plans and controllers together.
type planGraph struct {
	ids []string
	// neighbours holds the plans that each depends on or shares a target with, and watchers the reverse.
	neighbours, watchers map[string][]string
	// controllers holds those that are enabled.
	controllers map[string]*ControllerConfig
}

func (g *planGraph) mayCall(controller string, voter engine.Voter) bool {
	config := g.controllers[controller]
	return config != nil && config.callableBy(voter.Name, voter.Site)
}

func readGraph(r store.Reader) (*planGraph, error) {
	controllers, errControllers := readControllers(r)
	plans, errPlans := store.Select[planRow](r, nil)
	g := &planGraph{neighbours: map[string][]string{}, watchers: map[string][]string{}, controllers: map[string]*ControllerConfig{}}
	for _, plan := range plans {
		g.ids = append(g.ids, plan.ID)
	}
	statuses, errStatuses := store.GetAll[statusRow](r, g.ids)
	for id, controller := range controllers {
		if controller.Config.enabled() {
			g.controllers[id] = &controller.Config
		}
	}
	users := map[engine.Target][]string{}
	for _, plan := range plans {
		// A running operation may still use what the configuration has dropped.
		id, inForce := plan.ID, cmp.Or(statuses[plan.ID], newStatus(plan.ID)).Status.InForce(plan.Resolved)
		for _, d := range slices.Concat(plan.Resolved.DependsOn, inForce.DependsOn) {
			g.neighbours[id] = append(g.neighbours[id], d.ID)
		}
		for _, b := range slices.Concat(plan.Resolved.Bindings(), inForce.Bindings()) {
			if target := b.Target(); (b.Role == driver.RoleFence || b.Role == driver.RoleShield) && !slices.Contains(users[target], id) {
				users[target] = append(users[target], id)
			}
		}
	}
	for _, sharing := range users {
		for _, id := range sharing {
			g.neighbours[id] = append(g.neighbours[id], sharing...)
		}
	}
	for id, others := range g.neighbours {
		slices.Sort(others)
		g.neighbours[id] = slices.DeleteFunc(slices.Compact(others), func(other string) bool { return other == id })
		for _, other := range g.neighbours[id] {
			g.watchers[other] = append(g.watchers[other], id)
		}
	}
	return g, cmp.Or(errControllers, errPlans, errStatuses)
}

// planView is the plans as one round or drill sees them, its own decisions included. The first read that fails sets err.
type planView struct {
	*Service
	ctx    context.Context
	graph  *planGraph
	voters []engine.Voter
	read   map[string]*viewed
	err    error
}

// viewed is a plan's committed rows, which nobody may alter, and how it stands by now.
type viewed struct {
	row    *planRow
	status *statusRow
	engine.Neighbour
}

func (s *Service) newView(ctx context.Context, graph *planGraph) *planView {
	v := &planView{Service: s, ctx: ctx, graph: graph, read: map[string]*viewed{}}
	for _, voter := range s.cluster.Voters(ctx) {
		v.voters = append(v.voters, engine.Voter{
			Name: voter.Name, Site: voter.Site, Reached: voter.Reached, CanLead: voter.CanLead, Silence: voter.Silence - voter.Grace,
		})
	}
	return v
}

// plan returns nil for one that does not exist.
func (v *planView) plan(id string) *viewed {
	if known, seen := v.read[id]; seen {
		return known
	}
	row, errPlan := v.plans.Get(v.ctx, id)
	status, errStatus := v.statuses.Get(v.ctx, id)
	if v.err = cmp.Or(v.err, errPlan, errStatus); row == nil {
		v.read[id] = nil
		return nil
	}
	status = cmp.Or(status, newStatus(id))
	v.read[id] = &viewed{row, status, engine.Neighbour{Plan: status.Status.InForce(row.Resolved), Status: status.Status}}
	return v.read[id]
}

func (v *planView) surroundings(id string) engine.Surroundings {
	around := engine.Surroundings{Automatic: v.config.Automatic, Voters: v.voters, MayCall: v.graph.mayCall}
	for _, other := range v.graph.neighbours[id] {
		if p := v.plan(other); p != nil {
			around.Neighbours = append(around.Neighbours, &p.Neighbour)
		}
	}
	return around
}

func (v *planView) unchanged(tx *store.Tx) bool {
	for _, p := range v.read {
		if p != nil && (!tx.Unchanged(p.row) || !tx.Unchanged(p.status)) {
			return false
		}
	}
	return true
}
