package ipam

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/store"
)

// advanceRollouts is the leader's pass. Each change that it makes wakes it for the next.
func (s *Service) advanceRollouts(ctx context.Context) (reconcile.Result, error) {
	var open []string
	err := s.store.Reader(ctx).DB().Table(RolloutsTable).Where("state IN ?", []RolloutState{RolloutRunning, RolloutPaused, RolloutStopped}).Pluck("id", &open).Error
	result, soonest := reconcile.Done, time.Time{}
	for i := 0; i < len(open) && err == nil; i++ {
		err = s.update(ctx, func(d *draft) error {
			r, err := store.Get[Rollout](d.tx, open[i])
			if r == nil || r.ended() {
				return err
			}
			if err = d.advance(r); r.State == RolloutRunning && (soonest.IsZero() || r.Deadline.Before(soonest)) {
				result, soonest = reconcile.After(r.Deadline.Sub(d.tx.Now)), r.Deadline
			}
			return err
		})
	}
	return result, err
}

func (d *draft) advance(r *Rollout) error {
	underWay, err := findSteps(d.tx, r.ID, inStates(StepApplying, StepSilent))
	if err != nil {
		return err
	}
	d.hosts(each(underWay, func(step *Step) string { return step.Host }))
	busy := false
	for _, step := range underWay {
		before := step.State
		d.follow(r, step)
		busy = busy || before == StepApplying || step.State != before
	}
	if busy {
		return nil
	}
	next, err := nextBatch(d.tx, r)
	switch {
	case err != nil, r.State != RolloutRunning:
	case len(next) == 0:
		r.State = RolloutDone
		d.tx.Put(r)
		d.noteRollout(r, "finish", "No host is left to go.")
	default:
		d.release(r, next)
	}
	return err
}

// stays reports whether the host is still the rollout's to pace.
func (r *Rollout) stays(h *host) bool { return h != nil && h.state.Rollout == r.ID && !h.foreign() }

// follow brings a step up to its host, and stops the rollout if that has failed.
func (d *draft) follow(r *Rollout, step *Step) {
	switch h := d.loaded[step.Host]; {
	case h != nil && h.state.Revision == step.Revision && h.confirmed():
		step.State, step.Message = StepApplied, ""
	case !r.stays(h):
		step.State, step.Message = StepLeft, "it was deleted, got another file, or was changed by hand"
	case h.reverted():
		step.State, step.Message = StepReverted, h.state.Agent.Reason
		d.stop(r, revertedBy(h))
	case step.State == StepApplying && r.State == RolloutRunning && !d.tx.Now.Before(r.Deadline):
		step.State, step.Message = StepSilent, fmt.Sprintf("its agent did not confirm within %d s", r.TimeoutSeconds)
		d.stop(r, fmt.Sprintf("IpamHost %s: %s, so the host may be cut off", h.ID, step.Message))
	default:
		return
	}
	d.tx.Put(step)
}

func revertedBy(h *host) string {
	return fmt.Sprintf("IpamHost %s went back from its file: %s", h.ID, h.state.Agent.Reason)
}

// nextBatch takes canaries for as long as any group lacks its share of hosts that have confirmed.
func nextBatch(r store.Reader, rollout *Rollout) (batch []*Step, err error) {
	var groups []struct{ Change, Applied int }
	err = withPrefix(r.DB().Table(StepsTable), rollout.ID+" ").Select("change, sum(state = ?) AS applied", StepApplied).
		Group("change").Having("sum(state = ?) > 0", StepWaiting).Order("change").Scan(&groups).Error
	for i := 0; i < len(groups) && err == nil && len(batch) < max(rollout.BatchSize, rollout.Canary); i++ {
		if lacking := rollout.Canary - groups[i].Applied; lacking > 0 {
			var canaries []*Step
			canaries, err = findSteps(r, rollout.ID, func(db *gorm.DB) *gorm.DB {
				return db.Where("state = ? AND change = ?", StepWaiting, groups[i].Change).Limit(lacking)
			})
			batch = slices.Concat(batch, canaries)
		}
	}
	if err != nil || len(batch) > 0 {
		return batch, err
	}
	return findSteps(r, rollout.ID, func(db *gorm.DB) *gorm.DB { return db.Where("state = ?", StepWaiting).Limit(rollout.BatchSize) })
}

func (d *draft) release(r *Rollout, batch []*Step) {
	r.Batch++
	r.restartClock(d.tx.Now)
	d.tx.Put(r)
	d.hosts(each(batch, func(step *Step) string { return step.Host }))
	for _, step := range batch {
		step.State, step.Batch = StepApplying, r.Batch
		d.tx.Put(step)
		if h := d.loaded[step.Host]; h != nil && h.state.Rollout == r.ID {
			h.state.Released = true
			d.saveState(h)
		}
	}
}

func (r *Rollout) restartClock(now time.Time) {
	r.Deadline = now.Add(time.Duration(r.TimeoutSeconds) * time.Second)
}
