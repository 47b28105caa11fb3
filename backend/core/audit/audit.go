// Package audit keeps the trail of who did what. A change's record is committed in the same
// entry as the change, and each record's hash covers all those before it.
package audit

import (
	"context"
	"encoding/json"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"

	"github.com/google/uuid"
)

// Table holds the records.
const Table = "audit"

// Outcome says how an attempt ended.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Refused Outcome = "refused"
)

// Event is what happened. None of it may hold a secret.
type Event struct {
	// Action is a verb or two, such as "create" or "sign-in".
	Action string `json:"action"`
	// Object is a kind and a name, such as "Subnet default/lcm".
	Object string `json:"object,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Diff is a unified diff, masked.
	Diff string `json:"diff,omitempty"`
	// Topic is set for an event that webhooks announce.
	Topic Topic `json:"topic,omitempty"`
	// Benign is set for an alert that tells of no trouble, and so pages nobody.
	Benign bool `json:"benign,omitempty"`
	// Reason is set when a plan's operation is blocked or has failed, and when a drill finds that one would be.
	Reason *wire.Reason `json:"reason,omitempty"`
}

// Topic is a sort of event that people are told of.
type Topic string

// The topics.
const (
	Approvals Topic = "approvals"
	Alerts    Topic = "alerts"
)

// Record is an event in the trail.
type Record struct {
	Seq     uint64    `json:"seq,omitempty"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Actor   string    `json:"actor"`
	Address string    `json:"address,omitempty"`
	Outcome Outcome   `json:"outcome"`
	Event
	Hash string `json:"hash,omitempty"`
}

// Write adds the record of a change to the Update that makes it. The context says who made it.
func Write(ctx context.Context, tx *store.Tx, event Event) {
	id, body, err := newRecord(ctx, tx.Now, Done, event)
	tx.Fail(err)
	tx.Append(Table, id, body)
}

func newRecord(ctx context.Context, at time.Time, outcome Outcome, event Event) (id, body string, err error) {
	who := identity.From(ctx)
	id = uuid.Must(uuid.NewV7()).String() // in order of time, so that a batch touches one page of the index
	data, err := json.Marshal(Record{
		ID:      id,
		Time:    at,
		Actor:   who.Name,
		Address: who.Address,
		Outcome: outcome,
		Event:   event,
	})
	return id, string(data), err
}
