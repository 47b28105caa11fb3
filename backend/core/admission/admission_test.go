package admission

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyOtherUsersWaitForASlotAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Limiter{slots: make(chan struct{}, 1)}
		first := l.Limit(t.Context())
		enter := func(ctx context.Context) (time.Duration, func()) {
			start := time.Now()
			leave, err := Enter(ctx)
			require.NoError(t, err)
			return time.Since(start), leave
		}
		_, leaveFirst := enter(first)
		for _, ctx := range []context.Context{first, t.Context(), Exempt(l.Limit(t.Context()))} {
			waited, leave := enter(ctx)
			assert.Zero(t, waited)
			leave()
		}
		waited, leaveSecond := enter(l.Limit(t.Context()))
		assert.Equal(t, longestSlot, waited)
		leaveFirst()
		assert.Len(t, l.slots, 1, "a slot is freed once")
		leaveSecond()
		assert.Empty(t, l.slots)
	})
}

func TestAQueueWaitsForAPlanButNotForEver(t *testing.T) {
	for steps, want := range map[int]time.Duration{1: PlanStep, 100: longestYield} {
		synctest.Test(t, func(t *testing.T) {
			l := &Limiter{slots: make(chan struct{}, 1)}
			start := time.Now()
			l.NotePlanStep()
			require.NoError(t, l.acquire(t.Context()))
			assert.Zero(t, time.Since(start), "with no queue nobody waits")
			var plan sync.WaitGroup
			plan.Go(func() {
				for step := range steps {
					l.NotePlanStep()
					time.Sleep(10 * time.Millisecond)
					if step == 0 {
						<-l.slots
					}
				}
			})
			require.NoError(t, l.acquire(t.Context()))
			assert.Equal(t, want, time.Since(start))
			plan.Wait()
		})
	}
}
