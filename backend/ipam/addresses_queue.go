package ipam

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/backend/core/admission"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

const (
	// requestsPerEntry keeps an entry small, and allocationPatience bounds the wait for one.
	requestsPerEntry   = 256
	allocationPatience = time.Minute
	// entriesPerRun bounds what a run holds, and how long it reads one moment of the state.
	entriesPerRun = 48
)

// waiter is a caller of Allocate.
type waiter struct {
	wire.AllocationRequest
	ctx    context.Context
	subnet string

	// outcome is what the transaction under way would give the caller.
	outcome
	answered atomic.Bool
	served   chan outcome
}

type outcome struct {
	allocation *wire.Allocation
	err        error
}

// answer does nothing for a caller that has had its answer.
func (w *waiter) answer(with outcome) {
	if !w.answered.Swap(true) {
		w.served <- with
	}
}

func (w *waiter) isNamed() bool   { return w.Name != "" }
func (w *waiter) isCreated() bool { return w.allocation != nil && w.allocation.Created }

// allocationQueue holds the callers that came while an entry was being committed. They share the next one,
// so that they neither race for the lowest address nor each wait for the disk.
type allocationQueue struct {
	mu      sync.Mutex
	waiting []*waiter
	serving bool
	// joined has a value if someone may have joined since it was last read.
	joined chan struct{}
}

func newAllocationQueue() *allocationQueue { return &allocationQueue{joined: make(chan struct{}, 1)} }

// join reports whether the queue needs someone to serve it.
func (q *allocationQueue) join(w *waiter) (idle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	idle = !q.serving
	q.serving = true
	q.waiting = append(q.waiting, w)
	select {
	case q.joined <- struct{}{}:
	default:
	}
	return idle
}

func (q *allocationQueue) take(most int) (batch []*waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting), most)
	batch = q.waiting[:n:n]
	q.waiting = q.waiting[n:]
	return batch
}

// goOn reports whether anyone waits. If not, the queue's server must end.
func (q *allocationQueue) goOn() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.serving = len(q.waiting) > 0
	return q.serving
}

// serveQueue serves the first callers in an Update of their own. If more have come by then, it goes on with runs.
func (s *Addresses) serveQueue(ctx context.Context) {
	s.serveBatch(ctx, s.queue.take(requestsPerEntry))
	for s.queue.goOn() {
		if s.limiter.IsPlanMoving() { // a batch goes through admission control, and so gives way
			s.serveBatch(ctx, s.queue.take(requestsPerEntry))
			continue
		}
		for batch := range slices.Chunk(s.serveRun(ctx), requestsPerEntry) {
			s.serveBatch(ctx, batch)
		}
	}
}

// serveBatch answers callers, whatever their outcome.
func (s *Addresses) serveBatch(ctx context.Context, batch []*waiter) {
	err := guarded(ctx, func(ctx context.Context) error {
		return s.transactions.update(ctx, func(t *transaction) error {
			draws, taken := drawAll(t, batch), map[string]*state.IPaddr{}
			readTaken(t, draws, taken)
			grantAll(t, batch, draws, taken)
			return nil
		})
	})
	for _, w := range batch {
		if err != nil {
			w.outcome = outcome{err: err}
		}
		w.answer(w.outcome)
	}
}

// serveRun fills one entry with the callers that come while the one before is being committed. It reads a state from
// before they came, so it gives only new addresses, which the commit checks. It returns the callers that it leaves.
func (s *Addresses) serveRun(ctx context.Context) (left []*waiter) {
	run := &allocationRun{queue: s.queue, taken: map[string]*state.IPaddr{}}
	entries := 0
	err := guarded(admission.Exempt(ctx), func(ctx context.Context) error {
		return s.transactions.store.UpdateInSteps(ctx, store.Steps{
			Passing: []string{state.IPaddrsTable, state.AddressesTable, state.GapsTable},
			Step: func(tx *store.Tx, step *store.Step) (more bool, err error) {
				err = s.transactions.join(ctx, tx, func(t *transaction) error {
					more = run.fill(t, step)
					return nil
				})
				entries++
				return more && entries < entriesPerRun && !s.limiter.IsPlanMoving(), err
			},
		})
	})
	if len(run.callers) == 0 { // it could not begin, and the callers must hear why
		return s.queue.take(requestsPerEntry)
	}
	left = lists.Filter(run.callers, func(w *waiter) bool { return !w.answered.Load() })
	if err == nil || errors.Is(err, store.ErrStale) {
		return left
	}
	for _, w := range left { // their entry may yet take effect, so they must not get another
		w.answer(outcome{err: err})
	}
	return nil
}

// allocationRun is what the steps of a run share.
type allocationRun struct {
	queue   *allocationQueue
	callers []*waiter
	taken   map[string]*state.IPaddr
}

// fill takes callers until it is the step's turn. It reports whether there were any, and all got new addresses.
func (r *allocationRun) fill(t *transaction, step *store.Step) (allCreated bool) {
	first := len(r.callers)
	room := func() int { return first + requestsPerEntry - len(r.callers) }
	for open := true; open && room() > 0; {
		select {
		case <-r.queue.joined:
		case <-step.Turn:
			open = false
		}
		r.grant(t, r.queue.take(room()))
	}
	created := lists.Filter(r.callers[first:], (*waiter).isCreated)
	step.Committed = func() {
		for _, w := range created {
			w.answer(w.outcome)
		}
	}
	return len(created) > 0 && len(created) == len(r.callers[first:])
}

func (r *allocationRun) grant(t *transaction, batch []*waiter) {
	r.callers = append(r.callers, batch...)
	t.tx.Now = time.Now().UTC()
	draws := drawAll(t, batch)
	// A name that comes from a free address is hardly ever taken. If it is, the entry is stale.
	if slices.ContainsFunc(batch, (*waiter).isNamed) {
		readTaken(t, draws, r.taken)
	}
	grantAll(t, batch, draws, r.taken)
}

// guarded bounds the time of some work, and turns its panic into an error, as no request's handler is above it.
func guarded(ctx context.Context, work func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, allocationPatience)
	defer cancel()
	return work(ctx)
}
