package store

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
)

const password = "correct-horse-battery"

func withPassword(row *lease, plain string) *lease {
	row.Login.Password = secret.New(plain)
	return row
}

func copyFile(t *testing.T, from, to, name string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(from, name))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(to, name), content, 0o600))
}

func TestASecretIsEncryptedInTheDatabaseTheLogAndSnapshots(t *testing.T) {
	s, log := newStore(t)
	put(t, s, withPassword(newLease("a", "plainly-visible"), password))
	assert.Equal(t, password, leases(t, s)[0].Login.Password.Reveal())

	unzipped, err := gzip.NewReader(bytes.NewReader(saved(t, s, func() {})[binary.Size(snapshotHeader{}):]))
	require.NoError(t, err)
	snapshot, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	require.NoError(t, s.Close())
	database, err := os.ReadFile(filepath.Join(s.dir, stateFile))
	require.NoError(t, err)
	for name, content := range map[string][]byte{
		"log":      bytes.Join(log.entries, nil),
		"snapshot": snapshot,
		"database": database,
	} {
		assert.True(t, bytes.Contains(content, []byte("plainly-visible")), "the %s is searched in the clear", name)
		assert.False(t, bytes.Contains(content, []byte(password)), "the %s holds the secret", name)
	}
	assert.Equal(t, password, leases(t, openIn(t, s.dir))[0].Login.Password.Reveal())
}

func TestAMaskIsNeverStoredInPlaceOfASecret(t *testing.T) {
	s, _ := newStore(t)
	err := s.Update(t.Context(), func(tx *Tx) error { tx.Put(withPassword(newLease("a", "1"), secret.Mask)); return nil })
	assert.ErrorContains(t, err, "is a mask")
}

func TestASecretCopiedToAnotherRowDoesNotOpen(t *testing.T) {
	s, _ := newStore(t)
	put(t, s, withPassword(newLease("a", "1"), password))
	_, err := s.writer.ExecContext(t.Context(), "UPDATE test_leases SET id = 'b'")
	require.NoError(t, err)
	_, err = Get[lease](s.Reader(t.Context()), "b")
	assert.ErrorContains(t, err, "the secrets of test_leases/b are damaged")
}

func TestAFolderDoesNotOpenWithoutItsOwnClusterKey(t *testing.T) {
	s, _ := newStore(t)
	other, _ := newStore(t)
	require.NoError(t, s.Close())
	copyFile(t, other.dir, s.dir, clusterKeyFile)
	_, err := Open(t.Context(), s.dir, slog.New(slog.DiscardHandler))
	require.ErrorIs(t, err, secret.ErrWrongClusterKey)

	require.NoError(t, os.Remove(filepath.Join(s.dir, clusterKeyFile)))
	_, err = Open(t.Context(), s.dir, slog.New(slog.DiscardHandler))
	assert.ErrorContains(t, err, "put the file back")
}
