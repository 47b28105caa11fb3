package store

import (
	"crypto/sha256"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFolderFromANewerVersionIsRefused(t *testing.T) {
	for cause, age := range map[string]func(*Store) error{
		"run a newer version": func(s *Store) error {
			_, err := s.writer.ExecContext(t.Context(), "UPDATE position SET format = format + 1")
			return err
		},
		"written by a newer Holdfast": func(s *Store) error {
			return s.Local(t.Context()).Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)").Error
		},
	} {
		s, _ := newStore(t)
		require.NoError(t, age(s))
		require.NoError(t, s.Close())
		before := contentOf(t, s.dir)
		_, err := Open(t.Context(), s.dir, slog.New(slog.DiscardHandler))
		assert.ErrorContains(t, err, cause)
		assert.Equal(t, before, contentOf(t, s.dir))
	}
}

func contentOf(t *testing.T, dir string) (sums [][32]byte) {
	for _, name := range Files {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		sums = append(sums, sha256.Sum256(content))
	}
	return sums
}

func TestAnEntryMadeBeforeAMigrationIsStale(t *testing.T) {
	s, _ := newStore(t)
	early := &entry{format: s.Format() - 1, Writes: []write{{Row: versionedRow{Table: "test_leases", ID: "a"}}}}
	require.ErrorIs(t, s.commit(t.Context(), early), ErrStale)
	assert.Empty(t, leases(t, s))
}
