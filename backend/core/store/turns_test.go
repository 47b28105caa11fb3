package store

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyOtherUsersWaitForATurnAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, first := &Store{turns: make(chan struct{}, 1)}, InTurn(t.Context())
		wait := func(ctx context.Context) (time.Duration, func()) {
			start := time.Now()
			done, err := s.awaitTurn(ctx)
			require.NoError(t, err)
			return time.Since(start), done
		}
		_, endFirst := wait(first)
		for _, ctx := range []context.Context{first, t.Context(), OutOfTurn(InTurn(t.Context()))} {
			waited, done := wait(ctx)
			assert.Zero(t, waited)
			done()
		}
		waited, endSecond := wait(InTurn(t.Context()))
		assert.Equal(t, longestTurn, waited)
		endFirst()
		assert.Len(t, s.turns, 1, "a turn is given back once")
		endSecond()
		assert.Empty(t, s.turns)
	})
}

func TestAQueueMakesWayForAPlanButNotForEver(t *testing.T) {
	for steps, want := range map[int]time.Duration{1: UrgentStep, 100: longestYield} {
		synctest.Test(t, func(t *testing.T) {
			s, start := &Store{turns: make(chan struct{}, 1)}, time.Now()
			s.NoteUrgency()
			require.NoError(t, s.takeTurn(t.Context()))
			assert.Zero(t, time.Since(start), "with no queue nobody waits")
			var plan sync.WaitGroup
			plan.Go(func() {
				for step := range steps {
					s.NoteUrgency()
					if time.Sleep(10 * time.Millisecond); step == 0 {
						<-s.turns
					}
				}
			})
			require.NoError(t, s.takeTurn(t.Context()))
			assert.Equal(t, want, time.Since(start))
			plan.Wait()
		})
	}
}
