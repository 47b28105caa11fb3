package store

import (
	"context"
	"math"
	"runtime"
	"sync"
	"time"
)

// Reading is nearly all the work that a request makes. Go runs goroutines in no order of merit, so a crowd of readers
// would make each of a failover's many small steps wait behind them. Hence users' reads take turns, on all cores but one.

const (
	// longestTurn keeps a long read, or one that waits for something else, from holding up the rest. It goes on beside them.
	longestTurn = 100 * time.Millisecond
	// UrgentStep is longer than a plan's step takes when its controllers answer at once.
	UrgentStep = 100 * time.Millisecond
	// longestYield is for how long after it came a read makes way for urgent work.
	longestYield = 500 * time.Millisecond
)

// NoteUrgency says that a plan has just taken a step, and may take the next at once.
func (s *Store) NoteUrgency() { s.urgentAt.Store(new(time.Now())) }

// SinceUrgency says how long ago that was, for work that can keep out of its way.
func (s *Store) SinceUrgency() time.Duration {
	if at := s.urgentAt.Load(); at != nil {
		return time.Since(*at)
	}
	return math.MaxInt64
}

func newTurns() chan struct{} { return make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1)) }

// turn is shared by one request's reads, so that none waits for itself.
type turn struct {
	mu    sync.Mutex
	reads int
	end   func()
}

type turnKey struct{}

// InTurn returns the context for a user's request: its Views and Updates wait for a turn.
func InTurn(ctx context.Context) context.Context { return context.WithValue(ctx, turnKey{}, new(turn)) }

// OutOfTurn undoes InTurn, for work that a plan may be waiting on.
func OutOfTurn(ctx context.Context) context.Context { return context.WithValue(ctx, turnKey{}, nil) }

func (s *Store) awaitTurn(ctx context.Context) (done func(), _ error) {
	t, _ := ctx.Value(turnKey{}).(*turn)
	if t == nil {
		return func() {}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reads == 0 {
		if err := s.takeTurn(ctx); err != nil {
			return nil, err
		}
		giveBack := sync.OnceFunc(func() { <-s.turns })
		overdue := time.AfterFunc(longestTurn, giveBack)
		t.end = func() { overdue.Stop(); giveBack() }
	}
	t.reads++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.reads--; t.reads == 0 {
			t.end()
		}
	}, nil
}

// takeTurn also waits for a plan to rest, but only on a node that is busy enough to have a queue.
func (s *Store) takeTurn(ctx context.Context) error {
	select {
	case s.turns <- struct{}{}:
		return nil
	default:
	}
	came := time.Now()
	select {
	case s.turns <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		left := min(UrgentStep-s.SinceUrgency(), longestYield-time.Since(came))
		if left <= 0 {
			return nil
		}
		time.Sleep(left)
	}
}
