package approval

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// PendingFor returns the subject's pending request, or nil.
func PendingFor(r store.Reader, kind, subject string) (*Request, error) {
	pending, err := store.Select[Request](r, store.Match{"kind": kind, "subject": subject, "state": Pending})
	if err != nil || len(pending) == 0 {
		return nil, err
	}
	return pending[0], nil
}

// Open returns the pending request for a proposal, and opens it if there is none.
// A pending request for the same subject with another digest is superseded.
func (s *Service) Open(ctx context.Context, tx *store.Tx, proposal Proposal) (*Request, error) {
	if err := checkText("reason", proposal.Reason); err != nil {
		return nil, err
	}
	pending, err := PendingFor(tx, proposal.Kind, proposal.Subject)
	switch {
	case err != nil:
		return nil, err
	case pending == nil:
	case pending.overdue(tx.Now):
		pending.expire(ctx, tx)
	case pending.Digest == proposal.Digest:
		return pending, nil
	default:
		pending.Supersede(tx)
	}
	who := identity.From(ctx)
	request := &Request{
		Row: store.Row{ID: strings.ToLower(rand.Text()[:12])}, Proposal: proposal,
		State: Pending, Requester: who, RequestedBy: who.Name, RequestedAt: tx.Now,
	}
	tx.Insert(request)
	audit.Write(ctx, tx, audit.Event{
		Action: "request",
		Object: request.object(),
		Detail: request.summaryWith(proposal.Reason),
		Topic:  audit.Approvals,
	})
	return request, nil
}

// Ask is Open for a step that the caller wants, and so it is their approval too. Asking for what
// is pending already approves nothing. The step has been taken if the request's State is Approved.
func (s *Service) Ask(ctx context.Context, tx *store.Tx, proposal Proposal) (*Request, error) {
	request, err := s.Open(ctx, tx, proposal)
	if err != nil || request.Version != 0 {
		return request, err
	}
	rules, err := s.config.Rules(tx)
	if err != nil {
		return nil, err
	}
	if counts := s.objection(ctx, rules, request) == nil; !counts {
		// Two others must approve.
		request.ExpiresAt = new(tx.Now.Add(rules.Lifetime))
		tx.Put(request)
		return request, nil
	}
	return request, s.ApproveIn(ctx, tx, request, Consent{AcceptRisk: true})
}

// Supersede closes the subject's pending request, if it has one: the step is no longer on offer.
func (s *Service) Supersede(tx *store.Tx, kind, subject string) error {
	pending, err := PendingFor(tx, kind, subject)
	if pending != nil {
		pending.Supersede(tx)
	}
	return err
}

// Supersede closes a pending request whose step is no longer on offer.
func (r *Request) Supersede(tx *store.Tx) { r.supersede(tx, "what it would do has changed") }

func (r *Request) supersede(tx *store.Tx, why string) {
	r.close(tx, Superseded)
	event := audit.Event{Action: "supersede", Object: r.object(), Detail: r.summaryWith(why)}
	audit.Write(identity.With(context.Background(), identity.System), tx, event)
}

func (r *Request) close(tx *store.Tx, state State) {
	r.State = state
	r.ClosedAt = &tx.Now
	tx.Put(r)
	tx.Delete(&payload{Row: store.Row{ID: r.ID}})
}

func (r *Request) object() string { return "Approval " + r.ID }

func (r *Request) summaryWith(remark string) string {
	if remark == "" {
		return r.Summary
	}
	return r.Summary + ": " + remark
}

// payload is what a pending request needs to take its step. It may hold secrets, so it is one.
type payload struct {
	store.Row
	store.Sealed
	Content secret.Value `gorm:"serializer:json"`
}

func (payload) TableName() string { return "approval_payloads" }

// Attach keeps some text with a request until that is closed.
func (r *Request) Attach(tx *store.Tx, content string) {
	tx.Put(&payload{Row: store.Row{ID: r.ID}, Content: secret.New(content)})
}

// Attached returns what Attach was given.
func (r *Request) Attached(reader store.Reader) (string, error) {
	found, err := store.Get[payload](reader, r.ID)
	if err == nil && found == nil {
		return "", fmt.Errorf("%w: it was closed just now", ErrChanged)
	}
	if err != nil {
		return "", err
	}
	return found.Content.Reveal(), nil
}
