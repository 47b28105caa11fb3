package runner

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
)

// SelfFence fences this node's own site once the node has been without quorum for too long.
// It needs no leader: it writes to the node's own journal first, and tells the cluster when it can.
type SelfFence struct {
	Store      *store.Store
	Cluster    *cluster.Cluster
	Cache      *state.Cache
	Dispatcher *dispatch.Dispatcher
	Drivers    *dispatch.Drivers
	Logger     *slog.Logger
	// UrgentAlert announces an event, and needs no quorum.
	UrgentAlert func(context.Context, audit.Event)

	// finished holds the plans that have no fence left to try during this loss of quorum.
	finished sync.Map
}

// journalEntry is a self-fence that the cluster has not been told of.
type journalEntry struct {
	Plan     string `gorm:"primaryKey"`
	Epoch    uint64
	At       time.Time
	Verified bool
	Outcome  string
}

func (journalEntry) TableName() string { return "self_fences" }

const (
	retrySelfFence = 5 * time.Second
	// alertTimeout is how long the alert has before a fence may stop this node.
	alertTimeout   = time.Second
	verifyInterval = 100 * time.Millisecond
)

// Pass fences for each plan whose time has come. With quorum, it commits the journal instead.
func (s *SelfFence) Pass(ctx context.Context) (reconcile.Result, error) {
	if s.Cluster.HasQuorum() {
		s.finished.Clear()
		if err := s.commitJournal(ctx); err != nil {
			s.Logger.Warn("the cluster has not been told of a self-fence yet", "error", err)
			return reconcile.After(time.Second), nil
		}
		return reconcile.Done, nil
	}
	snapshot, err := s.Cache.Snapshot(ctx)
	if err != nil {
		return reconcile.Done, err
	}
	next := retrySelfFence
	var fencing sync.WaitGroup
	defer fencing.Wait()
	for _, id := range snapshot.Graph.Plans {
		p := snapshot.Plan(id)
		if p == nil || !s.appliesTo(p) {
			continue
		}
		if left := p.Status.SelfFenceAfter(p.Plan) - s.Cluster.WithoutQuorum(); left > 0 {
			next = min(next, left)
			continue
		}
		around := snapshot.Surroundings(id, nil, false)
		fencing.Go(func() { s.fenceSite(ctx, p, around) })
	}
	return reconcile.After(next), snapshot.Err()
}

// appliesTo reports whether the plan wants this site fenced when it has no quorum, and that is still to do.
func (s *SelfFence) appliesTo(p *state.PlanState) bool {
	_, finished := s.finished.Load(p.PlanRow.ID)
	_, hasThisSite := p.Plan.Site(s.Cluster.Site())
	return !finished && hasThisSite && p.Plan.Fencing.SelfFence.Enabled && p.Status.Owner != ""
}

func (s *SelfFence) fenceSite(ctx context.Context, p *state.PlanState, around engine.Surroundings) {
	site, _ := p.Plan.Site(s.Cluster.Site())
	entry := s.begin(ctx, p)
	var outcomes []string
	finished := true
	for _, b := range site.SelfFenceOrder() {
		if s.Cluster.HasQuorum() {
			outcomes = append(outcomes, "quorum came back before "+b.ID)
			finished = false // it may go again before the next pass
			break
		}
		result := s.useFence(ctx, p, b, around)
		outcomes = append(outcomes, b.ID+" "+result.text)
		entry.Verified = entry.Verified || result.verified
		finished = finished && !result.worthRetrying
	}
	if finished {
		s.finished.Store(entry.Plan, true)
	}
	entry.Outcome = strings.Join(outcomes, "; ")
	if err := s.Store.Local(ctx).Save(entry).Error; err != nil {
		s.Logger.Error("cannot journal a self-fence", "plan", entry.Plan, "outcome", entry.Outcome, "error", err)
	}
}

// begin journals a self-fence and raises its alert, unless an earlier try has done that.
func (s *SelfFence) begin(ctx context.Context, p *state.PlanState) *journalEntry {
	entry := &journalEntry{
		Plan: p.PlanRow.ID, Epoch: p.Status.Epoch, At: time.Now().UTC(),
		Outcome: "the node stopped before it knew the outcome",
	}
	// The fence goes ahead even if this fails: a full disk must not keep the site running.
	written := s.Store.Local(ctx).FirstOrCreate(entry, "plan = ?", entry.Plan)
	if written.Error == nil && written.RowsAffected == 0 {
		return entry
	}
	detail := fmt.Sprintf("Node %s has had no quorum for %s, and is fencing its own site, %s.",
		s.Cluster.Name(), p.Plan.Fencing.SelfFence.After, s.Cluster.Site())
	s.Logger.Error(detail, "plan", entry.Plan)
	ctx, cancel := context.WithTimeout(ctx, alertTimeout)
	defer cancel()
	s.UrgentAlert(ctx, state.Alert(entry.Plan, "self-fence", detail))
	return entry
}

// fenceOutcome is how one fence went. Its text follows the fence's id in a sentence.
type fenceOutcome struct {
	text                    string
	verified, worthRetrying bool
}

func (s *SelfFence) useFence(
	ctx context.Context, p *state.PlanState, b engine.Binding, around engine.Surroundings,
) fenceOutcome {
	if n := around.SparedBySelfFence(b, s.Cluster.WithoutQuorum()); n != nil {
		if n.Plan.Fencing.SelfFence.Enabled {
			return fenceOutcome{text: "was spared for the maintenance of plan " + n.Plan.ID, worthRetrying: true}
		}
		return fenceOutcome{text: "was spared, as it would stop plan " + n.Plan.ID + ", which does not fence itself"}
	}
	config, err := s.Dispatcher.Callable(ctx, b.Controller)
	if err != nil || !config.CallableBy(s.Cluster.Name(), b.Site) {
		return fenceOutcome{text: "cannot be called from this node"}
	}
	call := func(action driver.Action, timeout time.Duration) engine.Result {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		request := &engine.Call{Binding: b, Action: action, Site: b.Site, Epoch: p.Status.Epoch}
		return s.Drivers.Call(ctx, config, p.PlanRow.ID, request)
	}
	result := call(driver.Fence, p.Plan.Fencing.FenceTimeout)
	if result.Failure != "" {
		return fenceOutcome{text: "failed: " + result.Failure, worthRetrying: true}
	}
	deadline := time.Now().Add(p.Plan.Fencing.VerifyTimeout)
	for time.Now().Before(deadline) && ctx.Err() == nil {
		seen := call(driver.Observe, time.Until(deadline))
		if seen.State == driver.Fenced {
			return fenceOutcome{text: "is verified fenced", verified: true}
		}
		time.Sleep(verifyInterval)
	}
	return fenceOutcome{text: "was not verified", worthRetrying: true}
}

// commitJournal tells the cluster of this node's self-fences. After a crash it may do so twice, which does no harm.
func (s *SelfFence) commitJournal(ctx context.Context) error {
	var journal []journalEntry
	if err := s.Store.Local(ctx).Find(&journal).Error; err != nil {
		return err
	}
	if len(journal) == 0 {
		return nil
	}
	err := s.Store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		for _, entry := range journal {
			row, err := store.Get[state.Status](tx, entry.Plan)
			if err != nil {
				return err
			}
			if row != nil {
				row.Status = row.Status.SelfFencedAt(s.Cluster.Site(), entry.Epoch, entry.Verified)
				tx.Put(row)
			}
			detail := fmt.Sprintf("Without quorum, node %s fenced site %s at %s: %s.",
				s.Cluster.Name(), s.Cluster.Site(), entry.At.Format(time.RFC3339), entry.Outcome)
			audit.Write(ctx, tx, state.Alert(entry.Plan, "self-fence", detail))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.Store.Local(ctx).Delete(&journal).Error
}
