package ipam

import (
	"context"
	"errors"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/wire"
)

// decider approves or rejects the hosts of some groups.
type decider func(*transaction, []*wire.HostGroup) ([]*wire.HostDecision, error)

// approveInParts keeps the rollout paused until it has all its hosts.
func (s *Reviews) approveInParts(
	ctx context.Context, parts []review.Part, consent approval.Consent, pace wire.RolloutPace,
) (*wire.FleetDecision, error) {
	id := rollout.NewID()
	approve := func(t *transaction, groups []*wire.HostGroup) ([]*wire.HostDecision, error) {
		decisions, err := t.approver.ApproveGroups(groups, consent, pace)
		if err != nil {
			return nil, err
		}
		return decisions, t.rollouts.Fill(id, groups, pace)
	}
	decisions, err := s.decideInParts(ctx, parts, approve)
	if err != nil {
		return nil, err
	}
	decided := &wire.FleetDecision{Items: decisions}
	err = s.transactions.update(context.WithoutCancel(ctx), func(t *transaction) (err error) {
		decided.Rollout, err = t.rollouts.StartFilled(id)
		return err
	})
	if err != nil {
		return nil, brokenOff(len(decisions), err)
	}
	return decided, nil
}

// decideInParts stores many small entries, since a failover would have to wait behind one large one.
// It tries them all first, so a refusal still changes nothing.
func (s *Reviews) decideInParts(
	ctx context.Context, parts []review.Part, decide decider,
) ([]*wire.HostDecision, error) {
	for _, part := range parts {
		if err := s.tryPart(ctx, part, decide); err != nil {
			return nil, err
		}
	}
	ctx = context.WithoutCancel(ctx) // a caller that hangs up must not leave half of it
	all := []*wire.HostDecision{}
	for _, part := range parts {
		decisions, err := s.storePart(ctx, part, decide)
		if err != nil {
			return nil, brokenOff(len(all), err)
		}
		all = append(all, decisions...)
	}
	return all, nil
}

func (s *Reviews) tryPart(ctx context.Context, part review.Part, decide decider) error {
	if err := admission.GiveWayBriefly(ctx); err != nil {
		return err
	}
	return s.transactions.dryRun(ctx, func(t *transaction) error {
		groups, whole := part.Unchanged(t.hosts)
		if !whole {
			return fault.New(fault.Conflict,
				"a candidate has just changed, and nothing was stored; look again with `holdfast host review`")
		}
		_, err := decide(t, groups)
		return err
	})
}

// storePart passes over a host whose change is no longer the one that was reviewed.
func (s *Reviews) storePart(
	ctx context.Context, part review.Part, decide decider,
) (decisions []*wire.HostDecision, err error) {
	if err := admission.GiveWayBriefly(ctx); err != nil {
		return nil, err
	}
	err = s.transactions.update(ctx, func(t *transaction) (err error) {
		groups, _ := part.Unchanged(t.hosts)
		decisions, err = decide(t, groups)
		return err
	})
	return decisions, err
}

func brokenOff(stored int, cause error) error {
	if stored == 0 {
		return cause
	}
	return errors.Join(fault.New(fault.OutcomeUnknown, "your decision was stored for %d hosts, and then: %s; "+
		"`holdfast host review` shows those that still wait, and `holdfast get rollouts` any rollout to resume",
		stored, fault.Public(cause).Message), cause)
}
