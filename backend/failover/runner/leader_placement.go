package runner

import (
	"context"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/state"
)

const (
	// settleTime keeps leadership still right after an operation, and while nodes come and go.
	settleTime = time.Second
	// placementRecheck finds changes in which nodes hear each other, as those wake nothing here.
	placementRecheck = 10 * time.Second
)

// LeaderPlacement moves leadership to a site that owns no plan, so that losing an owner costs no election.
type LeaderPlacement struct {
	Cluster *cluster.Cluster
	Cache   *state.Cache

	// candidate has been the better leader since then.
	candidate string
	since     time.Time
}

// Pass hands leadership over once another node has been the better leader for a while.
func (l *LeaderPlacement) Pass(ctx context.Context) (reconcile.Result, error) {
	candidate, err := l.betterLeader(ctx)
	if candidate != l.candidate {
		l.candidate, l.since = candidate, time.Now()
	}
	if candidate == "" {
		return reconcile.After(placementRecheck), err
	}
	if left := settleTime - time.Since(l.since); left > 0 {
		return reconcile.After(left), nil
	}
	l.candidate = ""
	return reconcile.Done, l.Cluster.HandOver(ctx, candidate, "its site owns no plan")
}

// betterLeader names a node at a site that owns no plan, if this node's site owns one.
// It prefers a site that has no instance at all.
func (l *LeaderPlacement) betterLeader(ctx context.Context) (string, error) {
	voters := l.Cluster.Voters(ctx)
	if !l.Cluster.IsLeader() || len(voters) < 3 {
		return "", nil
	}
	snapshot, err := l.Cache.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	ownsPlan, hasInstance := map[string]bool{}, map[string]bool{}
	for _, id := range snapshot.Graph.Plans {
		p := snapshot.Plan(id)
		if p == nil {
			continue
		}
		if p.Status.Operation != nil {
			return "", nil // a new leader would begin its waits afresh
		}
		ownsPlan[p.Status.Owner] = true
		for _, site := range p.Plan.Sites {
			hasInstance[site.Name] = true
		}
	}
	if snapshot.Err() != nil || !ownsPlan[l.Cluster.Site()] {
		return "", snapshot.Err()
	}
	var best cluster.Voter
	for _, voter := range voters {
		eligible := voter.CanLead && !ownsPlan[voter.Site]
		if eligible && (best.Name == "" || hasInstance[best.Site]) {
			best = voter
		}
	}
	return best.Name, nil
}
