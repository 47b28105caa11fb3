// Package approval puts a review in front of a dangerous step.
//
// A request names a digest of exactly what will happen. If that changes, the request is
// superseded. The last approval and the step itself are committed together.
package approval

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// Table holds the requests.
const Table = "approvals"

// State is where a request stands. All but Pending are final.
type State string

// The states of a request.
const (
	Pending    State = "pending"
	Approved   State = "approved"
	Rejected   State = "rejected"
	Superseded State = "superseded"
)

// Proposal is a step that waits for approval.
type Proposal struct {
	// Kind selects the Effect, such as "netplan".
	Kind string `json:"kind"`
	// Subject is what the step acts on. A kind and subject have at most one pending request.
	Subject string `json:"subject"`
	// Digest changes whenever what would happen does.
	Digest  string `json:"digest"`
	Summary string `json:"summary"`
	// Diff is a unified diff, masked.
	Diff string `json:"diff"`
	// Risks are what an approver must acknowledge separately.
	Risks []string `json:"risks,omitempty" gorm:"serializer:json"`
}

// Request is a proposal, and what became of it.
type Request struct {
	store.Row
	Proposal
	State       State      `json:"state"`
	RequestedBy string     `json:"requestedBy"`
	RequestedAt time.Time  `json:"requestedAt"`
	Decisions   []Decision `json:"decisions,omitempty" gorm:"serializer:json"`
	ClosedAt    *time.Time `json:"closedAt,omitempty"`
}

// TableName implements store.Model.
func (Request) TableName() string { return Table }

// Decision is one person's word on a request.
type Decision struct {
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Verdict State     `json:"verdict"`
	Comment string    `json:"comment,omitempty"`
}

// Effect takes the step, within the Update that commits the last approval. It must check
// that the digest still describes what it is about to do, and fail with a conflict if not.
type Effect func(ctx context.Context, tx *store.Tx, request *Request) error

// Service keeps the requests of all kinds.
type Service struct {
	store   *store.Store
	effects map[string]Effect
}

// NewService returns a service that knows no kinds yet.
func NewService(st *store.Store) *Service {
	return &Service{store: st, effects: map[string]Effect{}}
}

// Handle sets a kind's effect. It must be called before the node serves.
func (s *Service) Handle(kind string, effect Effect) { s.effects[kind] = effect }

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
	pending, err := PendingFor(tx, proposal.Kind, proposal.Subject)
	if err != nil || pending != nil && pending.Digest == proposal.Digest {
		return pending, err
	}
	if pending != nil {
		pending.close(tx, Superseded)
	}
	request := &Request{
		Row:         store.Row{ID: strings.ToLower(rand.Text()[:12])},
		Proposal:    proposal,
		State:       Pending,
		RequestedBy: identity.From(ctx).Name,
		RequestedAt: tx.Now,
	}
	tx.Put(request)
	return request, nil
}

// Supersede closes the subject's pending request, if it has one: the step is no longer on offer.
func (s *Service) Supersede(tx *store.Tx, kind, subject string) error {
	pending, err := PendingFor(tx, kind, subject)
	if pending != nil {
		pending.close(tx, Superseded)
	}
	return err
}

func (r *Request) close(tx *store.Tx, state State) {
	r.State, r.ClosedAt = state, &tx.Now
	tx.Put(r)
}
