package rollout

import (
	"context"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Control starts, advances and steers rollouts, within one transaction.
type Control struct {
	Ctx   context.Context
	Tx    *store.Tx
	Hosts *state.Hosts
	Files *review.Files
}

// loadHosts reads the hosts of many steps with one query.
func (c *Control) loadHosts(steps []*Step) {
	c.Hosts.Load(lists.Map(steps, func(step *Step) string { return step.Host }))
}

// StopForRevert stops the rollout of a host whose agent went back from its file, if the host is in one.
func (c *Control) StopForRevert(h *state.Host) {
	r, err := store.Get[Rollout](c.Tx, h.Status.Rollout)
	c.Tx.Fail(err)
	c.stop(r, revertedBy(h))
}

func (c *Control) noteRollout(r *Rollout, action, detail string) {
	event := audit.Event{Action: action, Object: kindName + " " + r.ID, Detail: detail}
	if r.State == wire.RolloutStopped {
		event.Topic = audit.Alerts
	}
	audit.Write(c.Ctx, c.Tx, event)
}

// stop halts a rollout because a host has failed, unless it is halted already.
func (c *Control) stop(r *Rollout, cause string) {
	if r != nil && r.State == wire.RolloutRunning {
		r.State = wire.RolloutStopped
		r.Message = cause
		c.Tx.Put(r)
		c.noteRollout(r, "stop", cause)
	}
}
