package ipam

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// PauseRollout lets no further agent start. One that has begun finishes, or goes back.
func (s *Service) PauseRollout(ctx context.Context, id string) (*Rollout, error) {
	return s.steer(ctx, id, "pause", func(_ *draft, r *Rollout) error {
		if r.State == RolloutRunning {
			r.State = RolloutPaused
		}
		return nil
	})
}

// ResumeRollout goes on after a pause, or past the hosts that stopped it.
func (s *Service) ResumeRollout(ctx context.Context, id string) (*Rollout, error) {
	return s.steer(ctx, id, "resume", func(d *draft, r *Rollout) error {
		// Failures are taken in first, or the one that is being passed over would stop it again.
		underWay, err := findSteps(d.tx, r.ID, inStates(StepApplying))
		d.hosts(each(underWay, func(step *Step) string { return step.Host }))
		for i := 0; i < len(underWay) && r.State == RolloutStopped; i++ {
			d.follow(r, underWay[i])
		}
		r.State, r.Message = RolloutRunning, ""
		r.restartClock(d.tx.Now)
		return err
	})
}

// CancelRollout ends a rollout. Each host that is not running its new file gets back, as its effective one, the file that it does run.
func (s *Service) CancelRollout(ctx context.Context, id string) (*Rollout, error) {
	return s.steer(ctx, id, "cancel", func(d *draft, r *Rollout) error {
		r.State = RolloutCanceled
		steps, err := findSteps(d.tx, r.ID, inStates(StepWaiting, StepApplying, StepReverted, StepSilent))
		d.hosts(each(steps, func(step *Step) string { return step.Host }))
		for i := 0; i < len(steps) && err == nil; i++ {
			step, h := steps[i], d.loaded[steps[i].Host]
			if d.follow(r, step); step.State != StepApplied && h != nil && h.state.Rollout == r.ID {
				err = d.takeBack(h, r)
			}
			if step.State == StepWaiting || step.State == StepApplying {
				step.State, step.Message = StepLeft, "the rollout ended before it confirmed"
				d.tx.Put(step)
			}
		}
		return err
	})
}

// takeBack needs no approval, as it changes nothing on the host.
func (d *draft) takeBack(h *host, r *Rollout) error {
	running, err := store.Find[revisionRow](d.tx, func(db *gorm.DB) *gorm.DB {
		return withPrefix(db, h.ID+" ").Where("hash = ?", h.state.Agent.Applied).Order("id DESC").Limit(1)
	})
	if len(running) == 0 || h.foreign() {
		// It runs a file of its own, and replacing that takes a new review.
		h.state.Rollout, h.state.Agent.Replaceable = "", ""
	} else {
		h.state.Rollback, h.state.RollbackTo = &running[0].File, running[0].Number
		d.rollBack(h, revisionRow{Cause: fmt.Sprintf("the end of rollout %s, back to revision %d", r.ID, running[0].Number)})
	}
	d.saveState(h)
	return err
}

func (s *Service) steer(ctx context.Context, id, verb string, change func(*draft, *Rollout) error) (*Rollout, error) {
	if err := identity.Require(ctx, identity.Operator, verb+" a rollout"); err != nil {
		return nil, err
	}
	err := s.update(ctx, func(d *draft) error {
		r, err := store.Get[Rollout](d.tx, id)
		if r == nil {
			return cmp.Or(err, noRollout(id))
		} else if r.ended() {
			return fault.New(fault.Conflict, "rollout %s is %s already", id, r.State)
		}
		before := r.State
		if err := change(d, r); err != nil || r.State == before {
			return err
		}
		d.tx.Put(r)
		d.noteRollout(r, verb, "")
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.Rollout(ctx, id)
}

func noRollout(id string) error { return catalog.NotFound(catalog.Ref{Kind: "Rollout", Name: id}) }

// rolloutsListed is how many of the newest a list holds.
const rolloutsListed = 100

func readRollouts(r store.Reader, id string) ([]*Rollout, error) {
	all, err := store.Find[Rollout](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("? IN ('', id)", id).Order("started_at DESC").Limit(rolloutsListed)
	})
	for i := 0; i < len(all) && err == nil; i++ {
		var counts []struct {
			State StepState
			Count int
		}
		err = withPrefix(r.DB().Table(StepsTable), all[i].ID+" ").Select("state, count(*) AS count").Group("state").Scan(&counts).Error
		all[i].Hosts = map[StepState]int{}
		for _, count := range counts {
			all[i].Hosts[count.State] = count.Count
		}
	}
	return all, err
}

// Rollouts returns the newest rollouts, newest first.
func (s *Service) Rollouts(ctx context.Context) ([]*Rollout, error) {
	return view(ctx, s, func(r store.Reader) ([]*Rollout, error) { return readRollouts(r, "") })
}

// Rollout returns one rollout.
func (s *Service) Rollout(ctx context.Context, id string) (*Rollout, error) {
	found, err := view(ctx, s, func(r store.Reader) ([]*Rollout, error) { return readRollouts(r, id) })
	if len(found) == 0 || id == "" {
		return nil, cmp.Or(err, noRollout(id))
	}
	return found[0], err
}

// Steps returns up to limit of a rollout's hosts, in their order, after the step with an ID. A negative limit is none.
func (s *Service) Steps(ctx context.Context, id, after string, limit int) ([]*Step, error) {
	return view(ctx, s, func(r store.Reader) ([]*Step, error) {
		if rollout, err := store.Get[Rollout](r, id); rollout == nil {
			return nil, cmp.Or(err, noRollout(id))
		}
		return findSteps(r, id, func(db *gorm.DB) *gorm.DB { return db.Where("id > ?", after).Limit(limit) })
	})
}

// Count returns how many of its hosts are in a state.
func (r *Rollout) Count(state StepState) int { return r.Hosts[state] }

// Total returns how many hosts it began with.
func (r *Rollout) Total() (total int) {
	for _, change := range r.Changes {
		total += change.Hosts
	}
	return total
}

func (s *Service) rolloutKind() catalog.Kind {
	return catalog.Kind{
		Names: catalog.Names{Name: "Rollout", Plural: "rollouts"}, Columns: []string{"STATE", "APPLIED", "BATCH", "STARTED", "BY", "MESSAGE"},
		List: func(ctx context.Context, _, id string) ([]catalog.Item, error) {
			all, err := view(ctx, s, func(r store.Reader) ([]*Rollout, error) { return readRollouts(r, id) })
			return catalog.Items(all, id, func(r *Rollout) catalog.Item {
				return catalog.Item{Name: r.ID, Object: r, Cells: []string{
					string(r.State), fmt.Sprintf("%d/%d", r.Count(StepApplied), r.Total()), fmt.Sprint(r.Batch), r.StartedAt.UTC().Format(time.RFC3339), r.StartedBy, r.Message,
				}}
			}), err
		},
	}
}

// TrimRollouts removes one rollout that has ended and began before a time, and reports whether there may be more.
func TrimRollouts(tx *store.Tx, before time.Time) (more bool, err error) {
	old, err := store.Find[Rollout](tx, func(db *gorm.DB) *gorm.DB {
		return db.Where("started_at < ? AND state IN ?", before, []RolloutState{RolloutDone, RolloutCanceled}).Limit(1)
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
