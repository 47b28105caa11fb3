package state

import (
	"cmp"
	"maps"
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
	// Neighbours holds each plan's, as engine.Surroundings describes them, and Watchers the reverse.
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
	t := ties{map[string][]string{}, map[string][]engine.Target{}, map[engine.Target][]string{}}
	for _, plan := range plans {
		// A running operation may still use what the configuration has dropped.
		inForce := cmp.Or(statuses[plan.ID], NewStatus(plan.ID)).Status.InForce(plan.Resolved)
		for _, d := range slices.Concat(plan.Resolved.DependsOn, inForce.DependsOn) {
			t.dependencies[plan.ID] = append(t.dependencies[plan.ID], d.ID)
		}
		for _, b := range slices.Concat(plan.Resolved.Bindings(), inForce.Bindings()) {
			target := b.TargetOn(g.Devices)
			if b.Shareable() && !slices.Contains(t.targets[plan.ID], target) {
				t.targets[plan.ID], t.users[target] = append(t.targets[plan.ID], target), append(t.users[target], plan.ID)
			}
		}
	}
	for _, plan := range plans {
		for _, other := range t.reachedFrom(plan.ID) {
			g.Neighbours[plan.ID] = append(g.Neighbours[plan.ID], other)
			g.Watchers[other] = append(g.Watchers[other], plan.ID)
		}
	}
}

// ties holds each plan's dependencies and shareable targets, and the plans that use each target.
type ties struct {
	dependencies map[string][]string
	targets      map[string][]engine.Target
	users        map[engine.Target][]string
}

// reachedFrom lists the plans that one depends on or shares a target with, and theirs in turn, sorted.
func (t ties) reachedFrom(first string) []string {
	reached, visited := map[string]bool{}, map[engine.Target]bool{}
	for queue := []string{first}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if reached[id] {
			continue
		}
		reached[id] = true
		queue = append(queue, t.dependencies[id]...)
		for _, target := range t.targets[id] {
			if !visited[target] {
				visited[target] = true
				queue = append(queue, t.users[target]...)
			}
		}
	}
	delete(reached, first)
	return slices.Sorted(maps.Keys(reached))
}
