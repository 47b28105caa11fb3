package rollout

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// NewID returns an id for a rollout.
func NewID() string { return strings.ToLower(rand.Text()[:8]) }

// Start holds back the agents of the groups' hosts whose files have just become effective. One such host needs no
// rollout.
func (c *Control) Start(groups []*wire.HostGroup, pace wire.RolloutPace) *wire.Rollout {
	r := c.newRollout(NewID(), pace)
	steps := c.addSteps(r, groups)
	if len(steps) < 2 || pace.AllAtOnce {
		return nil
	}
	c.holdBack(r, steps)
	c.noteStart(r)
	return show(r, map[wire.RolloutStepState]int{wire.HostStepWaiting: len(steps)})
}

// Fill is Start for one part of a large approval. The rollout is paused until StartFilled.
func (c *Control) Fill(id string, groups []*wire.HostGroup, pace wire.RolloutPace) error {
	r, err := store.Get[Rollout](c.Tx, id)
	if err != nil || pace.AllAtOnce {
		return err
	}
	if r == nil {
		r = c.newRollout(id, pace)
		r.State = wire.RolloutPaused
		r.Message = "its hosts are still being approved"
	}
	if r.ended() {
		return fault.New(fault.Conflict, "rollout %s is %s already", id, r.State)
	}
	if steps := c.addSteps(r, groups); len(steps) > 0 {
		c.holdBack(r, steps)
	}
	return nil
}

// StartFilled lets a rollout run. It returns nil if Fill had no need to make one.
func (c *Control) StartFilled(id string) (*wire.Rollout, error) {
	r, err := store.Get[Rollout](c.Tx, id)
	if r == nil {
		return nil, err
	}
	if r.State == wire.RolloutPaused {
		r.State = wire.RolloutRunning
		r.Message = ""
		c.Tx.Put(r)
		c.noteStart(r)
	}
	return show(r, map[wire.RolloutStepState]int{wire.HostStepWaiting: r.hosts()}), nil
}

func (c *Control) newRollout(id string, pace wire.RolloutPace) *Rollout {
	return &Rollout{
		Row: store.Row{ID: id}, State: wire.RolloutRunning,
		StartedBy: identity.From(c.Ctx).Name, StartedAt: c.Tx.Now,
		Canary: cmp.Or(pace.Canary, 1), BatchSize: cmp.Or(pace.BatchSize, 10),
		TimeoutSeconds: cmp.Or(pace.TimeoutSeconds, 600),
	}
}

func (r *Rollout) hosts() (count int) {
	for _, change := range r.Changes {
		count += change.Hosts
	}
	return count
}

// addSteps returns a step for each host of the groups that is due, and counts it among the rollout's changes.
func (c *Control) addSteps(r *Rollout, groups []*wire.HostGroup) (steps []*Step) {
	first := r.hosts()
	for _, g := range groups {
		due := lists.Filter(c.Hosts.Load(g.Hosts), func(h *state.Host) bool {
			return h.Status.Phase == wire.HostApplying && h.Status.Request == ""
		})
		if len(due) == 0 {
			continue
		}
		last := len(r.Changes) - 1
		continues := len(steps) == 0 && last >= 0 && r.Changes[last].Diff == g.Diff &&
			slices.Equal(r.Changes[last].Risks, g.Risks)
		if !continues {
			r.Changes = append(r.Changes, wire.RolloutChange{Diff: g.Diff, Risks: g.Risks})
			last++
		}
		r.Changes[last].Hosts += len(due)
		for _, h := range due {
			steps = append(steps, &Step{
				Row:      store.Row{ID: fmt.Sprintf("%s %09d", r.ID, first+len(steps))},
				Host:     h.ID,
				Revision: h.Status.Revision,
				Change:   last,
				State:    wire.HostStepWaiting,
			})
		}
	}
	return steps
}

func (c *Control) holdBack(r *Rollout, steps []*Step) {
	for _, step := range steps {
		h := c.Hosts.Find(step.Host)
		h.Status.Rollout = r.ID
		h.Status.Released = false
		c.Files.Save(h)
		c.Tx.Insert(step)
	}
	c.Tx.Insert(r)
}

func (c *Control) noteStart(r *Rollout) {
	c.noteRollout(r, "start",
		fmt.Sprintf("%s: a canary of %d, then batches of %d.", lists.Count(r.hosts(), "host"), r.Canary, r.BatchSize))
}
