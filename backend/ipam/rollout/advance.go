package rollout

import (
	"fmt"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Open returns the ids of the rollouts that have not ended.
func Open(r store.Reader) ([]string, error) {
	open := []wire.RolloutState{wire.RolloutRunning, wire.RolloutPaused, wire.RolloutStopped}
	var ids []string
	err := r.DB().Table(state.RolloutsTable).Where("state IN ?", open).Pluck("id", &ids).Error
	return ids, err
}

// Advance takes a rollout's next step. It returns the deadline of its batch, or the zero time unless it is running.
func (c *Control) Advance(id string) (deadline time.Time, err error) {
	r, err := store.Get[Rollout](c.Tx, id)
	if err != nil || r == nil || r.ended() {
		return time.Time{}, err
	}
	err = c.advance(r)
	if err != nil || r.State != wire.RolloutRunning {
		return time.Time{}, err
	}
	return r.Deadline, nil
}

func (c *Control) advance(r *Rollout) error {
	underWay, err := findSteps(c.Tx, r.ID, inStates(wire.HostStepApplying, wire.HostStepSilent))
	if err != nil {
		return err
	}
	c.loadHosts(underWay)
	busy := false
	for _, step := range underWay {
		before := step.State
		c.follow(r, step)
		busy = busy || before == wire.HostStepApplying || step.State != before
	}
	if busy {
		return nil
	}
	next, err := nextBatch(c.Tx, r)
	switch {
	case err != nil, r.State != wire.RolloutRunning:
	case len(next) == 0:
		r.State = wire.RolloutDone
		c.Tx.Put(r)
		c.noteRollout(r, "finish", "No host is left to go.")
	default:
		c.release(r, next)
	}
	return err
}

// follow brings a step up to its host, and stops the rollout if that has failed.
func (c *Control) follow(r *Rollout, step *Step) {
	h := c.Hosts.Find(step.Host)
	switch {
	case h != nil && h.Status.Revision == step.Revision && h.Confirmed():
		step.State = wire.HostStepApplied
		step.Message = ""
	case !r.stays(h):
		step.State = wire.HostStepLeft
		step.Message = "it was deleted, got another file, or was changed by hand"
	case h.Reverted():
		step.State = wire.HostStepReverted
		step.Message = h.Status.Agent.Reason
		c.stop(r, revertedBy(h))
	case step.State == wire.HostStepApplying && r.State == wire.RolloutRunning && !c.Tx.Now.Before(r.Deadline):
		step.State = wire.HostStepSilent
		step.Message = fmt.Sprintf("its agent did not confirm within %d s", r.TimeoutSeconds)
		c.stop(r, fmt.Sprintf("IpamHost %s: %s, so the host may be cut off", h.ID, step.Message))
	default:
		return
	}
	c.Tx.Put(step)
}

func revertedBy(h *state.Host) string {
	return fmt.Sprintf("IpamHost %s went back from its file: %s", h.ID, h.Status.Agent.Reason)
}

func (c *Control) release(r *Rollout, batch []*Step) {
	r.Batch++
	r.restartClock(c.Tx.Now)
	c.Tx.Put(r)
	c.loadHosts(batch)
	for _, step := range batch {
		step.State = wire.HostStepApplying
		step.Batch = r.Batch
		c.Tx.Put(step)
		h := c.Hosts.Find(step.Host)
		if h != nil && h.Status.Rollout == r.ID {
			h.Status.Released = true
			c.Files.Save(h)
		}
	}
}

// nextBatch takes canaries for as long as any group lacks its share of hosts that have confirmed.
func nextBatch(r store.Reader, rollout *Rollout) ([]*Step, error) {
	var groups []struct{ Change, Applied int }
	err := state.WithPrefix(r.DB().Table(state.StepsTable), rollout.ID+" ").
		Select("change, sum(state = ?) AS applied", wire.HostStepApplied).
		Group("change").Having("sum(state = ?) > 0", wire.HostStepWaiting).Order("change").Scan(&groups).Error
	if err != nil {
		return nil, err
	}
	var batch []*Step
	for _, group := range groups {
		lacking := rollout.Canary - group.Applied
		if lacking <= 0 || len(batch) >= max(rollout.BatchSize, rollout.Canary) {
			continue
		}
		canaries, err := findSteps(r, rollout.ID, func(db *gorm.DB) *gorm.DB {
			return db.Where("state = ? AND change = ?", wire.HostStepWaiting, group.Change).Limit(lacking)
		})
		if err != nil {
			return nil, err
		}
		batch = append(batch, canaries...)
	}
	if len(batch) > 0 {
		return batch, nil
	}
	return findSteps(r, rollout.ID, func(db *gorm.DB) *gorm.DB {
		return db.Where("state = ?", wire.HostStepWaiting).Limit(rollout.BatchSize)
	})
}
