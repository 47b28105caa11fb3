package failover

import (
	"context"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
)

// recordDecision writes the operation's timeline and report, and the audit trail.
func recordDecision(ctx context.Context, tx *store.Tx, id string, before engine.Status, decision engine.Decision) {
	alert := func(action, detail string) {
		audit.Write(ctx, tx, audit.Event{Action: action, Object: planRef(id).String(), Detail: detail, Topic: audit.Alerts})
	}
	op, after := before.Operation, decision.Status
	for _, note := range decision.Notes {
		if op == nil || note.Alert {
			alert("watch", note.Text)
		}
	}
	if decision.Started {
		recordStart(ctx, tx, id, before, after)
		return
	}
	if op == nil || len(decision.Notes) == 0 && !decision.Ended && !decision.Serving && decision.Testimony == nil && after.Blocked == before.Blocked {
		return
	}
	amendOperation(tx, id, op.Number, func(o *Operation) {
		o.takeIn(tx, decision)
		name := capitalized(o.Kind.Name(o.Site))
		switch {
		case decision.Ended && decision.Failure == "":
			o.end(tx.Now, Done, "")
			alert("finish", name+" is done.")
		case decision.Ended:
			o.end(tx.Now, Failed, decision.Failure)
			alert("fail", name+" failed: "+decision.Failure)
		case after.Blocked != "":
			if o.State != Blocked {
				alert("block", name+" is blocked: "+after.Blocked)
			}
			o.State, o.Reason = Blocked, after.Blocked
		default:
			o.State, o.Reason = Running, ""
		}
	})
	if decision.Ended && op.Kind == engine.Failover {
		supersedeWords(tx, id, attestationKind, overrideKind)
	}
}

func (o *Operation) takeIn(tx *store.Tx, decision engine.Decision) {
	for _, note := range decision.Notes {
		o.add(tx.Now, note)
	}
	if running := decision.Status.Operation; running != nil && running.Kind == o.Kind {
		o.Site = running.Site // an automatic failover may choose anew
	}
	if t := decision.Testimony; t != nil {
		o.Report.Evidence, o.Report.DataLag = append([]engine.Evidence{}, t.Evidence...), t.Loss
	}
	if o.Report.Epoch = decision.Status.Epoch; decision.Serving {
		o.Report.RecoverySeconds = new(max(0, tx.Now.Sub(o.StartedAt).Seconds()))
	}
}
