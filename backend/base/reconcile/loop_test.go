package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// passes records when each pass began. The tests run on synctest's clock, so no real time goes by.
type passes struct {
	*Loop
	mu    sync.Mutex
	start time.Time
	at    []time.Duration
}

func run(t *testing.T, r Reconciler, pass func(n int) (Result, error)) *passes {
	p := &passes{start: time.Now()}
	queue := NewQueue(slog.New(slog.DiscardHandler))
	r.Pass = func(context.Context, string) (Result, error) {
		p.mu.Lock()
		p.at = append(p.at, time.Since(p.start))
		n := len(p.at)
		p.mu.Unlock()
		return pass(n)
	}
	p.Loop = queue.Register(r)
	go queue.Run(t.Context())
	return p
}

func (p *passes) after(wait time.Duration) []time.Duration {
	time.Sleep(wait)
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.at
}

func milliseconds(all ...time.Duration) []time.Duration {
	for i := range all {
		all[i] *= time.Millisecond
	}
	return all
}

func oneKey(context.Context) ([]string, error) { return []string{"a"}, nil }

func slowPass(int) (Result, error) {
	time.Sleep(time.Second)
	return Done, nil
}

func TestWakeUpsDuringAPassGiveOneMorePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := run(t, Reconciler{Workers: 4}, slowPass)
		for range 10 {
			p.Wake("a")
			synctest.Wait()
		}
		assert.Equal(t, milliseconds(0, 1000), p.after(time.Hour))
	})
}

func TestWorkersBoundThePassesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := run(t, Reconciler{Workers: 2}, slowPass)
		for _, key := range []string{"a", "b", "c"} {
			p.Wake(key)
		}
		assert.Equal(t, milliseconds(0, 0, 1000), p.after(time.Hour))
	})
}

func TestErrorsAndPanicsAreRetriedWithCappedBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := run(t, Reconciler{MaxBackoff: 300 * time.Millisecond}, func(n int) (Result, error) {
			switch n {
			case 2:
				panic("a fault in one pass")
			case 5:
				return After(time.Second), nil
			case 7:
				return Done, nil
			}
			return Done, errors.New("not yet")
		})
		p.Wake("a")
		assert.Equal(t, milliseconds(0, 100, 300, 600, 900, 1900, 2000), p.after(time.Hour))
	})
}

func TestAResyncVisitsEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := run(t, Reconciler{Keys: oneKey, Resync: time.Second}, func(int) (Result, error) { return Done, nil })
		assert.Equal(t, milliseconds(0, 1000, 2000), p.after(2500*time.Millisecond))
	})
}

func TestRunReturnsOnlyAfterTheLastPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := NewQueue(slog.New(slog.DiscardHandler))
		start := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		queue.Register(Reconciler{Keys: oneKey, Pass: func(context.Context, string) (Result, error) {
			cancel()
			return slowPass(0)
		}})
		queue.Run(ctx)
		assert.Equal(t, time.Second, time.Since(start))
	})
}
