package store

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// overwritePage spoils the page on which some text stands.
func overwritePage(t *testing.T, path, text string) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(content), text)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt(bytes.Repeat([]byte{0xff}, 4096), int64(bytes.Index(content, []byte(text))/4096*4096))
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func TestDamageWhileRunningStopsTheStoreAndTheNextStartSetsTheFileAside(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, newLease("a", "on-the-page"))
	path := filepath.Join(s.dir, stateFile)
	_, err := s.writer.ExecContext(t.Context(), "PRAGMA wal_checkpoint(TRUNCATE)")
	require.NoError(t, err)
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	damage, err := s.Inspect(t.Context())
	require.NoError(t, err)
	require.Empty(t, damage)

	readers, err := s.reader.DB()
	require.NoError(t, err)
	readers.SetMaxIdleConns(0) // and with them the pages in memory
	overwritePage(t, path, "on-the-page")
	damage, err = s.Inspect(t.Context())
	require.NoError(t, err)
	assert.NotEmpty(t, damage)
	_, err = Select[lease](s.Reader(t.Context()), nil)
	require.Error(t, err)
	assert.ErrorContains(t, s.Err(), "state.db is damaged, and the next start rebuilds it")

	require.NoError(t, s.Close())
	require.NoError(t, os.WriteFile(path, sound, 0o600)) // as if the quick check missed it
	assert.Zero(t, openIn(t, s.dir).Applied())
	assert.FileExists(t, path+".damaged")
	assert.NoFileExists(t, filepath.Join(s.dir, condemnedFile))
}

func TestADamagedLocalFileIsRefusedAndKept(t *testing.T) {
	s, _ := newStore(t)
	require.NoError(t, s.SetSetting(t.Context(), "name", "on-the-page"))
	require.NoError(t, s.Close())
	overwritePage(t, filepath.Join(s.dir, localFile), "on-the-page")
	before := contentOf(t, s.dir)
	_, err := Open(t.Context(), s.dir, slog.New(slog.DiscardHandler))
	assert.ErrorContains(t, err, "local.db is damaged")
	assert.Equal(t, before, contentOf(t, s.dir))
}
