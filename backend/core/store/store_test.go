package store

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
	"holdfast/migrations"
)

// lease is the tests' model: it has a unique column and a secret.
type lease struct {
	Row
	Sealed
	Address string
	Count   int
	Login   struct {
		Password secret.Value `json:"password,omitzero"`
	} `gorm:"serializer:json"`
}

func (lease) TableName() string { return "test_leases" }

func newLease(id, address string) *lease { return &lease{Row: Row{ID: id}, Address: address} }

// listLog commits in the order of the calls, and keeps the entries for other stores to apply.
type listLog struct {
	mu      sync.Mutex
	store   *Store
	entries [][]byte
}

func (*listLog) CatchUp(context.Context) error { return nil }

func (l *listLog) Commit(_ context.Context, entry []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
	return l.store.Apply(uint64(len(l.entries)), entry)
}

func openIn(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() }) // a test may have closed it already
	return s
}

func addLeases(t *testing.T, s *Store) {
	t.Helper()
	_, err := s.writer.ExecContext(t.Context(),
		"CREATE TABLE test_leases (id TEXT PRIMARY KEY, version INTEGER, secrets TEXT, address TEXT UNIQUE, "+
			"count INTEGER, login TEXT)")
	require.NoError(t, err)
}

func newStore(t *testing.T) (*Store, *listLog) {
	t.Helper()
	s := openIn(t, t.TempDir())
	log := &listLog{store: s}
	s.Attach(log)
	require.NoError(t, s.RaiseFormat(t.Context(), migrations.Format()))
	require.NoError(t, s.SetClusterKey(secret.NewKey()))
	require.NoError(t, s.EnsureKeys(t.Context()))
	addLeases(t, s)
	return s, log
}

// newPeer returns an empty store that holds the cluster key of another.
func newPeer(t *testing.T, of *Store) *Store {
	t.Helper()
	dir := t.TempDir()
	copyFile(t, of.dir, dir, clusterKeyFile)
	return openIn(t, dir)
}

func put(t *testing.T, s *Store, rows ...*lease) {
	t.Helper()
	require.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
		for _, row := range rows {
			tx.Put(row)
		}
		return nil
	}))
}

func leases(t *testing.T, s *Store) []*lease {
	t.Helper()
	rows, err := Select[lease](s.Reader(t.Context()), nil)
	require.NoError(t, err)
	return rows
}

func addresses(t *testing.T, s *Store) map[string]string {
	t.Helper()
	byID := map[string]string{}
	for _, row := range leases(t, s) {
		byID[row.ID] = row.Address
	}
	return byID
}
