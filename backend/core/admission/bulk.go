package admission

import (
	"context"
	"time"
)

const (
	mostBulk = 2
	// planPause is how long no plan must have taken a step, for its operation to count as over or as waiting for long.
	planPause = time.Second
	// longestWayGiven keeps plans that never rest from holding up a large write for ever.
	longestWayGiven = 5 * time.Second
)

// Bulk waits until a request may hold an answer that grows with the fleet. It may then do so until End.
func Bulk(ctx context.Context) error {
	r, limited := ctx.Value(requestKey{}).(*request)
	if !limited || r.isBulk.Load() {
		return nil
	}
	r.bulkMu.Lock()
	defer r.bulkMu.Unlock()
	if r.isBulk.Load() || r.ended {
		return nil
	}
	select {
	case r.limiter.bulk <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	r.isBulk.Store(true)
	return r.limiter.awaitPause(ctx, PlanStep, longestYield)
}

// IsBulk reports whether Bulk has let a request in.
func IsBulk(ctx context.Context) bool {
	r, limited := ctx.Value(requestKey{}).(*request)
	return limited && r.isBulk.Load()
}

// End says that a request has been answered.
func End(ctx context.Context) {
	r, limited := ctx.Value(requestKey{}).(*request)
	if !limited {
		return
	}
	r.bulkMu.Lock()
	defer r.bulkMu.Unlock()
	r.ended = true
	if r.isBulk.Swap(false) {
		<-r.limiter.bulk
	}
}

// GiveWay waits for plans to pause. A user's large write does that first, as their entries would queue behind it.
func GiveWay(ctx context.Context) error {
	r, limited := ctx.Value(requestKey{}).(*request)
	if !limited {
		return nil
	}
	return r.limiter.awaitPause(ctx, planPause, longestWayGiven)
}

// GiveWayBriefly is GiveWay for one of many small writes.
func GiveWayBriefly(ctx context.Context) error {
	r, limited := ctx.Value(requestKey{}).(*request)
	if !limited {
		return nil
	}
	return r.limiter.awaitPause(ctx, PlanStep, longestYield)
}

func (l *Limiter) awaitPause(ctx context.Context, pause, patience time.Duration) error {
	for came := time.Now(); ; {
		left := min(pause-l.SincePlanStep(), patience-time.Since(came))
		if left <= 0 {
			return nil
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
