package store

import (
	"bytes"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func digestOf(t *testing.T, s *Store) Digest {
	t.Helper()
	digest, err := s.DigestAt(t.Context(), s.Applied(), true, time.Minute)
	require.NoError(t, err)
	require.NotEmpty(t, digest.State)
	return digest
}

func TestADigestDependsOnTheRowsAndOnNothingElse(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "1"), newLease("b", "2"))
	seeded := newPeer(t, s)
	require.NoError(t, seeded.Restore(t.Context(), bytes.NewReader(saved(t, s, func() {}))))
	edit := func(statements string) {
		_, err := seeded.writer.ExecContext(t.Context(), statements)
		require.NoError(t, err)
	}
	edit("UPDATE goose_db_version SET tstamp = '2001-01-01'; UPDATE test_leases SET rowid = -rowid; ANALYZE")
	assert.Equal(t, digestOf(t, s), digestOf(t, seeded))

	seen := map[Digest]bool{digestOf(t, s): true}
	for _, statement := range []string{
		"UPDATE test_leases SET count = 1", "UPDATE test_leases SET secrets = NULL", "DELETE FROM guards",
		"UPDATE requests SET id = id || 'x'",
	} {
		edit(statement)
		assert.NotContains(t, seen, digestOf(t, seeded), statement)
		seen[digestOf(t, seeded)] = true
	}
	past, err := s.DigestAt(t.Context(), s.Applied()-1, true, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, Digest{Index: s.Applied()}, past)
}

func TestCopiesFromBeforeAMigrationLastNinetyDays(t *testing.T) {
	s, _ := newStore(t)
	require.NoError(t, s.TrimMigrationCopies(time.Now()))
	require.NoError(t, s.keepCopy(t.Context(), s.writer, "state-1.db"))
	path := filepath.Join(s.dir, copiesFolder, "state-1.db")
	require.NoError(t, s.TrimMigrationCopies(time.Now().AddDate(0, 0, 89)))
	assert.FileExists(t, path)
	require.NoError(t, s.TrimMigrationCopies(time.Now().AddDate(0, 0, 91)))
	assert.NoFileExists(t, path)
}
