package rollout

import (
	"fmt"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Pause lets no further agent start. One that has begun finishes, or goes back.
func (c *Control) Pause(id string) error {
	r, err := c.unfinished(id)
	if err != nil || r.State != wire.RolloutRunning {
		return err
	}
	c.setState(r, wire.RolloutPaused, "pause")
	return nil
}

// Resume goes on after a pause, or past the hosts that stopped the rollout.
func (c *Control) Resume(id string) error {
	r, err := c.unfinished(id)
	if err != nil || r.State == wire.RolloutRunning {
		return err
	}
	if r.State == wire.RolloutStopped {
		// Failures are recorded first, or the one that is being passed over would stop the rollout again.
		underWay, err := findSteps(c.Tx, r.ID, inStates(wire.HostStepApplying))
		if err != nil {
			return err
		}
		c.loadHosts(underWay)
		for _, step := range underWay {
			c.follow(r, step)
		}
	}
	r.Message = ""
	r.restartClock(c.Tx.Now)
	c.setState(r, wire.RolloutRunning, "resume")
	return nil
}

// Cancel ends a rollout. For each host that does not run its new file, the file that it does run is effective again.
func (c *Control) Cancel(id string) error {
	r, err := c.unfinished(id)
	if err != nil {
		return err
	}
	c.setState(r, wire.RolloutCanceled, "cancel")
	open := inStates(wire.HostStepWaiting, wire.HostStepApplying, wire.HostStepReverted, wire.HostStepSilent)
	steps, err := findSteps(c.Tx, r.ID, open)
	if err != nil {
		return err
	}
	c.loadHosts(steps)
	for _, step := range steps {
		c.follow(r, step)
		h := c.Hosts.Find(step.Host)
		if step.State != wire.HostStepApplied && h != nil && h.Status.Rollout == r.ID {
			if err := c.takeBack(h, r); err != nil {
				return err
			}
		}
		if step.State == wire.HostStepWaiting || step.State == wire.HostStepApplying {
			step.State = wire.HostStepLeft
			step.Message = "the rollout ended before it confirmed"
			c.Tx.Put(step)
		}
	}
	return nil
}

// unfinished returns a rollout that can still be steered.
func (c *Control) unfinished(id string) (*Rollout, error) {
	r, err := get(c.Tx, id)
	if err != nil {
		return nil, err
	}
	if r.ended() {
		return nil, fault.New(fault.Conflict, "rollout %s is %s already", id, r.State)
	}
	return r, nil
}

func (c *Control) setState(r *Rollout, to wire.RolloutState, action string) {
	r.State = to
	c.Tx.Put(r)
	c.noteRollout(r, action, "")
}

// takeBack needs no approval, as it changes nothing on the host.
func (c *Control) takeBack(h *state.Host, r *Rollout) error {
	running, err := store.Find[state.Revision](c.Tx, func(db *gorm.DB) *gorm.DB {
		return state.WithPrefix(db, h.ID+" ").Where("hash = ?", h.Status.Agent.Applied).Order("id DESC").Limit(1)
	})
	if len(running) == 0 || h.Drifted() {
		// It runs a file of its own, and replacing that takes a new review.
		h.Status.Rollout = ""
		h.Status.Agent.Replaceable = ""
	} else {
		h.Status.Rollback = &running[0].File
		h.Status.RollbackTo = running[0].Number
		c.Files.RollBack(h,
			state.Revision{Cause: fmt.Sprintf("the end of rollout %s, back to revision %d", r.ID, running[0].Number)})
	}
	c.Files.Save(h)
	return err
}
