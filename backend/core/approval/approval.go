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
	Withdrawn  State = "withdrawn"
	Expired    State = "expired"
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
	// Reason is the requester's own.
	Reason string `json:"reason,omitempty"`
	// Required is how many people it takes, the requester included. The rules' count
	// for the kind, if they have one, takes its place for as long as the request is pending.
	Required int `json:"required"`
}

// Request is a proposal, and what became of it.
type Request struct {
	store.Row
	Proposal
	State       State             `json:"state"`
	Requester   identity.Identity `json:"-" gorm:"serializer:json"`
	RequestedBy string            `json:"requestedBy"`
	RequestedAt time.Time         `json:"requestedAt"`
	// ExpiresAt is set by the first approval, as that is what must not stand for ever.
	ExpiresAt *time.Time `json:"expiresAt,omitempty"`
	Decisions []Decision `json:"decisions,omitempty" gorm:"serializer:json"`
	Comments  []Comment  `json:"comments,omitempty" gorm:"serializer:json"`
	ClosedAt  *time.Time `json:"closedAt,omitempty"`
}

// TableName implements store.Model.
func (Request) TableName() string { return Table }

// Decision is one person's word on a request.
type Decision struct {
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Verdict State     `json:"verdict"`
	Comment string    `json:"comment,omitempty"`
	// Account and Sponsor are those of the identity behind it.
	Account string `json:"account"`
	Sponsor string `json:"sponsor,omitempty"`
}

// Comment is a remark that decides nothing.
type Comment struct {
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Approvers names those who have approved.
func (r *Request) Approvers() []string {
	names := []string{}
	for _, decision := range r.Decisions {
		if decision.Verdict == Approved {
			names = append(names, decision.By)
		}
	}
	return names
}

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
	// Enabled reports whether an account still exists, and may act.
	Enabled func(r store.Reader, account string) (bool, error)
}

// Service keeps the requests of all kinds.
type Service struct {
	config       Config
	store        *store.Store
	effects      map[string]Effect
	preparations map[string]Preparation
}

// NewService returns a service that knows no kinds yet.
func NewService(config Config) *Service {
	return &Service{config: config, store: config.Store, effects: map[string]Effect{}, preparations: map[string]Preparation{}}
}

// Handle sets a kind's effect. It must be called before the node serves.
func (s *Service) Handle(kind string, effect Effect) { s.effects[kind] = effect }

// HandlePrepared is Handle for a kind whose effect must be prepared.
func (s *Service) HandlePrepared(kind string, prepare Preparation) { s.preparations[kind] = prepare }
