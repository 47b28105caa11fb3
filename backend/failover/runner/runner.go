// Package runner does what plans need with nobody asking. On the leader it steps the engine, commits
// its decisions and makes its calls. On every node it fences the node's own site when quorum is lost.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
)

// Config is what the Runner stands on.
type Config struct {
	Store      *store.Store
	Cluster    *cluster.Cluster
	Cache      *state.Cache
	Dispatcher *dispatch.Dispatcher
	Clock      dispatch.Clock
	Logger     *slog.Logger
	// Automatic lets this node, while it leads, start failovers by itself.
	Automatic bool
}

// Runner steps the plans on the leader. Each round steps those that are due, one after another, and commits all
// their decisions in one entry before it makes any call. So plans that share a fence see each other's decisions,
// and two hundred plans wait for the disk no more often than one.
type Runner struct {
	Config
	task  reconcile.Task
	calls sync.WaitGroup

	// mu guards the term and the machines. It is never held across I/O.
	mu       sync.Mutex
	term     uint64
	machines map[string]*engine.Machine

	// These belong to the rounds, which never overlap.
	due   map[string]time.Duration
	graph *state.Graph

	newsLock sync.Mutex
	news     news
}

// news is what has happened since a round began.
type news struct {
	// answered lists the plans whose calls have ended. They need a step.
	answered []string
	// changed lists the plans whose status has changed. They need a step, and so do the plans that watch them.
	changed []string
	// all says that every plan needs a step.
	all bool
}

// Start registers a runner with the queue, and lets other nodes ask it to confirm calls.
func Start(config Config, queue *reconcile.Queue) *Runner {
	r := &Runner{Config: config}
	r.task = queue.RegisterTask("plans", nil, r.round)
	r.Store.Watch(r.noteChange, state.StatusesTable, state.PlansTable, state.ControllersTable, cluster.NodesTable)
	r.Cluster.Watch(func(cluster.Event) {
		r.addNews(func(n *news) { n.all = true })
	})
	cluster.Handle(r.Cluster, dispatch.ConfirmMethod, r.confirm)
	return r
}

// Wait returns once the calls that are under way have ended. Call it after the queue has stopped.
func (r *Runner) Wait() { r.calls.Wait() }

func (r *Runner) noteChange(change store.Change) {
	r.addNews(func(n *news) {
		if change.Table != state.StatusesTable || change.ID == "" {
			n.all = true
		}
		if !n.all {
			n.changed = append(n.changed, change.ID)
		}
	})
}

func (r *Runner) addNews(add func(*news)) {
	r.newsLock.Lock()
	add(&r.news)
	r.newsLock.Unlock()
	r.task.Wake()
}

func (r *Runner) takeNews() news {
	r.newsLock.Lock()
	defer r.newsLock.Unlock()
	taken := r.news
	r.news = news{}
	return taken
}

// retryRound is the pause after a round that failed. The queue's own backoff would grow far too long for a failover.
const retryRound = 100 * time.Millisecond

func (r *Runner) round(ctx context.Context) (reconcile.Result, error) {
	heard := r.takeNews()
	if r.Cluster.Term() == 0 {
		r.setTerm(0)
		return reconcile.After(time.Second), nil
	}
	err := r.runRound(ctx, heard)
	if errors.Is(err, errOvertaken) {
		return reconcile.After(0), nil
	}
	if err != nil {
		r.Logger.Debug("a round of the plans failed", "error", err)
		return reconcile.After(retryRound), nil
	}
	soonest, now := time.Hour, r.Clock.Now()
	for _, at := range r.due {
		soonest = min(soonest, at-now.Elapsed)
	}
	return reconcile.After(soonest), nil
}

func (r *Runner) runRound(ctx context.Context, heard news) error {
	if r.term == 0 || r.term != r.Cluster.Term() {
		term, err := r.Cluster.ConfirmLeader(ctx)
		r.setTerm(term)
		if err != nil {
			return err
		}
	}
	ctx = cluster.InTerm(ctx, r.term)
	snapshot, err := r.Cache.Snapshot(ctx)
	if err != nil {
		r.graph = nil // so that the next round steps every plan, and the news is not lost
		return err
	}
	r.markDue(snapshot.Graph, heard)
	return r.stepDue(ctx, snapshot)
}

// setTerm forgets all that was known under an earlier leadership.
func (r *Runner) setTerm(term uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.term = term
	r.machines = map[string]*engine.Machine{}
	r.due = map[string]time.Duration{}
	r.graph = nil
}

// markDue marks the plans that the news concerns as due.
func (r *Runner) markDue(graph *state.Graph, heard news) {
	mark := func(ids []string) {
		for _, id := range ids {
			r.due[id] = 0
		}
	}
	if heard.all || graph != r.graph {
		r.graph = graph
		mark(graph.Plans)
		return
	}
	mark(heard.answered)
	mark(heard.changed)
	for _, id := range heard.changed {
		mark(graph.Watchers[id])
	}
}

// confirm tells a node, just before it makes a call, whether the call is still wanted.
func (r *Runner) confirm(ctx context.Context, _ string, asked dispatch.Confirmation) (bool, error) {
	term, err := r.Cluster.ConfirmLeader(ctx)
	if err != nil {
		return false, err
	}
	// Not from the cache: that may be a moment behind an entry that was just applied.
	status, err := state.ReadStatus(r.Store.Reader(ctx), asked.Plan)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	machine := r.machines[asked.Plan]
	if term != r.term || machine == nil {
		return false, nil
	}
	return machine.Confirms(r.Clock.Now(), status.Status, asked.Call), nil
}
