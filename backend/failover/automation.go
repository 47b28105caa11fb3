package failover

import (
	"context"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
)

// Automation turns a plan's automatic failover off and on.
type Automation struct {
	store       *store.Store
	plans       *Plans
	maintenance *Maintenance
}

const (
	longestPause  = 30 * 24 * time.Hour
	longestReason = 2000
)

// Pause suspends a plan's automatic triggers, its fencing for drift and its self-fencing, for a time.
// It returns once the owner's dead-men are disarmed, so that the owner's node can be stopped.
func (a *Automation) Pause(ctx context.Context, id string, length time.Duration, reason string) (*Plan, error) {
	event := state.Alert(id, "pause", strings.TrimSpace("For "+length.String()+". "+reason))
	_, err := a.update(ctx, id, event, func(status engine.Status, now time.Time) (engine.Status, error) {
		if length <= 0 || length > longestPause || len(reason) > longestReason {
			return status, fault.New(fault.InvalidArgument,
				"a pause lasts up to 30 days, and its reason takes up to 2,000 bytes")
		}
		return status.Paused(now, length, identity.From(ctx).Name, reason), nil
	})
	if err != nil {
		return nil, err
	}
	if err := a.maintenance.awaitPause(ctx, id); err != nil {
		return nil, err
	}
	return a.plans.Get(ctx, id)
}

// Resume ends a pause, if there is one.
func (a *Automation) Resume(ctx context.Context, id string) (*Plan, error) {
	event := state.Notice(id, "resume", "")
	return a.update(ctx, id, event, func(status engine.Status, _ time.Time) (engine.Status, error) {
		return status.Resumed(), nil
	})
}

// Rearm closes the breaker, and forgets the automatic failovers that count towards it.
func (a *Automation) Rearm(ctx context.Context, id string) (*Plan, error) {
	event := state.Notice(id, "rearm", "")
	return a.update(ctx, id, event, func(status engine.Status, _ time.Time) (engine.Status, error) {
		next, err := engine.Rearm(status)
		if err != nil {
			return status, refusal(id, err)
		}
		return next, nil
	})
}

// update changes a plan's status for an operator. It writes the event if the status differs afterwards.
func (a *Automation) update(
	ctx context.Context, id string, event audit.Event, change func(engine.Status, time.Time) (engine.Status, error),
) (*Plan, error) {
	if err := identity.RequireOn(ctx, "operate plans", identity.Plan(id)); err != nil {
		return nil, err
	}
	err := a.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		_, row, err := state.ReadPlan(tx, id)
		if err != nil {
			return err
		}
		next, err := change(row.Status, tx.Now)
		if err != nil {
			return err
		}
		if manifest.Equal(&next, &row.Status) {
			return nil
		}
		row.Status = next
		tx.Put(row)
		audit.Write(ctx, tx, event)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a.plans.Get(ctx, id)
}
