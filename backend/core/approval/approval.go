// Package approval puts a review in front of a dangerous step.
//
// A request names a digest of exactly what will happen. If that changes, the request is
// superseded. The last approval and the step itself are committed together.
package approval

import (
	"context"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Table holds the requests.
const Table = "approvals"

// A request is made of the API's own types.
type (
	// State is where a request stands.
	State = wire.ApprovalState
	// Proposal is a step that waits for approval.
	Proposal = wire.Proposal
	// Consent is what an approver says.
	Consent = wire.Consent
	// Decision is one person's answer to a request.
	Decision = wire.Decision
)

// The states of a request.
const (
	Pending    = wire.ApprovalPending
	Approved   = wire.ApprovalApproved
	Rejected   = wire.ApprovalRejected
	Withdrawn  = wire.ApprovalWithdrawn
	Expired    = wire.ApprovalExpired
	Superseded = wire.ApprovalSuperseded
)

// Request is a stored proposal, and what became of it.
type Request struct {
	store.Row
	Proposal
	State       State             `json:"state"`
	Requester   identity.Identity `json:"-" gorm:"serializer:json"`
	RequestedBy string            `json:"requestedBy"`
	RequestedAt time.Time         `json:"requestedAt"`
	// ExpiresAt is set by the first approval, as that is what must not stand for ever.
	ExpiresAt *time.Time     `json:"expiresAt,omitempty"`
	Decisions []Decision     `json:"decisions,omitempty" gorm:"serializer:json"`
	Comments  []wire.Comment `json:"comments,omitempty" gorm:"serializer:json"`
	ClosedAt  *time.Time     `json:"closedAt,omitempty"`
}

// TableName implements store.Model.
func (Request) TableName() string { return Table }

// Wire returns the request as the API shows it, or nil for nil.
func (r *Request) Wire() *wire.Approval {
	if r == nil {
		return nil
	}
	return &wire.Approval{
		ID: r.ID, Proposal: r.Proposal, State: r.State, RequestedBy: r.RequestedBy, RequestedAt: r.RequestedAt,
		ExpiresAt: r.ExpiresAt, Decisions: r.Decisions, Comments: r.Comments, ClosedAt: r.ClosedAt,
	}
}

// Approvers names those who have approved.
func (r *Request) Approvers() []string { return r.Wire().Approvers() }

// Effect takes the step, within the Update that commits the last approval. It must check
// that the digest still describes what it is about to do, and return ErrChanged if not.
type Effect func(ctx context.Context, tx *store.Tx, request *Request) error

// Preparation does what an Effect needs and an Update may not, such as calling a controller.
type Preparation func(ctx context.Context, request *Request) (Effect, error)

// Config is what the service stands on.
type Config struct {
	Store *store.Store
	// Rules returns those in force.
	Rules func(store.Reader) (Rules, error)
	// Current returns what an identity that was stored may do now. It has no role if its account is gone or disabled.
	Current func(r store.Reader, then identity.Identity) (identity.Identity, error)
}

// Service keeps the requests of all kinds.
type Service struct {
	config       Config
	store        *store.Store
	effects      map[string]Effect
	preparations map[string]Preparation
	targets      map[string]func(*Request) []identity.Target
}

// NewService returns a service that knows no kinds yet.
func NewService(config Config) *Service {
	return &Service{
		config:       config,
		store:        config.Store,
		effects:      map[string]Effect{},
		preparations: map[string]Preparation{},
		targets:      map[string]func(*Request) []identity.Target{},
	}
}

// Handle sets a kind's effect. It must be called before the node serves.
func (s *Service) Handle(kind string, effect Effect) { s.effects[kind] = effect }

// HandlePrepared is Handle for a kind whose effect must be prepared.
func (s *Service) HandlePrepared(kind string, prepare Preparation) { s.preparations[kind] = prepare }

// Scope says what a kind's requests act on, so that a team can decide its own.
// A request of any other kind takes an operator of everything.
func (s *Service) Scope(kind string, targetsOf func(*Request) []identity.Target) {
	s.targets[kind] = targetsOf
}

func (s *Service) targetsOf(request *Request) []identity.Target {
	if targetsOf := s.targets[request.Kind]; targetsOf != nil {
		return targetsOf(request)
	}
	return []identity.Target{identity.Everything}
}

// MayDecide refuses a caller who is no operator of all that a request acts on.
func (s *Service) MayDecide(ctx context.Context, request *Request) error {
	return identity.RequireOn(ctx, "decide request "+request.ID, s.targetsOf(request)...)
}
