package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
)

// This file is one round: decide, commit, and only then call.

// decided is one plan's step, on its way to the log.
type decided struct {
	engine.Decision
	id      string
	before  *state.Status
	machine *engine.Machine
}

func (d *decided) changesAnything() bool {
	return len(d.Notes) > 0 || !manifest.Equal(&d.before.Status, &d.Status)
}

func (r *Runner) stepDue(ctx context.Context, snapshot *state.Snapshot) error {
	now := r.Clock.Now()
	round := r.decide(snapshot, state.Voters(ctx, r.Cluster), now)
	if err := r.commit(ctx, snapshot, round); err != nil {
		for _, d := range round {
			r.withdraw(d)
		}
		return err
	}
	for _, d := range round {
		r.carryOut(ctx, d, now)
	}
	return nil
}

// decide steps each plan that is due. It stops at a read that fails, which commit then reports.
func (r *Runner) decide(snapshot *state.Snapshot, voters []engine.Voter, now engine.Now) (round []*decided) {
	for _, id := range slices.Sorted(maps.Keys(r.due)) {
		if r.due[id] > now.Elapsed {
			continue
		}
		around := snapshot.Surroundings(id, voters, r.Automatic)
		around.Forgets = func(controller string) bool {
			config := snapshot.Graph.Controllers[controller]
			return config != nil && r.Dispatcher.Types[config.Type].Forgets
		}
		plan := snapshot.Plan(id)
		if snapshot.Err() != nil {
			break
		}
		if plan == nil {
			r.forget(id)
			continue
		}
		if d := r.step(plan, around); d != nil {
			round = append(round, d)
		}
	}
	return round
}

func (r *Runner) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.due, id)
	delete(r.machines, id)
}

// retryPanic is the pause before a plan whose engine panicked is stepped again.
const retryPanic = 5 * time.Second

// step returns nil for a plan whose engine panics, so that the other plans go on.
func (r *Runner) step(p *state.PlanState, around engine.Surroundings) *decided {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := p.PlanRow.ID
	defer func() {
		if cause := recover(); cause != nil {
			r.Logger.Error("a step failed", "plan", id, "error", fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
			r.due[id] = r.Clock.Now().Elapsed + retryPanic
			delete(r.machines, id) // it would wait for ever for the calls that the step had decided on
		}
	}()
	if r.machines[id] == nil {
		r.machines[id] = engine.NewMachine(r.Clock.Now(), r.Cluster.Name(), r.term)
	}
	d := &decided{id: id, before: p.StatusRow, machine: r.machines[id]}
	d.Decision = d.machine.Step(r.Clock.Now(), p.PlanRow.Resolved, p.StatusRow.Status, around)
	// The plans that are stepped later in this round see this decision.
	p.Neighbour = engine.Neighbour{Plan: d.Status.InForce(p.PlanRow.Resolved), Status: d.Status}
	return d
}

var errOvertaken = errors.New("a command changed a plan while the engine decided")

// commit stores the decisions, if all that they rest on is unchanged.
func (r *Runner) commit(ctx context.Context, snapshot *state.Snapshot, round []*decided) error {
	if err := snapshot.Err(); err != nil {
		return err
	}
	changes := slices.DeleteFunc(slices.Clone(round), func(d *decided) bool { return !d.changesAnything() })
	if len(changes) == 0 {
		return nil
	}
	return r.Store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		// A plan that has just come to share a target is a neighbour that this round has not heard of.
		tx.ReadGuard(state.ConfigGuard)
		graph, err := r.Cache.Graph(ctx)
		if err != nil {
			return err
		}
		if graph != snapshot.Graph || !snapshot.Unchanged(tx) {
			return errOvertaken
		}
		for _, d := range changes {
			tx.Put(&state.Status{Row: d.before.Row, Status: d.Status})
			state.RecordDecision(ctx, tx, d.id, d.before.Status, d.Decision)
		}
		return nil
	})
}

// withdraw tells the engine that the calls of a decision that was not committed will not be made.
func (r *Runner) withdraw(d *decided) {
	for _, call := range d.Calls {
		r.answer(d, call, engine.Result{Withdrawn: true})
	}
}

func (r *Runner) answer(d *decided, call *engine.Call, result engine.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d.machine.Answer(r.Clock.Now(), call, result)
}

func (r *Runner) carryOut(ctx context.Context, d *decided, at engine.Now) {
	r.due[d.id] = at.Elapsed + d.Wait
	for _, note := range d.Notes {
		r.Logger.Info(note.Text, "plan", d.id)
	}
	for _, call := range d.Calls {
		r.calls.Go(func() {
			result := r.Dispatcher.Call(ctx, d.id, call, call.Deadline-r.Clock.Now().Elapsed)
			r.answer(d, call, result)
			r.addNews(func(n *news) { n.answered = append(n.answered, d.id) })
		})
	}
	if d.HandOverTo == "" || !r.Cluster.IsLeader() {
		return
	}
	if err := r.Cluster.HandOver(ctx, d.HandOverTo, "plan "+d.id+" is about to fence this node"); err != nil {
		r.Logger.Warn("the hand-over failed", "error", err)
	}
}
