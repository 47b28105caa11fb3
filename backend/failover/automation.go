package failover

import (
	"context"
	"errors"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
)

const longestPause = 30 * 24 * time.Hour

// Pause suspends a plan's automatic triggers, and its fencing for drift, for a time.
func (s *Service) Pause(ctx context.Context, id string, length time.Duration, reason string) (*PlanView, error) {
	detail := strings.TrimSpace("For " + length.String() + ". " + reason)
	return s.steer(ctx, id, audit.Event{Action: "pause", Detail: detail}, func(status engine.Status, now time.Time) (engine.Status, error) {
		if length <= 0 || length > longestPause || len(reason) > 2000 {
			return status, fault.New(fault.InvalidArgument, "a pause lasts up to 30 days, and its reason takes up to 2,000 bytes")
		}
		status.Pause = &engine.Pause{Left: length, Until: now.Add(length), By: identity.From(ctx).Name, Reason: reason}
		return status, nil
	})
}

// Resume ends a pause, if there is one.
func (s *Service) Resume(ctx context.Context, id string) (*PlanView, error) {
	return s.steer(ctx, id, audit.Event{Action: "resume"}, func(status engine.Status, _ time.Time) (engine.Status, error) {
		status.Pause = nil
		return status, nil
	})
}

// Rearm closes the breaker, and forgets the automatic failovers that count towards it.
func (s *Service) Rearm(ctx context.Context, id string) (*PlanView, error) {
	return s.steer(ctx, id, audit.Event{Action: "rearm"}, func(status engine.Status, _ time.Time) (engine.Status, error) { return engine.Rearm(status) })
}

func (s *Service) steer(ctx context.Context, id string, event audit.Event, change func(engine.Status, time.Time) (engine.Status, error)) (*PlanView, error) {
	if err := identity.Require(ctx, identity.Operator, "operate plans"); err != nil {
		return nil, err
	}
	event.Object, event.Topic = planRef(id).String(), audit.Alerts
	err := s.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		_, row, err := readPlan(tx, id)
		if err != nil {
			return err
		}
		next, err := change(row.Status, tx.Now)
		if _, public := errors.AsType[*fault.Error](err); err != nil && !public {
			return fault.New(fault.Refused, "plan %s: %v", id, err)
		} else if err == nil && !manifest.Equal(&next, &row.Status) {
			row.Status = next
			tx.Put(row)
			audit.Write(ctx, tx, event)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.Plan(ctx, id)
}
