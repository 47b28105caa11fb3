// Package clustertest gives tests a real cluster of one, in a temporary folder.
package clustertest

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/cluster"
	"holdfast/backend/store"
)

// Node is a running store and its log.
type Node struct {
	Dir     string
	Store   *store.Store
	Cluster *cluster.Cluster
	// Stop may be called early, to start again on the same folder.
	Stop func()
}

// Start starts the node "node-1" at the site "a", and stops it when the test ends.
func Start(t testing.TB) *Node {
	t.Helper()
	return StartIn(t, t.TempDir())
}

// StartIn is Start on a given data folder.
func StartIn(t testing.TB, dir string) *Node {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	st, err := store.Open(t.Context(), dir, logger)
	require.NoError(t, err)
	members, err := cluster.Start(t.Context(), cluster.Config{Dir: dir, Name: "node-1", Site: "a", Build: "test"}, st, logger)
	require.NoError(t, err)
	stop := sync.OnceFunc(func() {
		require.NoError(t, members.Close())
		require.NoError(t, st.Close())
	})
	t.Cleanup(stop)
	return &Node{Dir: dir, Store: st, Cluster: members, Stop: stop}
}
