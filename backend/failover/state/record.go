package state

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// This file writes what happens to a plan into its operation's record, and into the audit trail.

// Alert returns an event about a plan that webhooks announce.
func Alert(plan, action, detail string) audit.Event {
	return audit.Event{Action: action, Object: PlanRef(plan).String(), Detail: detail, Topic: audit.Alerts}
}

// Notice is Alert for good news.
func Notice(plan, action, detail string) audit.Event {
	event := Alert(plan, action, detail)
	event.Benign = true
	return event
}

// RecordStart opens the record of the operation that has just begun, and closes that of the one before.
func RecordStart(ctx context.Context, tx *store.Tx, id string, before, after engine.Status) *Operation {
	started := after.Operation
	if started == nil { // an abort that had nothing to restore
		started = &engine.Operation{
			Number: after.Operations, Kind: engine.Abort, Site: after.Owner, From: after.Owner,
			Plan: before.Operation.Plan,
		}
	}
	if earlier := before.Operation; earlier != nil {
		amendOperation(tx, id, earlier.Number, func(o *Operation) {
			o.end(tx.Now, wire.PlanOperationSuperseded, started.String()+" took its place")
		})
		SupersedeRequests(tx, id, Attestation, Override)
	}
	o := &Operation{
		Row:  store.Row{ID: OperationID(id, started.Number)},
		Plan: id, Number: started.Number, Kind: started.Kind, Site: started.Site, From: started.From,
		State: wire.PlanOperationRunning, StartedBy: identity.From(ctx).Name, StartedAt: tx.Now,
		Report: Report{PlanReport: newReport(started, after.Epoch)},
	}
	if cause := started.Alarm.Cause; cause != "" {
		text := fmt.Sprintf("Started %s automatically, as %s", started, cause)
		o.add(tx.Now, engine.Note{Text: text})
		audit.Write(ctx, tx, Alert(id, string(started.Kind), text+"."))
	} else {
		o.add(tx.Now, engine.Note{Text: fmt.Sprintf("Asked for by %s: %s", o.StartedBy, started)})
		audit.Write(ctx, tx, audit.Event{
			Action: string(started.Kind), Object: PlanRef(id).String(), Detail: "Started " + started.String() + ".",
		})
	}
	if after.Operation == nil {
		o.end(tx.Now, wire.PlanOperationDone, "")
	}
	tx.Put(o)
	if started.Number > OperationsKept {
		tx.Delete(&Operation{Row: store.Row{ID: OperationID(id, started.Number-OperationsKept)}})
	}
	return o
}

func newReport(started *engine.Operation, epoch uint64) wire.PlanReport {
	return wire.PlanReport{
		Trigger:          cmp.Or(string(started.Alarm.Trigger), "operator"),
		Cause:            started.Alarm.Cause,
		DetectionSeconds: started.Alarm.After.Seconds(),
		Fingerprint:      started.Plan.Fingerprint,
		Epoch:            epoch,
		Evidence:         []engine.Evidence{},
		Approvals:        []wire.PlanApproval{},
	}
}

// RecordDecision writes one step of the engine into the operation's timeline and report, and into the audit trail.
func RecordDecision(ctx context.Context, tx *store.Tx, id string, before engine.Status, decision engine.Decision) {
	op := before.Operation
	for _, note := range decision.Notes {
		if op == nil || note.Alert {
			event := Alert(id, "watch", note.Text)
			event.Benign = !note.Trouble
			audit.Write(ctx, tx, event)
		}
	}
	if decision.Started {
		RecordStart(ctx, tx, id, before, decision.Status)
		return
	}
	if op == nil || !changesRecord(before, decision) {
		return
	}
	amendOperation(tx, id, op.Number, func(o *Operation) {
		o.addProgress(tx, decision)
		o.updateState(ctx, tx, decision)
	})
	if decision.Ended && (op.Kind == engine.Failover || op.Kind == engine.Adopt) {
		SupersedeRequests(tx, id, Attestation, Override)
	}
}

func changesRecord(before engine.Status, decision engine.Decision) bool {
	return len(decision.Notes) > 0 || decision.Ended || decision.Serving || decision.Proof != nil ||
		decision.Status.Blocked != before.Blocked || causeOf(decision.Status.BlockReason()) != causeOf(before.BlockReason())
}

func (o *Operation) addProgress(tx *store.Tx, decision engine.Decision) {
	for _, note := range decision.Notes {
		o.add(tx.Now, note)
	}
	if running := decision.Status.Operation; running != nil && running.Kind == o.Kind {
		o.Site = running.Site // an automatic failover may choose another site
	}
	if t := decision.Proof; t != nil {
		o.Report.Evidence = append([]engine.Evidence{}, t.Evidence...)
		o.Report.DataLag = t.Loss
	}
	o.Report.Epoch = decision.Status.Epoch
	if decision.Serving && o.Report.RecoverySeconds == nil {
		o.Report.RecoverySeconds = new(max(0, tx.Now.Sub(o.StartedAt).Seconds()))
	}
}

func (o *Operation) updateState(ctx context.Context, tx *store.Tx, decision engine.Decision) {
	name, blocked := Capitalized(o.Kind.Name(o.Site)), decision.Status.BlockReason()
	alert := func(action, text string, reason *engine.Reason) {
		event := Alert(o.Plan, action, name+text+reason.Message)
		event.Reason = reason
		audit.Write(ctx, tx, event)
	}
	switch {
	case decision.Ended && decision.Failure == nil:
		o.end(tx.Now, wire.PlanOperationDone, "")
		audit.Write(ctx, tx, Notice(o.Plan, "finish", name+" is done."))
	case decision.Ended:
		o.end(tx.Now, wire.PlanOperationFailed, decision.Failure.Message)
		o.Report.Failure = decision.Failure
		alert("fail", " failed: ", decision.Failure)
	case blocked != nil:
		if o.block(tx.Now, blocked) {
			alert("block", " is blocked: ", blocked)
		}
	default:
		o.State, o.Reason = wire.PlanOperationRunning, ""
	}
}

// RecordApproval writes an approved attestation, override or retirement into the audit trail,
// and into the record of the plan's running operation, if there is one.
func RecordApproval(ctx context.Context, tx *store.Tx, status *Status, given wire.PlanApproval) {
	text := fmt.Sprintf("%s. Approved by %s", given.Summary, strings.Join(given.By, " and "))
	if given.Reason != "" {
		text += ": " + given.Reason
	}
	if op := status.Status.Operation; op != nil {
		amendOperation(tx, status.ID, op.Number, func(o *Operation) {
			o.addApproval(given)
			o.add(tx.Now, engine.Note{Text: text})
		})
	}
	audit.Write(ctx, tx, Alert(status.ID, given.Kind, text))
}
