package ipam

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// RolloutState is where a rollout stands.
type RolloutState string

// The states. A rollout is stopped by a host, and paused by a person.
const (
	RolloutRunning  RolloutState = "running"
	RolloutPaused   RolloutState = "paused"
	RolloutStopped  RolloutState = "stopped"
	RolloutDone     RolloutState = "done"
	RolloutCanceled RolloutState = "canceled"
)

// Pace is how fast approved files go to hosts' agents.
type Pace struct {
	Canary    int `json:"canary,omitempty" minimum:"0" doc:"How many hosts of each group must confirm before the rest start. By default 1."`
	BatchSize int `json:"batchSize,omitempty" minimum:"0" doc:"How many go at a time after that. By default 10."`
	// TimeoutSeconds is how long a batch may take.
	TimeoutSeconds int  `json:"timeoutSeconds,omitempty" minimum:"0" doc:"How long a batch may take. By default 600."`
	AllAtOnce      bool `json:"allAtOnce,omitempty" gorm:"-" doc:"Start no rollout: every agent applies its file when it next asks."`
}

const largestBatch = 500

func (p Pace) check() error {
	switch {
	case min(p.Canary, p.BatchSize, p.TimeoutSeconds) < 0 || max(p.Canary, p.BatchSize) > largestBatch || p.TimeoutSeconds > 7*24*60*60:
		return fault.New(fault.InvalidArgument, "a canary and a batch take 1 to %d hosts, and a batch a week at most", largestBatch)
	case p.AllAtOnce && p != Pace{AllAtOnce: true}:
		return fault.New(fault.InvalidArgument, "all at once there is no canary, batch or timeout; choose one or the other")
	}
	return nil
}

// Rollout paces the agents of hosts whose files were approved together. It decides when each applies its file, and not what that is.
type Rollout struct {
	store.Row
	State RolloutState `json:"state"`
	// Message says why it stopped.
	Message string `json:"message,omitempty"`
	Pace
	// Batch numbers the latest batch, which must have confirmed by the Deadline.
	Batch     int       `json:"batch"`
	Deadline  time.Time `json:"-"`
	StartedBy string    `json:"startedBy"`
	StartedAt time.Time `json:"startedAt"`
	// Changes holds one diff for each group.
	Changes []Change `json:"changes" gorm:"serializer:json"`
	// Hosts counts its hosts by state.
	Hosts map[StepState]int `json:"hosts" gorm:"-"`
}

// TableName implements store.Model.
func (Rollout) TableName() string { return RolloutsTable }

// Change is what a rollout does to one group of hosts.
type Change struct {
	Hosts int      `json:"hosts"`
	Diff  string   `json:"diff"`
	Risks []string `json:"risks,omitempty"`
}

func (r *Rollout) object() string { return "Rollout " + r.ID }

func (r *Rollout) ended() bool { return r.State == RolloutDone || r.State == RolloutCanceled }

// StepState is how far one host of a rollout has come.
type StepState string

// The states. A host has left when it was deleted, or got another file, or its /etc/netplan was changed by hand.
const (
	StepWaiting  StepState = "waiting"
	StepApplying StepState = "applying"
	StepApplied  StepState = "applied"
	StepReverted StepState = "reverted"
	StepSilent   StepState = "silent"
	StepLeft     StepState = "left"
)

// Step is one host of a rollout. Its id is the rollout's, and then its place in the order.
type Step struct {
	store.Row `json:"-"`
	Host      string    `json:"host"`
	Revision  int       `json:"revision"`
	Change    int       `json:"change"`
	Batch     int       `json:"batch,omitempty"`
	State     StepState `json:"state"`
	Message   string    `json:"message,omitempty"`
}

// TableName implements store.Model.
func (Step) TableName() string { return StepsTable }

func findSteps(r store.Reader, rollout string, narrow func(*gorm.DB) *gorm.DB) ([]*Step, error) {
	return store.Find[Step](r, func(db *gorm.DB) *gorm.DB { return narrow(withPrefix(db, rollout+" ").Order("id")) })
}

func inStates(states ...StepState) func(*gorm.DB) *gorm.DB {
	return func(db *gorm.DB) *gorm.DB { return db.Where("state IN ?", states) }
}

// startRollout holds back the agents of the groups' hosts whose files have just become effective. One such host needs no rollout.
func (d *draft) startRollout(groups []*Group, pace Pace) *Rollout {
	r := &Rollout{
		Row: store.Row{ID: strings.ToLower(rand.Text()[:8])}, State: RolloutRunning, StartedBy: identity.From(d.ctx).Name, StartedAt: d.tx.Now,
		Pace: Pace{Canary: cmp.Or(pace.Canary, 1), BatchSize: cmp.Or(pace.BatchSize, 10), TimeoutSeconds: cmp.Or(pace.TimeoutSeconds, 600)},
	}
	var steps []*Step
	for _, g := range groups {
		due := keep(d.hosts(g.Hosts), func(h *host) bool { return h.state.Phase == Applying && h.state.Request == "" })
		for _, h := range due {
			id := fmt.Sprintf("%s %09d", r.ID, len(steps))
			steps = append(steps, &Step{Row: store.Row{ID: id}, Host: h.ID, Revision: h.state.Revision, Change: len(r.Changes), State: StepWaiting})
		}
		if len(due) > 0 {
			r.Changes = append(r.Changes, Change{len(due), g.Diff, g.Risks})
		}
	}
	if len(steps) < 2 || pace.AllAtOnce {
		return nil
	}
	for _, step := range steps {
		h := d.loaded[step.Host]
		h.state.Rollout, h.state.Released = r.ID, false
		d.saveState(h)
		d.tx.Insert(step)
	}
	d.tx.Insert(r)
	d.noteRollout(r, "start", fmt.Sprintf("%s: a canary of %d, then batches of %d.", hostCount(len(steps)), r.Canary, r.BatchSize))
	r.Hosts = map[StepState]int{StepWaiting: len(steps)}
	return r
}

func (d *draft) noteRollout(r *Rollout, action, detail string) {
	event := audit.Event{Action: action, Object: r.object(), Detail: detail}
	if r.State == RolloutStopped {
		event.Topic = audit.Alerts
	}
	audit.Write(d.ctx, d.tx, event)
}

// stop halts a rollout for a host's sake, unless it is halted already.
func (d *draft) stop(r *Rollout, cause string) {
	if r != nil && r.State == RolloutRunning {
		r.State, r.Message = RolloutStopped, cause
		d.tx.Put(r)
		d.noteRollout(r, "stop", cause)
	}
}

// heldBack reports whether a rollout keeps the host's agent from applying its file now.
func (h *host) heldBack(r store.Reader) (bool, error) {
	if h.state.Rollout == "" || !h.state.Released {
		return h.state.Rollout != "", nil
	}
	rollout, err := store.Get[Rollout](r, h.state.Rollout)
	return rollout != nil && (rollout.State == RolloutPaused || rollout.State == RolloutStopped), err
}
