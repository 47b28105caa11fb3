package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// ErrChanged is an effect's word that the step is no longer the one that was asked for. The request is then superseded.
var ErrChanged error = fault.New(fault.Conflict, "what this request would do has changed; it must be asked for again")

// Approve gives the caller's approval.
func (s *Service) Approve(ctx context.Context, id string, consent Consent) (*Request, error) {
	if err := identity.RequireOn(ctx, "approve a request"); err != nil {
		return nil, err
	}
	var request *Request
	effect, err := s.prepare(ctx, id)
	if err == nil {
		request, err = s.amend(ctx, id, "approve a request", func(tx *store.Tx, request *Request) error {
			return s.approve(ctx, tx, request, consent, effect)
		})
	}
	if !errors.Is(err, ErrChanged) {
		return request, err
	}
	supersede := func(tx *store.Tx, request *Request) error {
		request.supersede(tx, err.Error())
		return nil
	}
	_, closed := s.amend(ctx, id, "approve a request", supersede)
	if closed != nil {
		return nil, closed
	}
	return nil, fault.New(fault.Conflict, "request %s is superseded: %v", id, err)
}

// prepare returns the effect of a request that the caller may approve.
func (s *Service) prepare(ctx context.Context, id string) (Effect, error) {
	request, err := s.get(s.store.Reader(ctx), id)
	if err != nil {
		return nil, err
	}
	prepare := s.preparations[request.Kind]
	if prepare == nil {
		return s.effects[request.Kind], nil
	}
	if _, err := s.check(ctx, s.store.Reader(ctx), request); err != nil {
		return nil, err
	}
	// The step is taken with no more rights than the requester still has.
	request.Requester, err = s.requesterNow(s.store.Reader(ctx), request)
	if err != nil {
		return nil, err
	}
	return prepare(ctx, request)
}

// ApproveIn is Approve within a larger Update. The step has been taken if the request's State is then Approved.
func (s *Service) ApproveIn(ctx context.Context, tx *store.Tx, request *Request, consent Consent) error {
	return s.approve(ctx, tx, request, consent, s.effects[request.Kind])
}

func (s *Service) approve(ctx context.Context, tx *store.Tx, request *Request, consent Consent, effect Effect) error {
	rules, err := s.check(ctx, tx, request)
	if err != nil {
		return err
	}
	if err := checkText("comment", consent.Comment); err != nil {
		return err
	}
	if len(request.Risks) > 0 && !consent.AcceptRisk {
		return fault.New(fault.Refused,
			"this change is high risk: %s; accept the risk to approve it (--accept-risk)", strings.Join(request.Risks, "; "))
	}
	request.record(ctx, tx, Approved, "approve", consent.Comment)
	if len(request.Decisions) < request.Required {
		request.ExpiresAt = cmp.Or(request.ExpiresAt, new(tx.Now.Add(rules.Lifetime)))
		tx.Put(request)
		return nil
	}
	if effect == nil {
		return fmt.Errorf("request %s has the kind %q, which has no effect", request.ID, request.Kind)
	}
	request.close(tx, Approved)
	return effect(ctx, tx, request)
}

// Objections says of each request why the caller cannot approve it, or nil.
func (s *Service) Objections(ctx context.Context, requests []*Request) (map[*Request]error, error) {
	rules, err := s.config.Rules(s.store.Reader(ctx))
	all := map[*Request]error{}
	for _, request := range requests {
		all[request] = cmp.Or(s.MayDecide(ctx, request), request.checkPending(), s.objection(ctx, rules, request))
	}
	return all, err
}

// check refuses an approval that would not count. It also takes from the request the approvals that count no more.
func (s *Service) check(ctx context.Context, r store.Reader, request *Request) (Rules, error) {
	if err := cmp.Or(s.MayDecide(ctx, request), request.checkPending()); err != nil {
		return Rules{}, err
	}
	if _, err := s.requesterNow(r, request); err != nil {
		return Rules{}, err
	}
	if _, err := s.dropLapsed(r, request); err != nil {
		return Rules{}, err
	}
	rules, err := s.config.Rules(r)
	if err != nil {
		return Rules{}, err
	}
	return rules, s.objection(ctx, rules, request)
}

// objection counts a grant as a promotion, so that an admin cannot bind a second account to approve with.
func (s *Service) objection(ctx context.Context, rules Rules, request *Request) error {
	who := identity.From(ctx)
	who.Since = who.OperatorSince(s.targetsOf(request)...)
	return rules.objection(request, who)
}

// Reject closes a request without taking its step.
func (s *Service) Reject(ctx context.Context, id, comment string) (*Request, error) {
	return s.amend(ctx, id, "reject a request", func(tx *store.Tx, request *Request) error {
		return s.RejectIn(ctx, tx, request, comment)
	})
}

// RejectIn is Reject within a larger Update.
func (s *Service) RejectIn(ctx context.Context, tx *store.Tx, request *Request, comment string) error {
	if err := cmp.Or(s.MayDecide(ctx, request), request.checkPending()); err != nil {
		return err
	}
	request.record(ctx, tx, Rejected, "reject", comment)
	request.close(tx, Rejected)
	return checkText("comment", comment)
}

// Withdraw closes a request for the one who asked for it, or who has approved it.
func (s *Service) Withdraw(ctx context.Context, id, comment string) (*Request, error) {
	return s.amend(ctx, id, "withdraw a request", func(tx *store.Tx, request *Request) error {
		if !request.IsOwn(ctx) {
			return fault.New(fault.Forbidden, "request %s is not yours to withdraw; you can reject it", id)
		}
		request.record(ctx, tx, Withdrawn, "withdraw", comment)
		request.close(tx, Withdrawn)
		return checkText("comment", comment)
	})
}

// IsOwn reports whether the caller asked for the request, or has approved it.
func (r *Request) IsOwn(ctx context.Context) bool {
	account := identity.From(ctx).Account
	isTheirs := func(d Decision) bool { return d.Account == account }
	return account == r.Requester.Account || slices.ContainsFunc(r.Decisions, isTheirs)
}

const (
	longestText  = 2000
	mostComments = 200
)

// Comment adds a remark to a pending request.
func (s *Service) Comment(ctx context.Context, id, text string) (*Request, error) {
	return s.amend(ctx, id, "comment on a request", func(tx *store.Tx, request *Request) error {
		switch {
		case strings.TrimSpace(text) == "":
			return fault.New(fault.InvalidArgument, "the comment is empty")
		case len(request.Comments) == mostComments:
			return fault.New(fault.Refused, "request %s has %d comments, which is the most", id, mostComments)
		}
		request.Comments = append(request.Comments, wire.Comment{By: identity.From(ctx).Name, At: tx.Now, Text: text})
		tx.Put(request)
		audit.Write(ctx, tx, audit.Event{Action: "comment", Object: request.object(), Detail: text})
		return checkText("comment", text)
	})
}

func checkText(what, text string) error {
	if utf8.RuneCountInString(text) > longestText {
		return fault.New(fault.InvalidArgument, "a %s takes at most %d characters", what, longestText)
	}
	return nil
}

// amend changes a pending request for an operator of what it acts on.
func (s *Service) amend(
	ctx context.Context, id, action string, change func(*store.Tx, *Request) error,
) (request *Request, err error) {
	if err := identity.RequireOn(ctx, action); err != nil {
		return nil, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) (err error) {
		request, err = s.get(tx, id)
		if err != nil {
			return err
		}
		if err := cmp.Or(s.MayDecide(ctx, request), request.checkPending()); err != nil {
			return err
		}
		return change(tx, request)
	})
	return request, err
}

func (r *Request) checkPending() error {
	switch {
	case r.State == Expired || r.overdue(time.Now()):
		return fault.New(fault.Conflict, "request %s has expired; it must be asked for again", r.ID)
	case r.State == Pending:
		return nil
	case r.State == Superseded:
		return fault.New(fault.Conflict,
			"request %s is superseded: what it would do has changed; review the newest request for %s", r.ID, r.Subject)
	}
	return fault.New(fault.Conflict, "request %s is %s already", r.ID, r.State)
}

func (r *Request) record(ctx context.Context, tx *store.Tx, verdict State, action, comment string) {
	who := identity.From(ctx)
	r.Decisions = append(r.Decisions, Decision{
		By:      who.Name,
		At:      tx.Now,
		Verdict: verdict,
		Comment: comment,
		Account: who.Account,
		Sponsor: who.Sponsor,
	})
	audit.Write(ctx, tx, audit.Event{Action: action, Object: r.object(), Detail: r.summaryWith(comment), Diff: r.Diff})
}
