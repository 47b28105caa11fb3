package failover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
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
	overridesKept   = 20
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
	RequestID string         `json:"request_id,omitempty"`
	StartedBy string         `json:"started_by"`
	StartedAt time.Time      `json:"started_at"`
	EndedAt   *time.Time     `json:"ended_at,omitempty"`
	Timeline  []Entry        `json:"timeline" gorm:"serializer:json"`
	Report    Report         `json:"report" gorm:"serializer:json"`
}

// Report is what an operation rested on, and what it cost.
type Report struct {
	// Trigger is "operator", or what the leader began it for. Cause says that in words.
	Trigger string `json:"trigger"`
	Cause   string `json:"cause,omitempty"`
	// Fingerprint is that of the configuration that it ran with.
	Fingerprint string            `json:"fingerprint"`
	Epoch       uint64            `json:"epoch"`
	Evidence    []engine.Evidence `json:"evidence"`
	Approvals   []Word            `json:"approvals"`
	// DetectionSeconds passed before it began, and RecoverySeconds from then until the services pointed at an active owner.
	DetectionSeconds float64  `json:"detection_seconds"`
	RecoverySeconds  *float64 `json:"recovery_seconds,omitempty"`
	// DataLag is absent where no readiness binding could tell.
	DataLag *engine.Loss `json:"data_lag,omitempty"`
}

// Word is an attestation or an override that an operation was given.
type Word struct {
	Kind    string   `json:"kind"`
	Summary string   `json:"summary"`
	Reason  string   `json:"reason"`
	By      []string `json:"by"`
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

// addWord keeps only the latest overrides, as one can be given again and again. Any other word is given once for each fence or site.
func (o *Operation) addWord(word Word) {
	o.Report.Approvals = append(o.Report.Approvals, word)
	overrides := 0
	for i, earlier := range slices.Backward(o.Report.Approvals) {
		if earlier.Kind != overrideKind {
			continue
		}
		if overrides++; overrides > overridesKept {
			o.Report.Approvals = slices.Delete(o.Report.Approvals, i, i+1)
			return
		}
	}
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
// A request that repeats an earlier one's id gets that one's operation.
func (s *Service) Start(ctx context.Context, id string, command engine.Command, requestID string) (operation *Operation, err error) {
	if err := identity.Require(ctx, identity.Operator, "operate plans"); err != nil {
		return nil, err
	}
	s.store.NoteUrgency()
	err = s.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		plan, status, err := readPlan(tx, id)
		if err != nil {
			return err
		}
		if operation, err = repeated(tx, id, command, requestID); operation != nil || err != nil {
			return err
		}
		if command.Kind != engine.Abort && !slices.Contains(plan.Config.Sites, command.Site) {
			return fault.New(fault.InvalidArgument, "plan %s has no site %q; its sites are %s", id, command.Site, strings.Join(plan.Config.Sites, ", "))
		}
		before := status.Status
		if status.Status, err = engine.Start(plan.Resolved, before, command); err != nil {
			return fault.New(fault.Refused, "plan %s: %v", id, err)
		}
		tx.Put(status)
		operation = recordStart(ctx, tx, id, before, status.Status)
		operation.RequestID = requestID
		tx.Put(operation)
		return nil
	})
	return operation, err
}

const longestRequestID = 200

// repeated returns the operation that a request has started before. Two at once conflict on the plan's status.
func repeated(tx *store.Tx, plan string, command engine.Command, requestID string) (*Operation, error) {
	if requestID == "" {
		return nil, nil
	} else if len(requestID) > longestRequestID {
		return nil, fault.New(fault.InvalidArgument, "a request's id has at most %d characters", longestRequestID)
	}
	found, err := store.Select[Operation](tx.Peek(), store.Match{"plan": plan, "request_id": requestID})
	if len(found) == 0 {
		return nil, err
	} else if earlier := found[0]; earlier.Kind != command.Kind || command.Site != "" && earlier.Site != command.Site {
		return nil, fault.New(fault.Conflict, "that request id has started operation %d, which is another; give each request its own", earlier.Number)
	}
	return found[0], nil
}

// recordStart opens the record of the operation that has just begun, and closes that of the one before.
func recordStart(ctx context.Context, tx *store.Tx, id string, before, after engine.Status) *Operation {
	started, who := after.Operation, identity.From(ctx).Name
	if started == nil { // an abort that had nothing to restore
		started = &engine.Operation{Number: after.Operations, Kind: engine.Abort, Site: after.Owner, From: after.Owner, Plan: before.Operation.Plan}
	}
	if earlier := before.Operation; earlier != nil {
		amendOperation(tx, id, earlier.Number, func(o *Operation) { o.end(tx.Now, Superseded, started.String()+" took its place") })
		supersedeWords(tx, id, attestationKind, overrideKind)
	}
	o := &Operation{
		Row: store.Row{ID: operationID(id, started.Number)}, Plan: id, Number: started.Number,
		Kind: started.Kind, Site: started.Site, From: started.From, State: Running, StartedBy: who, StartedAt: tx.Now,
		Report: Report{
			Trigger: cmp.Or(string(started.Alarm.Trigger), "operator"), Cause: started.Alarm.Cause, DetectionSeconds: started.Alarm.After.Seconds(),
			Fingerprint: started.Plan.Fingerprint, Epoch: after.Epoch, Evidence: []engine.Evidence{}, Approvals: []Word{},
		},
	}
	event := audit.Event{Action: string(started.Kind), Object: planRef(id).String(), Detail: "Started " + started.String() + "."}
	if cause := started.Alarm.Cause; cause != "" {
		event.Detail, event.Topic = fmt.Sprintf("Started %s automatically, as %s.", started, cause), audit.Alerts
		o.add(tx.Now, engine.Note{Text: strings.TrimSuffix(event.Detail, ".")})
	} else {
		o.add(tx.Now, engine.Note{Text: fmt.Sprintf("Asked for by %s: %s", who, started)})
	}
	if after.Operation == nil {
		o.end(tx.Now, Done, "")
	}
	tx.Put(o)
	if started.Number > operationsKept {
		tx.Delete(&Operation{Row: store.Row{ID: operationID(id, started.Number-operationsKept)}})
	}
	audit.Write(ctx, tx, event)
	return o
}

func amendOperation(tx *store.Tx, plan string, number uint64, amend func(*Operation)) {
	operation, err := store.Get[Operation](tx, operationID(plan, number))
	if tx.Fail(err); operation != nil {
		amend(operation)
		tx.Put(operation)
	}
}

// Operations lists a plan's latest operations, newest first.
func (s *Service) Operations(ctx context.Context, id string) ([]*Operation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	if _, _, err := readPlan(s.store.Reader(ctx), id); err != nil {
		return nil, err
	}
	all, err := s.OperationsOf(ctx, []string{id})
	return all[id], err
}

// OperationsOf is Operations for several plans.
func (s *Service) OperationsOf(ctx context.Context, ids []string) (map[string][]*Operation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	all, err := store.Find[Operation](s.store.Reader(ctx), func(db *gorm.DB) *gorm.DB { return db.Where("plan IN ?", ids).Order("number DESC") })
	byPlan := map[string][]*Operation{}
	for _, id := range ids {
		byPlan[id] = []*Operation{}
	}
	for _, operation := range all {
		byPlan[operation.Plan] = append(byPlan[operation.Plan], operation)
	}
	return byPlan, err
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
