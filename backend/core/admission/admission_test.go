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
		l := newLimiter(1)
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
			l := newLimiter(1)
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

func TestLongReadsAndBulkRequestsAreFewAtOnce(t *testing.T) {
	for most, begin := range map[int]func(context.Context) (func(), error){
		mostOverdue + 1: Enter,
		mostBulk:        func(ctx context.Context) (func(), error) { return func() { End(ctx) }, Bulk(ctx) },
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(1)
			begun := make(chan func(), 12)
			for range cap(begun) {
				go func() {
					end, err := begin(l.Limit(t.Context()))
					assert.NoError(t, err)
					begun <- end
				}()
			}
			for left := cap(begun); left > 0; left-- {
				time.Sleep(time.Minute)
				require.Len(t, begun, min(most, left))
				(<-begun)()
			}
			synctest.Wait()
			assert.Zero(t, len(l.slots)+len(l.overdue)+len(l.bulk))
		})
	}
}

func TestALargeWriteWaitsForPlansButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(1)
		wait := func(ctx context.Context, steps int) time.Duration {
			start := time.Now()
			var plan sync.WaitGroup
			defer plan.Wait()
			plan.Go(func() {
				for range steps {
					l.NotePlanStep()
					time.Sleep(planPause / 3)
				}
			})
			synctest.Wait()
			require.NoError(t, GiveWay(ctx))
			return time.Since(start)
		}
		assert.Zero(t, wait(l.Limit(t.Context()), 0))
		assert.Zero(t, wait(Exempt(l.Limit(t.Context())), 1))
		assert.Equal(t, planPause, wait(l.Limit(t.Context()), 1))
		assert.Equal(t, longestWayGiven, wait(l.Limit(t.Context()), 100))
	})
}
