package ipam

import (
	"cmp"
	"context"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// Rollouts shows and steers rollouts.
type Rollouts struct {
	store        *store.Store
	transactions *transactions
}

// List returns the newest rollouts, newest first.
func (s *Rollouts) List(ctx context.Context) ([]*wire.Rollout, error) {
	return view.Read(ctx, s.store, func(r store.Reader) ([]*wire.Rollout, error) { return rollout.List(r, "") })
}

// Get returns one rollout.
func (s *Rollouts) Get(ctx context.Context, id string) (*wire.Rollout, error) {
	return view.Read(ctx, s.store, func(r store.Reader) (*wire.Rollout, error) { return rollout.Read(r, id) })
}

// Steps returns up to limit of a rollout's hosts in their order, after the step with an ID. A negative limit is none.
func (s *Rollouts) Steps(ctx context.Context, id, after string, limit int) ([]*wire.RolloutStep, error) {
	return view.Read(ctx, s.store, func(r store.Reader) ([]*wire.RolloutStep, error) {
		return rollout.Steps(r, id, after, limit)
	})
}

// Pause lets no further agent start.
func (s *Rollouts) Pause(ctx context.Context, id string) (*wire.Rollout, error) {
	return s.steer(ctx, id, "pause", (*rollout.Control).Pause)
}

// Resume goes on after a pause, or past the hosts that stopped the rollout.
func (s *Rollouts) Resume(ctx context.Context, id string) (*wire.Rollout, error) {
	return s.steer(ctx, id, "resume", (*rollout.Control).Resume)
}

// Cancel ends a rollout, and leaves each host with the file that it runs.
func (s *Rollouts) Cancel(ctx context.Context, id string) (*wire.Rollout, error) {
	return s.steer(ctx, id, "cancel", (*rollout.Control).Cancel)
}

func (s *Rollouts) steer(
	ctx context.Context, id, verb string, change func(*rollout.Control, string) error,
) (*wire.Rollout, error) {
	if err := identity.RequireOn(ctx, verb+" a rollout"); err != nil {
		return nil, err
	}
	err := s.transactions.update(ctx, func(t *transaction) error {
		if err := maySteer(ctx, t.tx.Peek(), id, verb); err != nil {
			return err
		}
		return change(t.rollouts, id)
	})
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, id)
}

// maySteer refuses a team's member unless all of a rollout's hosts are that team's.
func maySteer(ctx context.Context, r store.Reader, id, verb string) error {
	if !identity.From(ctx).IsTeam() {
		return nil
	}
	steps, err := rollout.Steps(r, id, "", -1)
	targets := lists.Map(steps, func(step *wire.RolloutStep) identity.Target { return spec.TargetOf(step.Host) })
	if len(targets) == 0 {
		targets = append(targets, identity.Everything)
	}
	return cmp.Or(err, identity.RequireOn(ctx, verb+" rollout "+id, targets...))
}
