package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachStepBuildsOnTheLastUnlessAnotherWriterCameBetween(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*Tx)
		steps     int
	}{
		"another row":            {func(tx *Tx) { tx.Put(newLease("other", "x")) }, 4},
		"a row of an early step": {func(tx *Tx) { tx.Put(newLease("step-0", "x")) }, 4},
		"the row of every step":  {func(tx *Tx) { tx.Put(&lease{Row: Row{ID: "counter"}, Address: "x", Count: 2}) }, 2},
		"the guard": {func(tx *Tx) {
			tx.BumpGuard("set")
			tx.Put(newLease("other", "x"))
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := newStore(t)
			put(t, s, newLease("counter", "c"), newLease("toggled", "t"))
			start, step := s.Applied(), 0
			passing := []string{"test_leases"}
			err := s.UpdateInSteps(t.Context(), Steps{Passing: passing, Step: func(tx *Tx, _ *Step) (bool, error) {
				if step == 2 {
					require.Eventually(t, func() bool { return s.Applied() == start+2 }, time.Minute, time.Millisecond)
					require.NoError(t, s.Update(t.Context(), func(tx *Tx) error { c.meanwhile(tx); return nil }))
				}
				counter, err := Get[lease](tx, "counter")
				require.NoError(t, err)
				counter.Count++
				tx.Put(counter)
				tx.Guard("set")
				tx.Insert(newLease(fmt.Sprint("step-", step), fmt.Sprint(step)))
				if step%2 == 0 {
					tx.Delete(newLease("toggled", ""))
				} else {
					tx.Insert(newLease("toggled", fmt.Sprint("t", step)))
				}
				step++
				return step < 4, nil
			}})
			if c.steps < 4 {
				require.ErrorIs(t, err, ErrStale)
			} else {
				require.NoError(t, err)
			}
			stored := addresses(t, s)
			assert.Equal(t, c.steps, leases(t, s)[0].Count)
			assert.Equal(t, fmt.Sprint("t", c.steps-1), stored["toggled"])
			assert.Contains(t, stored, fmt.Sprint("step-", c.steps-1))
			assert.NotContains(t, stored, fmt.Sprint("step-", c.steps))
		})
	}
}
