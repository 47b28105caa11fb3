package store

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
)

func TestConcurrentUpdatesLoseNoIncrement(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"))
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
					row, err := Get[lease](tx, "a")
					if err == nil {
						row.Count++
						tx.Put(row)
					}
					return err
				}))
			}
		})
	}
	writers.Wait()
	assert.Equal(t, 160, leases(t, s)[0].Count)
}

func TestAnUpdateRunsAgainOnlyIfWhatItDependsOnChanged(t *testing.T) {
	get := func(id string) func(*Tx) { return func(tx *Tx) { _, _ = Get[lease](tx, id) } }
	for name, c := range map[string]struct {
		read, meanwhile func(*Tx)
		runs            int
	}{
		"a row that it read is written": {get("a"), func(tx *Tx) { tx.Put(newLease("a", "2")) }, 2},
		"a row that it read is deleted": {get("a"), func(tx *Tx) { tx.Delete(newLease("a", "")) }, 2},
		"a row that it missed appears":  {get("b"), func(tx *Tx) { tx.Put(newLease("b", "2")) }, 2},
		"the row that it puts appears":  {func(*Tx) {}, func(tx *Tx) { tx.Put(newLease("mine", "2")) }, 2},
		"a set that it guards changes": {func(tx *Tx) { tx.ReadGuard("set") }, func(tx *Tx) {
			tx.BumpGuard("set")
			tx.Put(newLease("b", "2"))
		}, 2},
		"both only bump a guard": {func(tx *Tx) { tx.BumpGuard("set") }, func(tx *Tx) {
			tx.BumpGuard("set")
			tx.Put(newLease("b", "2"))
		}, 1},
		"another row is written": {get("a"), func(tx *Tx) { tx.Put(newLease("b", "2")) }, 1},
		"a peeked row is written": {
			func(tx *Tx) { _, _ = Get[lease](tx.Peek(), "a") }, func(tx *Tx) { tx.Put(newLease("a", "2")) }, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := newStore(t)
			put(t, s, newLease("a", "1"))
			runs := 0
			require.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
				c.read(tx)
				tx.Put(newLease("mine", "9"))
				runs++
				if runs > 1 {
					return nil
				}
				return s.Update(t.Context(), func(other *Tx) error { c.meanwhile(other); return nil })
			}))
			assert.Equal(t, c.runs, runs)
			assert.Equal(t, "9", addresses(t, s)["mine"])
		})
	}
}

func TestAUniqueIndexRejectsTheWholeEntry(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"))
	err := s.Update(t.Context(), func(tx *Tx) error {
		tx.Put(newLease("b", "2"))
		tx.Put(newLease("c", "1"))
		return nil
	})
	assert.True(t, fault.Is(err, fault.Conflict), err)
	assert.Equal(t, map[string]string{"a": "1"}, addresses(t, s))
	assert.NoError(t, s.Err())
}

func TestTwoRowsMayTradeAUniqueValue(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"), newLease("b", "2"))
	put(t, s, newLease("a", "2"), newLease("b", "1"))
	assert.Equal(t, map[string]string{"a": "2", "b": "1"}, addresses(t, s))
}

func TestAnUpdateSeesItsOwnWrites(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"), newLease("b", "2"))
	require.NoError(t, s.DryRun(t.Context(), func(tx *Tx) error {
		tx.Delete(newLease("a", ""))
		tx.Put(newLease("c", "1"))
		gone, errGet := Get[lease](tx, "a")
		assert.Nil(t, gone)
		holders, errSelect := Select[lease](tx, Match{"address": "1"})
		assert.Equal(t, []*lease{newLease("c", "1")}, holders)
		return errors.Join(errGet, errSelect)
	}))
}

func TestNothingReachesTheLogUnlessAnUpdateWritesAndSucceeds(t *testing.T) {
	s, log := newStore(t)
	before := len(log.entries)
	refusal := errors.New("no")
	write := func(err error) func(*Tx) error {
		return func(tx *Tx) error { tx.Put(newLease("a", "1")); return err }
	}
	require.NoError(t, s.DryRun(t.Context(), write(nil)))
	require.ErrorIs(t, s.Update(t.Context(), write(refusal)), refusal)
	require.NoError(t, s.Update(t.Context(), func(tx *Tx) error { tx.Delete(newLease("absent", "")); return nil }))
	assert.Len(t, log.entries, before)
}

func TestARowReadInAnEarlierUpdateCannotOverwriteANewerOne(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"))
	old := leases(t, s)[0]
	put(t, s, newLease("a", "2"))
	err := s.Update(t.Context(), func(tx *Tx) error { tx.Put(old); return nil })
	assert.True(t, fault.Is(err, fault.Conflict), err)
}

func TestWatchersHearOfCommittedRowsOfTheirTables(t *testing.T) {
	s, _ := newStore(t)
	var heard []Change
	stop := s.Watch(func(c Change) { heard = append(heard, c) }, "test_leases")
	s.Watch(func(c Change) { t.Errorf("heard of %v", c) }, "nodes")
	put(t, s, newLease("a", "1"))
	require.Error(t, s.Update(t.Context(), func(tx *Tx) error { tx.Put(newLease("b", "1")); return nil }))
	stop()
	put(t, s, newLease("c", "3"))
	assert.Equal(t, []Change{{"test_leases", "a"}}, heard)
}

func TestALargeEntryIsCompressed(t *testing.T) {
	s, log := newStore(t)
	rows := make([]*lease, 2000)
	for i := range rows {
		rows[i] = newLease("host-"+strconv.Itoa(i), strconv.Itoa(i))
	}
	put(t, s, rows...)
	assert.Len(t, leases(t, s), len(rows))
	assert.Less(t, len(log.entries[len(log.entries)-1]), 20*len(rows))
}

func TestAnUrgentUpdateDoesNotQueueBehindOthersThatLostARace(t *testing.T) {
	s, _ := newStore(t)
	s.retries <- struct{}{}
	attempts := 0
	require.NoError(t, s.UpdateUrgently(t.Context(), func(tx *Tx) error {
		_, err := Get[lease](tx, "a")
		attempts++
		if attempts == 1 {
			require.NoError(t, s.Update(t.Context(), func(rival *Tx) error { rival.Put(newLease("a", "1")); return nil }))
		}
		tx.Put(newLease("b", "2"))
		return err
	}))
	require.Equal(t, 2, attempts)
}
