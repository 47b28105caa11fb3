// Package webhook tells other systems of new approval requests and alerts.
//
// Both are records in the audit trail. Each webhook has a place in that trail, which the leader moves
// on once the receiver has taken what lies before it. So an event arrives at least once, and in order.
package webhook

import (
	"slices"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// The tables.
const (
	Table        = "webhooks"
	CursorsTable = "webhook_cursors"
)

const kind = "Webhook"

// The formats.
const (
	formatJSON      = "json"
	formatSlack     = "slack"
	formatTeams     = "teams"
	formatPagerDuty = "pagerduty"
)

// Spec is a Webhook's.
type Spec struct {
	// URL is a secret, since Slack's is all that it takes to post.
	URL    secret.Value  `json:"url"`
	Secret secret.Value  `json:"secret,omitzero"`
	Format string        `json:"format"`
	Events []audit.Topic `json:"events"`
	// RoutingKey is the integration key of a PagerDuty service.
	RoutingKey secret.Value `json:"routingKey,omitzero"`
	CA         string       `json:"ca,omitempty"`
}

type row struct {
	store.Row
	store.Sealed
	Spec Spec `json:"spec" gorm:"serializer:json"`
}

func (row) TableName() string { return Table }

// Status is how deliveries to a webhook go.
type Status struct {
	// Failure is why the last one failed, if it did.
	Failure   string     `json:"failure,omitempty"`
	Delivered *time.Time `json:"lastDelivery,omitempty"`
}

type cursor struct {
	store.Row
	Seq uint64
	Status
}

func (cursor) TableName() string { return CursorsTable }

// Config is what the service stands on.
type Config struct {
	Store *store.Store
	Queue *reconcile.Queue
	// PublicURL is where the links in a message lead.
	PublicURL string
	IsLeader  func() bool
	// Conditions say when the trouble that an alert told of is over.
	Conditions []Condition
}

// Service keeps the webhooks, and on the leader delivers to them.
type Service struct {
	store      *store.Store
	publicURL  string
	conditions []Condition
}

// NewService returns the service, and registers its deliveries with the queue.
func NewService(config Config) *Service {
	s := &Service{store: config.Store, publicURL: config.PublicURL}
	s.conditions = append(slices.Clone(config.Conditions), Condition{Kind: kind, Lasts: s.isFailing})
	// Each audit record asks for these.
	names := store.NewDerived(s.store, func(r store.Reader) (names []string, err error) {
		err = r.DB().Table(Table).Pluck("id", &names).Error
		return names, err
	}, Table)
	loop := config.Queue.Register(reconcile.Reconciler{
		Name: "webhooks", Pass: reconcile.OnLeader(config.IsLeader, s.deliver), Workers: 8,
		Keys: names.Get,
	})
	s.store.Watch(func(change store.Change) { loop.Wake(change.ID) }, Table)
	s.store.Watch(func(store.Change) { loop.Nudge() }, audit.Table)
	return s
}
