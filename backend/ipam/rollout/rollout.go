// Package rollout paces the agents of hosts whose files were approved together: first a canary, and then batches.
// A rollout decides when each agent applies its file, and never what that file is.
package rollout

import (
	"cmp"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Rollout is a rollout's row.
type Rollout struct {
	store.Row
	State wire.RolloutState
	// Message says why the rollout stopped.
	Message string

	Canary, BatchSize, TimeoutSeconds int
	// Batch is the number of the latest batch, whose hosts must have confirmed by the Deadline.
	Batch    int
	Deadline time.Time

	StartedBy string
	StartedAt time.Time
	Changes   []wire.RolloutChange `gorm:"serializer:json"`
}

// Step is one host of a rollout. Its id is the rollout's, and then its place in the order.
type Step struct {
	store.Row
	Host     string
	Revision int
	Change   int
	Batch    int
	State    wire.RolloutStepState
	Message  string
}

const (
	largestBatch        = 500
	longestBatchSeconds = 7 * 24 * 60 * 60
)

// CheckPace refuses a pace that is out of range, or that contradicts itself.
func CheckPace(p wire.RolloutPace) error {
	negative := min(p.Canary, p.BatchSize, p.TimeoutSeconds) < 0
	if negative || max(p.Canary, p.BatchSize) > largestBatch || p.TimeoutSeconds > longestBatchSeconds {
		return fault.New(fault.InvalidArgument, "a canary and a batch take 1 to %d hosts, and a batch a week at most",
			largestBatch)
	}
	if p.AllAtOnce && p != (wire.RolloutPace{AllAtOnce: true}) {
		return fault.New(fault.InvalidArgument, "all at once there is no canary, batch or timeout; choose one or the other")
	}
	return nil
}

// AgreedPace fills in what an approver leaves open with what an earlier approver of the groups has set.
func AgreedPace(given wire.RolloutPace, groups []*wire.HostGroup) wire.RolloutPace {
	for _, g := range groups {
		switch {
		case g.Pace == nil || given.AllAtOnce:
		case given == wire.RolloutPace{} && len(groups) == 1:
			given = *g.Pace
		default: // one group's "all at once" is not for the others
			given.Canary = cmp.Or(given.Canary, g.Pace.Canary)
			given.BatchSize = cmp.Or(given.BatchSize, g.Pace.BatchSize)
			given.TimeoutSeconds = cmp.Or(given.TimeoutSeconds, g.Pace.TimeoutSeconds)
		}
	}
	return given
}

// TableName implements store.Model.
func (Rollout) TableName() string { return state.RolloutsTable }

// TableName implements store.Model.
func (Step) TableName() string { return state.StepsTable }

func (r *Rollout) ended() bool { return r.State == wire.RolloutDone || r.State == wire.RolloutCanceled }

func findSteps(r store.Reader, rollout string, narrow func(*gorm.DB) *gorm.DB) ([]*Step, error) {
	return store.Find[Step](r, func(db *gorm.DB) *gorm.DB { return narrow(state.WithPrefix(db, rollout+" ").Order("id")) })
}

func inStates(states ...wire.RolloutStepState) func(*gorm.DB) *gorm.DB {
	return func(db *gorm.DB) *gorm.DB { return db.Where("state IN ?", states) }
}

// HoldsBack reports whether a rollout keeps the host's agent from applying its file now.
func HoldsBack(r store.Reader, h *state.Host) (bool, error) {
	if h.Status.Rollout == "" {
		return false, nil
	}
	if !h.Status.Released {
		return true, nil
	}
	rollout, err := store.Get[Rollout](r, h.Status.Rollout)
	return rollout != nil && (rollout.State == wire.RolloutPaused || rollout.State == wire.RolloutStopped), err
}

// stays reports whether the host is still the rollout's to pace.
func (r *Rollout) stays(h *state.Host) bool {
	return h != nil && h.Status.Rollout == r.ID && !h.Drifted()
}

func (r *Rollout) restartClock(now time.Time) {
	r.Deadline = now.Add(time.Duration(r.TimeoutSeconds) * time.Second)
}

// Trim removes one rollout that has ended and began before a time, and reports whether there may be more.
func Trim(tx *store.Tx, before time.Time) (more bool, err error) {
	old, err := store.Find[Rollout](tx, func(db *gorm.DB) *gorm.DB {
		return db.Where("started_at < ? AND state IN ?", before,
			[]wire.RolloutState{wire.RolloutDone, wire.RolloutCanceled}).Limit(1)
	})
	if len(old) == 0 {
		return false, err
	}
	steps, err := findSteps(tx, old[0].ID, func(db *gorm.DB) *gorm.DB { return db.Limit(2000) })
	for _, step := range steps {
		tx.Delete(step)
	}
	if len(steps) == 0 {
		tx.Delete(old[0])
	}
	return true, err
}
