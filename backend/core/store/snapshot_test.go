package store

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/migrations"
)

func saved(t *testing.T, s *Store, meanwhile func()) []byte {
	t.Helper()
	snapshot, err := s.Snapshot(t.Context())
	require.NoError(t, err)
	defer snapshot.Release()
	meanwhile()
	var out bytes.Buffer
	require.NoError(t, snapshot.Save(&out))
	return out.Bytes()
}

func TestASnapshotHoldsTheStateOfOneMoment(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"))
	index := s.Applied()
	snapshot := saved(t, s, func() { put(t, s, newLease("b", "2")) })

	peer := newPeer(t, s)
	var heard []Change
	peer.Watch(func(c Change) { heard = append(heard, c) }, "test_leases")
	require.NoError(t, peer.Restore(t.Context(), bytes.NewReader(snapshot)))
	assert.Equal(t, map[string]string{"a": "1"}, addresses(t, peer))
	assert.Equal(t, index, peer.Applied())
	assert.Equal(t, []Change{{Table: "test_leases"}}, heard)

	require.NoError(t, s.Restore(t.Context(), bytes.NewReader(snapshot)))
	assert.Len(t, leases(t, s), 2, "an older snapshot must not rewind the state")
}

func TestABadSnapshotChangesNothing(t *testing.T) {
	s, _ := newStore(t)
	good := saved(t, s, func() {})
	newer := bytes.Clone(good)
	binary.BigEndian.PutUint64(newer[len(snapshotMagic):], migrations.Format()+1)
	for cause, snapshot := range map[string][]byte{
		"not a Holdfast snapshot": []byte("a file of some other kind, and long enough"),
		"run a newer version":     newer,
		"unexpected EOF":          good[:len(good)-20],
	} {
		peer := newPeer(t, s)
		assert.ErrorContains(t, peer.Restore(t.Context(), bytes.NewReader(snapshot)), cause)
		assert.Zero(t, peer.Applied())
	}
}
