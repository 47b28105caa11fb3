package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
)

// runner steps the plans on the leader. Each round steps those that are due, one after another, and commits all their
// decisions in one entry before it makes any call. So plans that share a fence see each other's decisions, and two hundred
// plans wait for the disk no more often than one.
type runner struct {
	*Service
	task reconcile.Task

	// mu guards the machines. It is never held across I/O.
	mu       sync.Mutex
	term     uint64
	machines map[string]*engine.Machine

	// These belong to the rounds, which never overlap.
	due   map[string]time.Duration
	graph *planGraph

	newsLock sync.Mutex
	news     news
}

// news is what has happened since a round began.
type news struct {
	// answered plans need a step, and changed ones need their neighbours to take one too.
	answered, changed []string
	all               bool
}

func newRunner(s *Service) *runner {
	r := &runner{Service: s}
	r.task = s.config.Queue.RegisterTask("plans", nil, r.round)
	s.store.Watch(func(change store.Change) {
		r.tell(func(n *news) {
			if n.all = n.all || change.Table != StatusesTable || change.ID == ""; !n.all {
				n.changed = append(n.changed, change.ID)
			}
		})
	}, StatusesTable, PlansTable, ControllersTable, cluster.Weather, cluster.NodesTable)
	return r
}

func (r *runner) tell(add func(*news)) {
	r.newsLock.Lock()
	add(&r.news)
	r.newsLock.Unlock()
	r.task.Wake()
}

func (r *runner) takeNews() (taken news) {
	r.newsLock.Lock()
	defer r.newsLock.Unlock()
	taken, r.news = r.news, news{}
	return taken
}

// retryRound is the pause after a round that failed. The queue's own backoff would grow far too long for a failover.
const retryRound = 100 * time.Millisecond

func (r *runner) round(ctx context.Context) (reconcile.Result, error) {
	heard := r.takeNews()
	if r.cluster.Term() == 0 {
		r.setTerm(0)
		return reconcile.After(time.Second), nil
	}
	err := r.prepare(ctx, heard)
	if err == nil {
		err = r.stepDue(cluster.InTerm(ctx, r.term))
	}
	switch {
	case errors.Is(err, errOvertaken):
		return reconcile.After(0), nil
	case err != nil:
		r.config.Logger.Debug("a round of the plans failed", "error", err)
		return reconcile.After(retryRound), nil
	}
	soonest := time.Hour
	for _, at := range r.due {
		soonest = min(soonest, at-r.now().Elapsed)
	}
	return reconcile.After(soonest), nil
}

func (r *runner) setTerm(term uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.term, r.machines, r.due, r.graph = term, map[string]*engine.Machine{}, map[string]time.Duration{}, nil
}

// prepare marks the plans that the news concerns as due.
func (r *runner) prepare(ctx context.Context, heard news) error {
	if r.term == 0 || r.term != r.cluster.Term() {
		term, err := r.cluster.ConfirmLeader(ctx)
		if r.setTerm(term); err != nil {
			return err
		}
	}
	graph, err := r.graphs.Get(ctx)
	if err != nil {
		r.graph = nil
		return err
	} else if graph != r.graph {
		r.graph, heard.all = graph, true
	}
	concerned := slices.Concat(heard.answered, heard.changed)
	if heard.all {
		concerned = r.graph.ids
	}
	for _, id := range heard.changed {
		for _, watcher := range r.graph.watchers[id] {
			r.due[watcher] = 0
		}
	}
	for _, id := range concerned {
		r.due[id] = 0
	}
	return nil
}

// decided is one plan's step, on its way to the log.
type decided struct {
	engine.Decision
	id      string
	before  *statusRow
	machine *engine.Machine
}

func (r *runner) stepDue(ctx context.Context) error {
	view, now := r.newView(ctx, r.graph), r.now()
	var round []decided
	for _, id := range slices.Sorted(maps.Keys(r.due)) {
		if r.due[id] > now.Elapsed {
			continue
		}
		around := view.surroundings(id)
		if own := view.plan(id); own != nil && view.err == nil {
			round = append(round, r.step(own, around)...)
		} else if view.err == nil {
			r.forget(id)
		}
	}
	err := view.err
	if err == nil {
		err = r.commit(ctx, view, round)
	}
	for _, d := range round {
		if err != nil {
			r.withdraw(d)
		} else {
			r.carryOut(ctx, d, now)
		}
	}
	return err
}

func (r *runner) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.due, id)
	delete(r.machines, id)
}

// step gives no decision for a plan whose engine panics, and the others go on.
func (r *runner) step(p *viewed, around engine.Surroundings) []decided {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := p.row.ID
	defer func() {
		if cause := recover(); cause != nil {
			r.config.Logger.Error("a step failed", "plan", id, "error", fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
			r.due[id] = r.now().Elapsed + 5*time.Second
			delete(r.machines, id) // it would wait for ever for the calls that the step had decided on
		}
	}()
	if r.machines[id] == nil {
		r.machines[id] = engine.NewMachine(r.now(), r.cluster.Name(), r.term)
	}
	d := decided{id: id, before: p.status, machine: r.machines[id]}
	d.Decision = d.machine.Step(r.now(), p.row.Resolved, p.status.Status, around)
	p.Neighbour = engine.Neighbour{Plan: d.Status.InForce(p.row.Resolved), Status: d.Status}
	return []decided{d}
}

var errOvertaken = errors.New("a command changed a plan while the engine decided")

// commit stores the decisions, if all that they rest on is unchanged.
func (r *runner) commit(ctx context.Context, view *planView, round []decided) error {
	round = slices.DeleteFunc(slices.Clone(round), func(d decided) bool { return len(d.Notes) == 0 && manifest.Equal(&d.before.Status, &d.Status) })
	if len(round) == 0 {
		return nil
	}
	return r.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		// A plan that has just come to share a target is a neighbour that this round has not heard of.
		tx.ReadGuard(configGuard)
		if graph, err := r.graphs.Get(ctx); err != nil || graph != view.graph || !view.unchanged(tx) {
			return cmp.Or(err, errOvertaken)
		}
		for _, d := range round {
			tx.Put(&statusRow{Row: d.before.Row, Status: d.Status})
			recordDecision(ctx, tx, d.id, d.before.Status, d.Decision)
		}
		return nil
	})
}

func (r *runner) withdraw(d decided) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, call := range d.Calls {
		d.machine.Answer(r.now(), call, engine.Result{Withdrawn: true})
	}
}

func (r *runner) carryOut(ctx context.Context, d decided, at engine.Now) {
	r.due[d.id] = at.Elapsed + d.Wait
	for _, note := range d.Notes {
		r.config.Logger.Info(note.Text, "plan", d.id)
	}
	for _, call := range d.Calls {
		r.flying.Go(func() {
			result := r.dispatch(ctx, d.id, call, call.Deadline-r.now().Elapsed)
			r.mu.Lock()
			d.machine.Answer(r.now(), call, result)
			r.mu.Unlock()
			r.tell(func(n *news) { n.answered = append(n.answered, d.id) })
		})
	}
	if d.HandOverTo != "" && r.cluster.IsLeader() {
		if err := r.cluster.HandOver(ctx, d.HandOverTo, "plan "+d.id+" is about to fence this node"); err != nil {
			r.config.Logger.Warn("the hand-over failed", "error", err)
		}
	}
}

// confirmation asks whether a call is still wanted.
type confirmation struct {
	Plan string
	Call engine.CallID
}

func (r *runner) confirm(ctx context.Context, _ string, asked confirmation) (bool, error) {
	term, err := r.cluster.ConfirmLeader(ctx)
	if err != nil {
		return false, err
	}
	// Not from the cache: that may be a moment behind an entry that was just applied.
	status, err := readStatus(r.store.Reader(ctx), asked.Plan)
	r.mu.Lock()
	defer r.mu.Unlock()
	machine := r.machines[asked.Plan]
	return err == nil && term == r.term && machine != nil && machine.Confirms(r.now(), status.Status, asked.Call), err
}
