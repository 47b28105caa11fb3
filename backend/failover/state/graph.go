package state

import (
	"cmp"
	"slices"

	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

// Graph is what follows from the configuration of all plans and controllers together. Nobody may alter it.
type Graph struct {
	// Plans lists the ids of all plans.
	Plans []string
	// Neighbours holds the plans that each plan depends on or shares a target with, and Watchers the reverse.
	Neighbours, Watchers map[string][]string
	// Controllers holds those that are enabled.
	Controllers map[string]*wire.ControllerConfig
	// Devices identifies what each controller connects to.
	Devices map[string]string
}

// MayCall reports whether a voter may call a controller.
func (g *Graph) MayCall(controller string, voter engine.Voter) bool {
	config := g.Controllers[controller]
	return config != nil && config.CallableBy(voter.Name, voter.Site)
}

func readGraph(r store.Reader) (*Graph, error) {
	controllers, err := ReadControllers(r)
	if err != nil {
		return nil, err
	}
	plans, err := store.Select[Plan](r, nil)
	if err != nil {
		return nil, err
	}
	g := &Graph{
		Neighbours:  map[string][]string{},
		Watchers:    map[string][]string{},
		Controllers: map[string]*wire.ControllerConfig{},
		Devices:     map[string]string{},
	}
	for id, controller := range controllers {
		g.Devices[id] = spec.Fingerprint([]any{controller.Config.Type, controller.Config.Connection})
		if controller.Config.IsEnabled() {
			g.Controllers[id] = &controller.Config
		}
	}
	for _, plan := range plans {
		g.Plans = append(g.Plans, plan.ID)
	}
	statuses, err := store.GetAll[Status](r, g.Plans)
	if err != nil {
		return nil, err
	}
	g.link(plans, statuses)
	return g, nil
}

// link fills in the neighbours and the watchers.
func (g *Graph) link(plans []*Plan, statuses map[string]*Status) {
	users := map[engine.Target][]string{}
	for _, plan := range plans {
		// A running operation may still use what the configuration has dropped.
		inForce := cmp.Or(statuses[plan.ID], NewStatus(plan.ID)).Status.InForce(plan.Resolved)
		for _, d := range slices.Concat(plan.Resolved.DependsOn, inForce.DependsOn) {
			g.Neighbours[plan.ID] = append(g.Neighbours[plan.ID], d.ID)
		}
		for _, b := range slices.Concat(plan.Resolved.Bindings(), inForce.Bindings()) {
			target := b.TargetOn(g.Devices)
			if b.Shareable() && !slices.Contains(users[target], plan.ID) {
				users[target] = append(users[target], plan.ID)
			}
		}
	}
	for _, sharing := range users {
		for _, id := range sharing {
			g.Neighbours[id] = append(g.Neighbours[id], sharing...)
		}
	}
	for id, others := range g.Neighbours {
		slices.Sort(others)
		others = slices.DeleteFunc(slices.Compact(others), func(other string) bool { return other == id })
		g.Neighbours[id] = others
		for _, other := range others {
			g.Watchers[other] = append(g.Watchers[other], id)
		}
	}
}
