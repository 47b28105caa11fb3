package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const firstBackoff = 100 * time.Millisecond

var (
	passesMade = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "holdfast_reconcile_passes_total",
		Help: "Passes that a reconciler has made.",
	}, []string{"reconciler"})
	passesFailed = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "holdfast_reconcile_failures_total",
		Help: "Those that ended in an error.",
	}, []string{"reconciler"})
)

// Loop is one reconciler's part of the queue.
type Loop struct {
	reconciler Reconciler
	logger     *slog.Logger
	work       chan struct{} // signals that a pass may be ready to start
	wakeAll    chan struct{}
	nudge      chan struct{}

	mu     sync.Mutex
	ready  []string
	active int
	keys   map[string]*keyState // keys at rest are absent
}

type keyState struct {
	woken   bool // it needs a pass that has not begun
	running bool
	backoff time.Duration
	timer   *time.Timer
}

// Wake asks for a pass over a key, and never blocks. The empty key wakes all,
// so a store.Change's ID can be passed as it is.
func (l *Loop) Wake(key string) {
	if key == "" {
		signal(l.wakeAll)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wake(key)
}

// Nudge brings a resync forward. Unlike a wake-up, it leaves a key that failed to its backoff.
func (l *Loop) Nudge() { signal(l.nudge) }

func (l *Loop) wake(key string) {
	state := l.keys[key]
	if state == nil {
		state = &keyState{}
		l.keys[key] = state
	}
	if !state.woken && !state.running {
		l.ready = append(l.ready, key)
		signal(l.work)
	}
	state.woken = true
}

// wakeIfAtRest leaves alone a key that has a pass coming. A pass under way may have missed the cause.
func (l *Loop) wakeIfAtRest(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.keys[key]
	if state == nil || state.running && state.backoff == 0 {
		l.wake(key)
	}
}

func (l *Loop) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for ctx.Err() == nil {
		if key, ok := l.next(); ok {
			running.Go(func() {
				result, err := l.pass(ctx, key)
				passesMade.WithLabelValues(l.reconciler.Name).Inc()
				if err != nil && ctx.Err() == nil {
					passesFailed.WithLabelValues(l.reconciler.Name).Inc()
					l.logger.Warn("pass failed", "key", key, "error", err)
				}
				l.finish(key, result, err)
			})
			continue
		}
		select {
		case <-l.work:
		case <-ctx.Done():
		}
	}
}

func (l *Loop) next() (key string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.ready) == 0 || l.active == l.reconciler.Workers {
		return "", false
	}
	key = l.ready[0]
	l.ready = l.ready[1:]
	l.active++
	state := l.keys[key]
	state.woken = false
	state.running = true
	if state.timer != nil {
		state.timer.Stop()
	}
	return key, true
}

func (l *Loop) pass(ctx context.Context, key string) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return l.reconciler.Pass(ctx, key)
}

func (l *Loop) finish(key string, result Result, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer signal(l.work)
	l.active--
	state := l.keys[key]
	state.running = false
	if err != nil {
		state.backoff = min(max(2*state.backoff, firstBackoff), l.reconciler.MaxBackoff)
		result = After(state.backoff)
	} else {
		state.backoff = 0
	}
	switch {
	case state.woken:
		l.ready = append(l.ready, key)
	case result.after > 0:
		state.timer = time.AfterFunc(result.after, func() { l.Wake(key) })
	default:
		delete(l.keys, key)
	}
}

func (l *Loop) resync(ctx context.Context) {
	if l.reconciler.Keys == nil {
		return
	}
	wake := l.wakeIfAtRest
	for {
		wait := l.reconciler.Resync
		keys, err := l.reconciler.Keys(ctx)
		for _, key := range keys {
			wake(key)
		}
		if err == nil {
			wake = l.wakeIfAtRest
		} else if ctx.Err() == nil {
			l.logger.Warn("listing the keys failed", "error", err)
			wait = time.Second
		}
		select {
		case <-time.After(wait):
		case <-l.nudge:
		case <-l.wakeAll:
			wake = l.Wake
		case <-ctx.Done():
			return
		}
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
