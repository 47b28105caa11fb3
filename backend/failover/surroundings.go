package failover

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"holdfast/backend/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/store"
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

// graphCache holds the graph until a plan or a controller changes.
type graphCache struct {
	changes atomic.Uint64
	mu      sync.Mutex
	graph   *planGraph
	readAt  uint64
}

func (c *graphCache) holds(graph *planGraph) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.graph == graph && c.readAt == c.changes.Load()
}

func (s *Service) currentGraph(ctx context.Context) (*planGraph, error) {
	c := &s.graphs
	c.mu.Lock()
	defer c.mu.Unlock()
	if changes := c.changes.Load(); c.graph == nil || c.readAt != changes {
		graph, err := s.readGraph(ctx)
		if err != nil {
			return nil, err
		}
		c.graph, c.readAt = graph, changes
	}
	return c.graph, nil
}

func (s *Service) readGraph(ctx context.Context) (*planGraph, error) {
	controllers, errControllers := readControllers(s.store.Reader(ctx))
	ids, errIDs := s.idsIn(PlansTable)(ctx)
	g := &planGraph{ids: ids, neighbours: map[string][]string{}, watchers: map[string][]string{}, controllers: map[string]*ControllerConfig{}}
	for id, controller := range controllers {
		if controller.Config.enabled() {
			g.controllers[id] = &controller.Config
		}
	}
	view, users := s.newView(ctx, g), map[engine.Target][]string{}
	for _, id := range ids {
		p := view.plan(id)
		if p == nil {
			continue
		}
		// A running operation may still use what the configuration has dropped.
		for _, d := range slices.Concat(p.row.Resolved.DependsOn, p.Plan.DependsOn) {
			g.neighbours[id] = append(g.neighbours[id], d.ID)
		}
		for _, b := range slices.Concat(p.row.Resolved.Bindings(), p.Plan.Bindings()) {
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
	return g, cmp.Or(errControllers, errIDs, view.err)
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
