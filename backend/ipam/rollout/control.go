package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"holdfast/backend/base/identity"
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

// Start holds back the agents of the groups' hosts whose files have just become effective. One such host needs no
// rollout.
func (c *Control) Start(groups []*wire.HostGroup, pace wire.RolloutPace) *wire.Rollout {
	r := &Rollout{
		Row: store.Row{ID: strings.ToLower(rand.Text()[:8])}, State: wire.RolloutRunning,
		StartedBy: identity.From(c.Ctx).Name, StartedAt: c.Tx.Now,
		Canary: cmp.Or(pace.Canary, 1), BatchSize: cmp.Or(pace.BatchSize, 10),
		TimeoutSeconds: cmp.Or(pace.TimeoutSeconds, 600),
	}
	var steps []*Step
	for _, g := range groups {
		due := lists.Filter(c.Hosts.Load(g.Hosts), func(h *state.Host) bool {
			return h.Status.Phase == wire.HostApplying && h.Status.Request == ""
		})
		for _, h := range due {
			id := fmt.Sprintf("%s %09d", r.ID, len(steps))
			steps = append(steps,
				&Step{
					Row:      store.Row{ID: id},
					Host:     h.ID,
					Revision: h.Status.Revision,
					Change:   len(r.Changes),
					State:    wire.HostStepWaiting,
				})
		}
		if len(due) > 0 {
			r.Changes = append(r.Changes, wire.RolloutChange{Hosts: len(due), Diff: g.Diff, Risks: g.Risks})
		}
	}
	if len(steps) < 2 || pace.AllAtOnce {
		return nil
	}
	for _, step := range steps {
		h := c.Hosts.Find(step.Host)
		h.Status.Rollout = r.ID
		h.Status.Released = false
		c.Files.Save(h)
		c.Tx.Insert(step)
	}
	c.Tx.Insert(r)
	c.noteRollout(r, "start",
		fmt.Sprintf("%s: a canary of %d, then batches of %d.", lists.Count(len(steps), "host"), r.Canary, r.BatchSize))
	return show(r, map[wire.RolloutStepState]int{wire.HostStepWaiting: len(steps)})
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
