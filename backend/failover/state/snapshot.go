package state

import (
	"cmp"
	"context"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
)

// Snapshot is the plans as one round or one drill sees them, its own decisions included. It reads each plan once.
type Snapshot struct {
	// Graph is the one that was current when the snapshot was taken.
	Graph *Graph

	ctx   context.Context
	cache *Cache
	read  map[string]*PlanState
	err   error
}

// PlanState is a plan's committed rows, which nobody may alter, and how the plan stands by now.
type PlanState struct {
	PlanRow   *Plan
	StatusRow *Status
	engine.Neighbour
}

// Snapshot starts a snapshot.
func (c *Cache) Snapshot(ctx context.Context) (*Snapshot, error) {
	graph, err := c.Graph(ctx)
	if err != nil {
		return nil, err
	}
	return &Snapshot{Graph: graph, ctx: ctx, cache: c, read: map[string]*PlanState{}}, nil
}

// Plan returns a plan as it is committed, or nil if it does not exist.
func (c *Cache) Plan(ctx context.Context, id string) (*PlanState, error) {
	plan, err := c.plans.Get(ctx, id)
	if err != nil || plan == nil {
		return nil, err
	}
	status, err := c.statuses.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if status == nil {
		status = NewStatus(id)
	}
	current := engine.Neighbour{Plan: status.Status.InForce(plan.Resolved), Status: status.Status}
	return &PlanState{PlanRow: plan, StatusRow: status, Neighbour: current}, nil
}

// Plan returns nil for a plan that does not exist, or that could not be read. Err tells those apart.
func (s *Snapshot) Plan(id string) *PlanState {
	if known, seen := s.read[id]; seen {
		return known
	}
	plan, err := s.cache.Plan(s.ctx, id)
	s.err = cmp.Or(s.err, err)
	s.read[id] = plan
	return plan
}

// Err returns the error of the first read that failed.
func (s *Snapshot) Err() error { return s.err }

func (s *Snapshot) neighbours(id string) (neighbours []*engine.Neighbour) {
	for _, other := range s.Graph.Neighbours[id] {
		if p := s.Plan(other); p != nil {
			neighbours = append(neighbours, &p.Neighbour)
		}
	}
	return neighbours
}

// Surroundings returns what the engine needs to know of everything but the plan itself.
func (s *Snapshot) Surroundings(id string, voters []engine.Voter, automatic bool) engine.Surroundings {
	return engine.Surroundings{
		Automatic: automatic, Voters: voters, Neighbours: s.neighbours(id),
		MayCall: s.Graph.MayCall, Devices: s.Graph.Devices,
	}
}

// Unchanged reports whether every row that the snapshot has read is still current, and makes tx depend on that.
func (s *Snapshot) Unchanged(tx *store.Tx) bool {
	for _, p := range s.read {
		if p != nil && !p.Unchanged(tx) {
			return false
		}
	}
	return true
}

// Unchanged reports whether the plan's rows are still current, and makes tx depend on that.
func (p *PlanState) Unchanged(tx *store.Tx) bool {
	return tx.Unchanged(p.PlanRow) && tx.Unchanged(p.StatusRow)
}

// Voters returns the cluster's voters as the engine takes them.
func Voters(ctx context.Context, members *cluster.Cluster) (voters []engine.Voter) {
	for _, voter := range members.Voters(ctx) {
		voters = append(voters, engine.Voter{
			Name: voter.Name, Site: voter.Site, Reached: voter.Reached, CanLead: voter.CanLead,
			Silence: voter.Silence, Grace: voter.Grace, Refuses: voter.Refuses,
		})
	}
	return voters
}
