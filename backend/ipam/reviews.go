package ipam

import (
	"cmp"
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// Reviews shows the changes that wait, and takes people's approvals of them.
type Reviews struct {
	store        *store.Store
	transactions *transactions
}

// Waiting returns the changes that wait among the selected hosts of a namespace, or of all when that is "".
func (s *Reviews) Waiting(ctx context.Context, namespace, selector string) (*wire.HostReview, error) {
	return view.ReadBulk(ctx, s.store, func(r store.Reader) (*wire.HostReview, error) {
		return review.Read(r, namespace, selector)
	})
}

// Approve gives the caller's approval to a host's candidate, if that has the hash.
func (s *Reviews) Approve(
	ctx context.Context, namespace, name, hash string, consent approval.Consent,
) (decision *wire.HostDecision, err error) {
	refusal := identity.RequireOn(ctx, "approve a host's network", spec.TargetOf(spec.ID(namespace, name)))
	if err := cmp.Or(refusal, checkHash(hash)); err != nil {
		return nil, err
	}
	err = s.transactions.update(ctx, func(t *transaction) (err error) {
		decision, err = t.approver.ApproveHost(spec.ID(namespace, name), hash, consent)
		return err
	})
	return decision, err
}

// ApproveAll gives the caller's approval to every host of a review or of a group, or to none.
// If it is the last approval that they need, their agents apply the files at the pace given,
// or else at the one that an earlier approver gave.
func (s *Reviews) ApproveAll(
	ctx context.Context, selection wire.HostSelection, consent approval.Consent, pace wire.RolloutPace,
) (decided *wire.FleetDecision, err error) {
	if err := identity.RequireOn(ctx, "approve hosts' networks", targetsOf(selection)...); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkHash(selection.Hash), rollout.CheckPace(pace)); err != nil {
		return nil, err
	}
	var groups []*wire.HostGroup
	var parts []review.Part
	err = s.transactions.update(ctx, func(t *transaction) (err error) {
		groups, parts, err = review.Reviewed(t.tx.Peek(), selection)
		if err != nil || len(parts) > 1 {
			return err
		}
		pace := rollout.AgreedPace(pace, groups)
		decisions, err := t.approver.ApproveGroups(groups, consent, pace)
		if err != nil {
			return err
		}
		started := t.rollouts.Start(groups, pace)
		decided = &wire.FleetDecision{Items: decisions, Rollout: started}
		return nil
	})
	if err == nil && len(parts) > 1 {
		return s.approveInParts(ctx, parts, consent, rollout.AgreedPace(pace, groups))
	}
	return decided, err
}

// RejectAll rejects the candidate of every host of a review or of a group, or of none.
func (s *Reviews) RejectAll(ctx context.Context, rejection wire.FleetRejection) (*wire.FleetDecision, error) {
	allowed := identity.RequireOn(ctx, "reject changes to hosts' networks", targetsOf(rejection.HostSelection)...)
	if err := cmp.Or(allowed, checkHash(rejection.Hash)); err != nil {
		return nil, err
	}
	var decided wire.FleetDecision
	reject := func(t *transaction, groups []*wire.HostGroup) ([]*wire.HostDecision, error) {
		return t.approver.RejectGroups(groups, rejection.Comment)
	}
	var parts []review.Part
	err := s.transactions.update(ctx, func(t *transaction) (err error) {
		_, parts, err = review.Reviewed(t.tx.Peek(), rejection.HostSelection)
		if err == nil && len(parts) == 1 {
			decided.Items, err = reject(t, parts[0].Groups)
		}
		return err
	})
	if err == nil && len(parts) > 1 {
		decided.Items, err = s.decideInParts(ctx, parts, reject)
	}
	return &decided, err
}

// targetsOf gives none for a selection from all namespaces. The decision on each host is checked as well.
func targetsOf(selection wire.HostSelection) []identity.Target {
	if selection.Namespace == "" {
		return nil
	}
	return []identity.Target{identity.Namespace(selection.Namespace)}
}

// RollBack asks for an earlier file to be effective again, and gives the caller's approval to that.
// Revision 0 is the one before the effective file.
func (s *Reviews) RollBack(
	ctx context.Context, namespace, name string, wanted wire.HostRollback,
) (decision *wire.HostDecision, err error) {
	if err := identity.RequireOn(ctx, "roll a host's network back", spec.TargetOf(spec.ID(namespace, name))); err != nil {
		return nil, err
	}
	id := spec.ID(namespace, name)
	if wanted.DryRun {
		err = s.transactions.dryRun(ctx, func(t *transaction) (err error) {
			decision, err = t.approver.PreviewRollback(id, wanted.Revision)
			return err
		})
		return decision, err
	}
	err = s.transactions.update(ctx, func(t *transaction) (err error) {
		decision, err = t.approver.RollBack(id, wanted)
		return err
	})
	return decision, err
}

// takeEffect is what the approval service calls with a request's last approval.
func (s *Reviews) takeEffect(ctx context.Context, tx *store.Tx, request *approval.Request) error {
	return s.transactions.join(ctx, tx, func(t *transaction) error { return t.approver.TakeEffect(request) })
}

func checkHash(given string) error {
	if len(given) < wire.ShortHashLength {
		return fault.New(fault.InvalidArgument, "give the hash of what you reviewed, or at least its first %d characters",
			wire.ShortHashLength)
	}
	return nil
}
