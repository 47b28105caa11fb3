package failover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/audit"
	"holdfast/backend/failover/engine"
	"holdfast/backend/fault"
	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// OperationState says how an operation is going, or went.
type OperationState string

// The states of an operation.
const (
	Running    OperationState = "running"
	Blocked    OperationState = "blocked"
	Done       OperationState = "done"
	Failed     OperationState = "failed"
	Superseded OperationState = "superseded"
)

const (
	operationsKept  = 50
	longestTimeline = 200
)

// Operation is the record of a command, for people. The engine never reads it.
type Operation struct {
	store.Row
	Plan      string         `json:"plan"`
	Number    uint64         `json:"number"`
	Kind      engine.Kind    `json:"kind"`
	Site      string         `json:"site"`
	From      string         `json:"from" gorm:"column:from_site"`
	State     OperationState `json:"state"`
	Reason    string         `json:"reason,omitempty"`
	StartedBy string         `json:"started_by"`
	StartedAt time.Time      `json:"started_at"`
	EndedAt   *time.Time     `json:"ended_at,omitempty"`
	Timeline  []Entry        `json:"timeline" gorm:"serializer:json"`
}

// TableName implements store.Model.
func (Operation) TableName() string { return OperationsTable }

// Entry is one line of a timeline.
type Entry struct {
	Time    time.Time `json:"time"`
	Text    string    `json:"text"`
	Trouble bool      `json:"trouble,omitempty"`
}

func operationID(plan string, number uint64) string { return fmt.Sprintf("%s/%d", plan, number) }

func (o *Operation) add(at time.Time, note engine.Note) {
	// The start and the latest lines tell the story. A flapping controller would fill the middle.
	if len(o.Timeline) == longestTimeline {
		o.Timeline = slices.Delete(o.Timeline, longestTimeline/2, longestTimeline/2+1)
	}
	o.Timeline = append(o.Timeline, Entry{at, note.Text, note.Trouble})
}

func (o *Operation) end(at time.Time, state OperationState, reason string) {
	o.State, o.Reason, o.EndedAt = state, reason, &at
	if state == Done {
		o.add(at, engine.Note{Text: "Done"})
	} else {
		o.add(at, engine.Note{Text: capitalized(string(state)) + ": " + reason, Trouble: state == Failed})
	}
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Start begins an operation, and returns once it is committed. The leader carries it out.
func (s *Service) Start(ctx context.Context, id string, command engine.Command) (operation *Operation, err error) {
	if err := identity.Require(ctx, identity.Operator, "operate plans"); err != nil {
		return nil, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		plan, status, err := readPlan(tx, id)
		if err != nil {
			return err
		}
		if command.Kind != engine.Abort && !slices.Contains(plan.Config.Sites, command.Site) {
			return fault.New(fault.InvalidArgument, "plan %s has no site %q; its sites are %s", id, command.Site, strings.Join(plan.Config.Sites, ", "))
		}
		earlier := status.Status.Operation
		if status.Status, err = engine.Start(plan.Resolved, status.Status, command); err != nil {
			return fault.New(fault.Refused, "plan %s: %v", id, err)
		}
		started := status.Status.Operation
		if earlier != nil {
			amendOperation(tx, id, earlier.Number, func(o *Operation) { o.end(tx.Now, Superseded, started.String()+" took its place") })
		}
		operation = &Operation{
			Row: store.Row{ID: operationID(id, started.Number)}, Plan: id, Number: started.Number,
			Kind: started.Kind, Site: started.Site, From: started.From,
			State: Running, StartedBy: identity.From(ctx).Name, StartedAt: tx.Now,
		}
		operation.add(tx.Now, engine.Note{Text: fmt.Sprintf("Asked for by %s: %s", operation.StartedBy, started)})
		tx.Put(operation)
		tx.Put(status)
		if started.Number > operationsKept {
			tx.Delete(&Operation{Row: store.Row{ID: operationID(id, started.Number-operationsKept)}})
		}
		audit.Write(ctx, tx, audit.Event{Action: string(command.Kind), Object: planRef(id).String(), Detail: "Started " + started.String() + "."})
		return nil
	})
	return operation, err
}

func amendOperation(tx *store.Tx, plan string, number uint64, amend func(*Operation)) {
	operation, err := store.Get[Operation](tx, operationID(plan, number))
	if tx.Fail(err); operation != nil {
		amend(operation)
		tx.Put(operation)
	}
}

// Operations lists a plan's latest operations, newest first.
func (s *Service) Operations(ctx context.Context, id string, limit int) ([]*Operation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	if _, _, err := readPlan(s.store.Reader(ctx), id); err != nil {
		return nil, err
	}
	return store.Find[Operation](s.store.Reader(ctx), func(db *gorm.DB) *gorm.DB {
		return db.Where("plan = ?", id).Order("number DESC").Limit(limit)
	})
}

// Operation returns one of a plan's operations.
func (s *Service) Operation(ctx context.Context, id string, number uint64) (*Operation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	operation, err := store.Get[Operation](s.store.Reader(ctx), operationID(id, number))
	if err == nil && operation == nil {
		err = fault.New(fault.NotFound, "plan %s has no operation %d; the last %d are kept", id, number, operationsKept)
	}
	return operation, err
}
