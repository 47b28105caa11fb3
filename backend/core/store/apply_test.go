package store

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/migrations"
)

func TestEveryNodeAppliesAndRejectsAlike(t *testing.T) {
	s, log := newStore(t)
	put(t, s, newLease("a", "1"))
	require.Error(t, s.Update(t.Context(), func(tx *Tx) error { tx.Put(newLease("b", "1")); return nil }))
	put(t, s, newLease("a", "2"), newLease("b", "1"))

	peer := newPeer(t, s)
	addLeases(t, peer)
	for range 2 { // a restart replays the log
		for i, entry := range log.entries {
			_ = peer.Apply(uint64(i+1), entry)
		}
	}
	require.NoError(t, peer.Err())
	assert.Equal(t, leases(t, s), leases(t, peer))
	assert.Equal(t, s.Applied(), peer.Applied())
}

func TestARequestThatIsCommittedTwiceAppliesOnce(t *testing.T) {
	s, log := newStore(t)
	put(t, s, newLease("a", "1"))
	create := log.entries[len(log.entries)-1]
	require.NoError(t, s.Update(t.Context(), func(tx *Tx) error { tx.Delete(newLease("a", "")); return nil }))
	require.NoError(t, log.Commit(t.Context(), create))
	assert.Empty(t, leases(t, s))
}

func TestAnEntryThatCannotBeAppliedStopsTheStore(t *testing.T) {
	unknownTable, err := (&entry{
		format:  migrations.Format(),
		Request: "r",
		Writes:  []write{{Row: versionedRow{Table: "absent", ID: "a"}}},
	}).encode()
	require.NoError(t, err)
	for cause, data := range map[string][]byte{
		"run a newer version": append(binary.AppendUvarint(nil, migrations.Format()+1), uncompressed, 0xa0),
		"has no header":       {},
		"no such table":       unknownTable,
	} {
		s, log := newStore(t)
		before := s.Applied()
		require.ErrorContains(t, log.Commit(t.Context(), data), cause)
		assert.Equal(t, before, s.Applied())
		<-s.Failed()
		assert.ErrorContains(t, s.Update(t.Context(), func(tx *Tx) error { tx.Put(newLease("a", "1")); return nil }), cause)
		_, err := s.Snapshot(t.Context())
		assert.ErrorContains(t, err, cause, "a snapshot would let the log drop the entry")
	}
}

func TestAppendsFormAChainAndTakeEachIDOnce(t *testing.T) {
	s, _ := newStore(t)
	for _, id := range []string{"one", "two", "one", "three"} {
		require.NoError(t, s.Update(t.Context(), func(tx *Tx) error { tx.Append("audit", id, `"`+id+`"`); return nil }))
	}
	var hashes []string
	require.NoError(t, s.Reader(t.Context()).DB().Table("audit").Order("seq").Pluck("hash", &hashes).Error)
	first := ChainHash("", 1, `"one"`)
	second := ChainHash(first, 2, `"two"`)
	assert.Equal(t, []string{first, second, ChainHash(second, 3, `"three"`)}, hashes)
}
