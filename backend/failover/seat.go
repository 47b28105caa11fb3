package failover

import (
	"context"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/cluster"
)

// settleTime keeps leadership still right after an operation, and while nodes come and go.
const settleTime = time.Second

// seat moves leadership to a site that owns nothing, so that losing an owner costs no election.
type seat struct {
	*Service
	// heir has been the better leader since then.
	heir  string
	since time.Time
}

func (s *seat) pass(ctx context.Context) (reconcile.Result, error) {
	heir, err := s.betterLeader(ctx)
	if heir != s.heir {
		s.heir, s.since = heir, time.Now()
	}
	switch left := settleTime - time.Since(s.since); {
	case heir == "":
		return reconcile.After(10 * time.Second), err // who hears whom changes with no news here
	case left > 0:
		return reconcile.After(left), nil
	}
	s.heir = ""
	return reconcile.Done, s.cluster.HandOver(ctx, heir, "its site owns no plan")
}

func (s *seat) betterLeader(ctx context.Context) (string, error) {
	voters := s.cluster.Voters(ctx)
	if !s.cluster.IsLeader() || len(voters) < 3 {
		return "", nil
	}
	ids, err := s.idsIn(PlansTable)(ctx)
	view, owns, holds := s.newView(ctx, nil), map[string]bool{}, map[string]bool{}
	for _, id := range ids {
		if p := view.plan(id); p != nil && p.Status.Operation != nil {
			return "", nil // a new leader would begin its waits afresh
		} else if p != nil {
			owns[p.Status.Owner] = true
			for _, site := range p.Plan.Sites {
				holds[site.Name] = true
			}
		}
	}
	var best cluster.Voter
	for _, voter := range voters {
		if owns[s.cluster.Site()] && voter.CanLead && !owns[voter.Site] && (best.Name == "" || holds[best.Site]) {
			best = voter
		}
	}
	return best.Name, err
}
