package approval

import (
	"context"
	"fmt"
	"strings"

	"holdfast/backend/audit"
	"holdfast/backend/fault"
	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// Consent is what an approver says.
type Consent struct {
	// AcceptRisk acknowledges the request's risks.
	AcceptRisk bool   `json:"acceptRisk,omitempty"`
	Comment    string `json:"comment,omitempty"`
}

// Approve gives the caller's approval.
func (s *Service) Approve(ctx context.Context, id string, consent Consent) (*Request, error) {
	return s.decide(ctx, id, "approve a request", func(tx *store.Tx, request *Request) error {
		return s.ApproveIn(ctx, tx, request, consent)
	})
}

// ApproveIn is Approve within a larger Update. The step has been taken if the request's State is then Approved.
func (s *Service) ApproveIn(ctx context.Context, tx *store.Tx, request *Request, consent Consent) error {
	if err := identity.Require(ctx, identity.Operator, "approve a request"); err != nil {
		return err
	}
	if err := request.checkPending(); err != nil {
		return err
	}
	if len(request.Risks) > 0 && !consent.AcceptRisk {
		return fault.New(fault.Refused, "this change is high risk: %s; accept the risk to approve it (--accept-risk)",
			strings.Join(request.Risks, "; "))
	}
	effect, ok := s.effects[request.Kind]
	if !ok {
		return fmt.Errorf("request %s has the unknown kind %q", request.ID, request.Kind)
	}
	request.record(ctx, tx, Approved, "approve", consent.Comment)
	return effect(ctx, tx, request)
}

// Reject closes a request without taking its step.
func (s *Service) Reject(ctx context.Context, id, comment string) (*Request, error) {
	return s.decide(ctx, id, "reject a request", func(tx *store.Tx, request *Request) error {
		request.record(ctx, tx, Rejected, "reject", comment)
		return nil
	})
}

func (s *Service) decide(ctx context.Context, id, action string, decide func(*store.Tx, *Request) error) (request *Request, err error) {
	if err := identity.Require(ctx, identity.Operator, action); err != nil {
		return nil, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) (err error) {
		if request, err = get(tx, id); err != nil {
			return err
		}
		if err := request.checkPending(); err != nil {
			return err
		}
		return decide(tx, request)
	})
	return request, err
}

func (r *Request) checkPending() error {
	switch r.State {
	case Pending:
		return nil
	case Superseded:
		return fault.New(fault.Conflict, "request %s is superseded: what it would do has changed; review the newest request for %s", r.ID, r.Subject)
	default:
		return fault.New(fault.Conflict, "request %s is %s already", r.ID, r.State)
	}
}

func (r *Request) record(ctx context.Context, tx *store.Tx, verdict State, action, comment string) {
	r.Decisions = append(r.Decisions, Decision{By: identity.From(ctx).Name, At: tx.Now, Verdict: verdict, Comment: comment})
	r.close(tx, verdict)
	detail := r.Summary
	if comment != "" {
		detail += ": " + comment
	}
	audit.Write(ctx, tx, audit.Event{Action: action, Object: "Approval " + r.ID, Detail: detail, Diff: r.Diff})
}
