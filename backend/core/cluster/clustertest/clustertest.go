// Package clustertest gives tests real nodes, in temporary folders.
package clustertest

import (
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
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
	node, err := StartWith(t, cluster.Config{Dir: dir, Name: "node-1", Site: "a", Build: "test"})
	require.NoError(t, err)
	return node
}

// StartWith starts any node.
func StartWith(t testing.TB, config cluster.Config) (*Node, error) {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	st, err := store.Open(t.Context(), config.Dir, logger)
	require.NoError(t, err)
	members, err := cluster.Start(t.Context(), config, st, logger)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	stop := sync.OnceFunc(func() {
		require.NoError(t, members.Close())
		require.NoError(t, st.Close())
	})
	t.Cleanup(stop)
	return &Node{Dir: config.Dir, Store: st, Cluster: members, Stop: stop}, nil
}
