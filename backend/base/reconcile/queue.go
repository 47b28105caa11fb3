package reconcile

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"
)

// Queue runs reconcilers.
type Queue struct {
	logger *slog.Logger
	loops  []*Loop
}

// NewQueue returns a queue with no reconcilers.
func NewQueue(logger *slog.Logger) *Queue { return &Queue{logger: logger} }

// Register adds a reconciler. It must be called before Run.
func (q *Queue) Register(r Reconciler) *Loop {
	r.Resync = cmp.Or(r.Resync, 10*time.Minute)
	r.Workers = cmp.Or(r.Workers, 1)
	r.MaxBackoff = cmp.Or(r.MaxBackoff, 30*time.Second)
	loop := &Loop{
		reconciler: r,
		logger:     q.logger.With("reconciler", r.Name),
		keys:       map[string]*keyState{},
		work:       make(chan struct{}, 1),
		wakeAll:    make(chan struct{}, 1),
		nudge:      make(chan struct{}, 1),
	}
	q.loops = append(q.loops, loop)
	return loop
}

// Run runs passes until ctx ends, and returns when the last has.
func (q *Queue) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, loop := range q.loops {
		running.Go(func() { loop.dispatch(ctx) })
		running.Go(func() { loop.resync(ctx) })
	}
	running.Wait()
}
