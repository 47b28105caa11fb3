package cluster_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/cluster"
	"holdfast/backend/cluster/clustertest"
	"holdfast/backend/store"
)

type note struct {
	store.Row
	Expires time.Time
}

func (note) TableName() string { return "revoked_sessions" }

func write(t *testing.T, node *clustertest.Node, id string) error {
	return node.Store.Update(t.Context(), func(tx *store.Tx) error {
		tx.Put(&note{Row: store.Row{ID: id}})
		return nil
	})
}

func written(t *testing.T, node *clustertest.Node) (ids []string) {
	t.Helper()
	require.NoError(t, node.Store.Reader(t.Context()).DB().Table("revoked_sessions").Order("id").Pluck("id", &ids).Error)
	return ids
}

func TestTheStateIsRebuiltFromTheSnapshotAndTheLog(t *testing.T) {
	for name, damage := range map[string]func(path string, older []byte) error{
		"untouched":   func(string, []byte) error { return nil },
		"missing":     func(path string, _ []byte) error { return os.Remove(path) },
		"overwritten": func(path string, _ []byte) error { return os.WriteFile(path, bytes.Repeat([]byte("x"), 8192), 0o600) },
		"cut short":   func(path string, _ []byte) error { return os.Truncate(path, 3*4096) },
		"behind":      func(path string, older []byte) error { return os.WriteFile(path, older, 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := clustertest.Start(t)
			path := filepath.Join(node.Dir, "state.db")
			node.Stop()
			older, err := os.ReadFile(path)
			require.NoError(t, err)

			node = clustertest.StartIn(t, node.Dir)
			require.NoError(t, write(t, node, "before-snapshot"))
			require.NoError(t, node.Cluster.Snapshot())
			require.NoError(t, write(t, node, "since"))
			node.Stop()
			require.NoError(t, damage(path, older))
			assert.Equal(t, []string{"before-snapshot", "since"}, written(t, clustertest.StartIn(t, node.Dir)))
		})
	}
}

func TestARestartWritesNothing(t *testing.T) {
	node := clustertest.Start(t)
	applied := node.Store.Applied()
	node.Stop()
	assert.Equal(t, applied, clustertest.StartIn(t, node.Dir).Store.Applied())
}

func startAs(t *testing.T, dir, name string) error {
	logger := slog.New(slog.DiscardHandler)
	st, err := store.Open(t.Context(), dir, logger)
	require.NoError(t, err)
	defer func() { require.NoError(t, st.Close()) }()
	_, err = cluster.Start(t.Context(), cluster.Config{Dir: dir, Name: name}, st, logger)
	return err
}

func TestAFolderThatDoesNotFitTheNodeIsRefused(t *testing.T) {
	node := clustertest.Start(t)
	node.Stop()
	require.ErrorContains(t, startAs(t, node.Dir, "another"), "a node keeps its name")
	require.NoError(t, os.RemoveAll(filepath.Join(node.Dir, "raft")))
	assert.ErrorContains(t, startAs(t, node.Dir, "node-1"), "put the raft folder back")
}

func TestAStoppedLogConfirmsNothing(t *testing.T) {
	node := clustertest.Start(t)
	_, err := node.Cluster.ConfirmLeader(t.Context())
	require.NoError(t, err)
	require.NoError(t, node.Cluster.Close())
	_, err = node.Cluster.ConfirmLeader(t.Context())
	require.Error(t, err)
	require.Error(t, write(t, node, "late"))
	assert.Empty(t, written(t, node))
}
