package failover

import (
	"context"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// Maintenance waits for the leader to make a pause, or this node's stop, safe for the owners.
type Maintenance struct {
	cluster *cluster.Cluster
	cache   *state.Cache
}

const (
	// longestPreparation bounds the wait for dead-men to be disarmed.
	longestPreparation = 10 * time.Second
	// longestLastCall bounds the wait for this node's own calls. One that is left open holds only its own site up.
	longestLastCall  = 2 * time.Second
	preparationCheck = 10 * time.Millisecond
)

// AwaitStop returns once this node, which has announced its stop, can go without closing an owner.
// It names the plans that were not ready in time.
func (m *Maintenance) AwaitStop(ctx context.Context) (unready []string, err error) {
	return m.await(ctx, func(string) bool { return true }, time.Now().Add(longestLastCall))
}

// awaitPause returns once the owner's node can be stopped, and fails if that is not so in time.
func (m *Maintenance) awaitPause(ctx context.Context, plan string) error {
	unready, err := m.await(ctx, func(id string) bool { return id == plan }, time.Time{})
	if err == nil && len(unready) > 0 {
		return fault.New(fault.Failed, "plan %s is paused, but its owner's dead-man is not verified disarmed, "+
			"so stopping a node may close that site; `holdfast get plan %[1]s` shows it", plan)
	}
	return err
}

// remarkOnPause warns of a pause that has not made it safe to stop a node.
func (p *Plan) remarkOnPause() []string {
	items := remarks{}
	for _, b := range spec.ArmedDeadMen(p.status, p.status.InForce(p.resolved)) {
		items.addIf(p.Pause != nil,
			"The dead-man %s is still armed despite the pause, so stopping a node may close site %s.", b.ID, b.Site)
	}
	return items
}

func (m *Maintenance) await(ctx context.Context, concerns func(string) bool, lastCall time.Time) ([]string, error) {
	deadline := time.Now().Add(longestPreparation)
	for {
		unready, err := m.unready(ctx, concerns, time.Now().Before(lastCall))
		if err != nil || len(unready) == 0 || !m.cluster.HasQuorum() || time.Now().After(deadline) {
			return unready, err
		}
		select {
		case <-ctx.Done():
			return unready, ctx.Err()
		case <-time.After(preparationCheck):
		}
	}
}

func (m *Maintenance) unready(ctx context.Context, concerns func(string) bool, callsToo bool) ([]string, error) {
	snapshot, err := m.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	voters := state.Voters(ctx, m.cluster)
	unready := slices.DeleteFunc(slices.Clone(snapshot.Graph.Plans), func(id string) bool {
		if !concerns(id) || snapshot.Plan(id) == nil {
			return true
		}
		p := snapshot.Plan(id)
		if callsToo && p.Status.AwaitsNode(m.cluster.Name()) {
			return false
		}
		return p.Status.ReadyForMaintenance(p.Plan, snapshot.Surroundings(id, voters, false))
	})
	return unready, snapshot.Err()
}
