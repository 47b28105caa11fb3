package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// OperationsKept is how many of a plan's operations stay on record.
const OperationsKept = 50

const (
	longestTimeline = 200
	overridesKept   = 20
)

// Operation is the record of a command, for people. The engine never reads it.
type Operation struct {
	store.Row
	Plan      string
	Number    uint64
	Kind      engine.Kind
	Site      string
	From      string `gorm:"column:from_site"`
	State     wire.PlanOperationState
	Reason    string
	RequestID string
	StartedBy string
	StartedAt time.Time
	EndedAt   *time.Time
	Timeline  []wire.TimelineEntry `gorm:"serializer:json"`
	Report    Report               `gorm:"serializer:json"`
}

// Report is what the column of that name holds. Its JSON names are a stored format.
type Report struct {
	wire.PlanReport
	// Failure is why the operation has failed.
	Failure *engine.Reason `json:"failure,omitempty"`
	// Announced has an entry for each cause of a block. The plan's codes, sites and bindings bound their number.
	Announced []announcement `json:"announced,omitempty"`
}

// TableName implements store.Model.
func (Operation) TableName() string { return OperationsTable }

// OperationID is the id of an operation's row.
func OperationID(plan string, number uint64) string { return fmt.Sprintf("%s/%d", plan, number) }

// View returns the operation as the APIs show it, or nil for none.
func (o *Operation) View() *wire.PlanOperation {
	if o == nil {
		return nil
	}
	return &wire.PlanOperation{
		ID: o.ID, Plan: o.Plan, Number: o.Number, Kind: o.Kind, Site: o.Site, From: o.From,
		State: o.State, Reason: o.Reason, Failure: o.Report.Failure, RequestID: o.RequestID,
		StartedBy: o.StartedBy, StartedAt: o.StartedAt, EndedAt: o.EndedAt,
		Timeline: o.Timeline, Report: o.Report.PlanReport,
	}
}

func (o *Operation) add(at time.Time, note engine.Note) {
	// The start and the latest lines tell the story. A flapping controller would fill the middle.
	if len(o.Timeline) == longestTimeline {
		o.Timeline = slices.Delete(o.Timeline, longestTimeline/2, longestTimeline/2+1)
	}
	o.Timeline = append(o.Timeline, wire.TimelineEntry{Time: at, Text: note.Text, Trouble: note.Trouble})
}

// addApproval keeps only the latest overrides, as one can be given again and again.
// Any other approval is given once for each fence or site.
func (o *Operation) addApproval(given wire.PlanApproval) {
	o.Report.Approvals = append(o.Report.Approvals, given)
	overrides := 0
	for i, earlier := range slices.Backward(o.Report.Approvals) {
		if earlier.Kind == Override {
			overrides++
		}
		if overrides > overridesKept {
			o.Report.Approvals = slices.Delete(o.Report.Approvals, i, i+1)
			return
		}
	}
}

func (o *Operation) end(at time.Time, state wire.PlanOperationState, reason string) {
	o.State, o.Reason, o.EndedAt = state, reason, &at
	if state == wire.PlanOperationDone {
		o.add(at, engine.Note{Text: "Done"})
		return
	}
	o.add(at, engine.Note{Text: Capitalized(string(state)) + ": " + reason, Trouble: state == wire.PlanOperationFailed})
}

// Capitalized makes a clause the start of a sentence.
func Capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func amendOperation(tx *store.Tx, plan string, number uint64, amend func(*Operation)) {
	operation, err := store.Get[Operation](tx, OperationID(plan, number))
	tx.Fail(err)
	if operation == nil {
		return
	}
	amend(operation)
	tx.Put(operation)
}
