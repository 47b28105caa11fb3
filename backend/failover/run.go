package failover

import (
	"context"
	"errors"
	"sync"
	"time"

	"holdfast/backend/audit"
	"holdfast/backend/failover/engine"
	"holdfast/backend/fault"
	"holdfast/backend/manifest"
	"holdfast/backend/reconcile"
	"holdfast/backend/store"
)

// run is one plan on the leader, for one term.
type run struct {
	plan string
	term uint64
	// machine belongs to the plan's pass. Passes over one plan never overlap.
	machine *engine.Machine

	mu sync.Mutex
	// inbox holds what the calls that have ended have to tell the machine.
	inbox []func(*engine.Machine)
}

func (r *run) post(message func(*engine.Machine)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inbox = append(r.inbox, message)
}

func (r *run) deliver() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, message := range r.inbox {
		message(r.machine)
	}
	r.inbox = nil
}

func (s *Service) now() engine.Now {
	now := time.Now()
	return engine.Now{Elapsed: now.Sub(s.born), Wall: now.UTC()}
}

var errOvertaken = errors.New("a command changed the plan while the engine decided")

// runPlan is the reconciler of plans: one step of the engine. It commits first, and calls after.
func (s *Service) runPlan(ctx context.Context, id string) (reconcile.Result, error) {
	term, err := s.cluster.ConfirmLeader(ctx)
	if err != nil {
		return reconcile.Done, err
	}
	var plan *planRow
	var status *statusRow
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		plan, status, err = readPlan(r, id)
		return err
	})
	if fault.Is(err, fault.NotFound) {
		s.runs.Delete(id)
		return reconcile.Done, nil
	} else if err != nil {
		return reconcile.Done, err
	}

	r := s.runOf(id, term)
	r.deliver()
	decision := r.machine.Step(s.now(), plan.Resolved, status.Status)
	if err := s.commit(ctx, plan, status, decision); err != nil {
		for _, call := range decision.Calls {
			r.machine.Withdraw(call)
		}
		if errors.Is(err, errOvertaken) {
			return reconcile.After(0), nil
		}
		return reconcile.Done, err
	}
	for _, call := range decision.Calls {
		s.flying.Go(func() {
			r.post(s.call(ctx, r, call))
			s.plans.Wake(id)
		})
	}
	return reconcile.After(decision.Wait), nil
}

func (s *Service) runOf(id string, term uint64) *run {
	if known, ok := s.runs.Load(id); ok && known.(*run).term == term {
		return known.(*run)
	}
	fresh := &run{plan: id, term: term, machine: engine.NewMachine(s.cluster.Name())}
	s.runs.Store(id, fresh)
	return fresh
}

// commit stores a decision, if the plan and its status are still those that it was made for.
func (s *Service) commit(ctx context.Context, plan *planRow, status *statusRow, decision engine.Decision) error {
	if manifest.Equal(&status.Status, &decision.Status) {
		return nil
	}
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		currentPlan, current, err := readPlan(tx, plan.ID)
		if fault.Is(err, fault.NotFound) || err == nil && (current.Version != status.Version || currentPlan.Version != plan.Version) {
			return errOvertaken
		} else if err != nil {
			return err
		}
		current.Status = decision.Status
		tx.Put(current)
		recordDecision(ctx, tx, plan.ID, status.Status, decision)
		return nil
	})
	if err == nil {
		for _, note := range decision.Notes {
			s.logger.Info(note.Text, "plan", plan.ID)
		}
	}
	return err
}

// recordDecision writes the operation's timeline and the audit trail.
func recordDecision(ctx context.Context, tx *store.Tx, id string, before engine.Status, decision engine.Decision) {
	record := func(action, detail string) {
		audit.Write(ctx, tx, audit.Event{Action: action, Object: planRef(id).String(), Detail: detail, Topic: audit.Alerts})
	}
	op, blocked := before.Operation, decision.Status.Blocked
	if op == nil {
		for _, note := range decision.Notes {
			record("watch", note.Text)
		}
		return
	}
	if len(decision.Notes) == 0 && !decision.Ended && blocked == before.Blocked {
		return
	}
	amendOperation(tx, id, op.Number, func(o *Operation) {
		for _, note := range decision.Notes {
			o.add(tx.Now, note)
		}
		switch {
		case decision.Ended && decision.Failure == "":
			o.end(tx.Now, Done, "")
			record("finish", capitalized(op.String())+" is done.")
		case decision.Ended:
			o.end(tx.Now, Failed, decision.Failure)
			record("fail", capitalized(op.String())+" failed: "+decision.Failure)
		case blocked != "":
			if o.State != Blocked {
				record("block", capitalized(op.String())+" is blocked: "+blocked)
			}
			o.State, o.Reason = Blocked, blocked
		default:
			o.State, o.Reason = Running, ""
		}
	})
}
