// Package admission keeps users' requests from slowing a failover down.
//
// Reading is nearly all the work that a request causes. Go has no priorities among goroutines, so a crowd of
// readers would make each of a failover's many small steps wait behind them. A Limiter therefore lets users' reads
// run on all cores but one, and makes a queue of them wait while a plan is taking steps. It also bounds how many
// requests hold much memory at once, since a node that runs out of it stops feeding its dead-men.
package admission

import (
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// longestSlot is how long a read may keep others waiting. Up to mostOverdue longer ones go on beside them.
	longestSlot = 100 * time.Millisecond
	mostOverdue = 4
	// PlanStep is longer than a plan's step takes when its controllers answer at once.
	PlanStep = 100 * time.Millisecond
	// longestYield is for how long after it came a read waits for a plan.
	longestYield = 500 * time.Millisecond
)

// Limiter admits one node's reads.
type Limiter struct {
	// slots holds a token for each request that is reading.
	slots chan struct{}
	// overdue holds one for each read that has outlasted its slot, and bulk for each request that has called Bulk.
	overdue, bulk chan struct{}

	lastStep atomic.Pointer[time.Time]
}

// NewLimiter returns a limiter with a slot for each core but one.
func NewLimiter() *Limiter { return newLimiter(max(1, runtime.GOMAXPROCS(0)-1)) }

func newLimiter(slots int) *Limiter {
	return &Limiter{
		slots:   make(chan struct{}, slots),
		overdue: make(chan struct{}, mostOverdue),
		bulk:    make(chan struct{}, mostBulk),
	}
}

// NotePlanStep says that a plan has just taken a step, and may take the next at once.
func (l *Limiter) NotePlanStep() { l.lastStep.Store(new(time.Now())) }

// SincePlanStep says how long ago that was, for background work that can wait.
func (l *Limiter) SincePlanStep() time.Duration {
	at := l.lastStep.Load()
	if at == nil {
		return math.MaxInt64
	}
	return time.Since(*at)
}

// IsPlanMoving reports whether a plan's next step may come at once.
func (l *Limiter) IsPlanMoving() bool { return l.SincePlanStep() < PlanStep }

// request is one user's request. All its reads share one slot, so that it never waits for itself.
type request struct {
	limiter *Limiter

	mu      sync.Mutex
	reads   int
	release func()

	bulkMu sync.Mutex
	isBulk atomic.Bool
	ended  bool
}

type requestKey struct{}

// Limit returns the context for a user's request. Enter makes that request wait for a slot.
func (l *Limiter) Limit(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, &request{limiter: l})
}

// Exempt undoes Limit, for work that a plan may be waiting on.
func Exempt(ctx context.Context) context.Context { return context.WithValue(ctx, requestKey{}, nil) }

// Enter waits until a read may start. The caller calls leave when the read is over.
// A context that does not come from Limit never waits, and nor does a request that Bulk has let in.
func Enter(ctx context.Context) (leave func(), err error) {
	r, limited := ctx.Value(requestKey{}).(*request)
	if !limited || r.isBulk.Load() {
		return func() {}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reads == 0 {
		if err := r.limiter.acquire(ctx); err != nil {
			return nil, err
		}
		r.release = r.limiter.releaseOnce()
	}
	r.reads++
	return r.leave, nil
}

func (r *request) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads--
	if r.reads == 0 {
		r.release()
	}
}

// releaseOnce frees a slot when the function that it returns is called, or once the read can go on as an overdue one.
func (l *Limiter) releaseOnce() func() {
	over := make(chan struct{})
	timer := time.AfterFunc(longestSlot, func() {
		select {
		case l.overdue <- struct{}{}:
			<-l.slots
			<-over
			<-l.overdue
		case <-over:
			<-l.slots
		}
	})
	return func() {
		close(over)
		if timer.Stop() {
			<-l.slots
		}
	}
}

// acquire takes a slot. If it had to queue for one, the node is busy, and it also waits for plans to pause.
func (l *Limiter) acquire(ctx context.Context) error {
	select {
	case l.slots <- struct{}{}:
		return nil
	default:
	}
	came := time.Now()
	select {
	case l.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		left := min(PlanStep-l.SincePlanStep(), longestYield-time.Since(came))
		if left <= 0 {
			return nil
		}
		time.Sleep(left)
	}
}
