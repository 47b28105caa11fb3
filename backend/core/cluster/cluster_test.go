package cluster_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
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
		"untouched": func(string, []byte) error { return nil },
		"missing":   func(path string, _ []byte) error { return os.Remove(path) },
		"overwritten": func(path string, _ []byte) error {
			return os.WriteFile(path, bytes.Repeat([]byte("x"), 8192), 0o600)
		},
		"cut short": func(path string, _ []byte) error { return os.Truncate(path, 3*4096) },
		"behind":    func(path string, older []byte) error { return os.WriteFile(path, older, 0o600) },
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

// spoilSnapshots flips a byte in the newest few.
func spoilSnapshots(t *testing.T, dir string, count int) {
	paths, err := filepath.Glob(filepath.Join(dir, "raft", "snapshots", "*", "state.bin"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(paths), count)
	slices.SortFunc(paths, func(a, b string) int { // by the time at the end of the folder's name
		return strings.Compare(b[strings.LastIndex(b, "-"):], a[strings.LastIndex(a, "-"):])
	})
	for _, path := range paths[:count] {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		content[len(content)/2]++
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}
}

func writeAroundSnapshots(t *testing.T, node *clustertest.Node) []string {
	for _, id := range []string{"1", "2", "3"} {
		mustWrite(t, node, id)
		require.NoError(t, node.Cluster.Snapshot())
	}
	mustWrite(t, node, "4")
	node.Stop()
	return []string{"1", "2", "3", "4"}
}

func TestADamagedSnapshotCostsNothingWhileAnotherSourceIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		spoilt    int
		stateLost bool
	}{"the state": {2, false}, "the older snapshot": {1, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := clustertest.Start(t)
			want := writeAroundSnapshots(t, node)
			spoilSnapshots(t, node.Dir, c.spoilt)
			if c.stateLost {
				require.NoError(t, os.Remove(filepath.Join(node.Dir, "state.db")))
			}
			node = clustertest.StartIn(t, node.Dir)
			assert.Equal(t, want, written(t, node))

			eventually(t, "the damaged snapshot is replaced", node.Cluster.SnapshotIsSound)
			node.Stop()
			require.NoError(t, os.Remove(filepath.Join(node.Dir, "state.db")))
			assert.Equal(t, want, written(t, clustertest.StartIn(t, node.Dir)))
		})
	}
}

func TestWithNoSoundSnapshotTheStateComesFromAPeerOrNotAtAll(t *testing.T) {
	nodes := grow(t, 3)
	lone := clustertest.Start(t)
	eventually(t, "n0 knows where its peers are", func() bool {
		noted, err := nodes[0].Store.Setting(t.Context(), "peers")
		require.NoError(t, err)
		return strings.Count(noted, "127.0.0.1") == 3
	})
	var want []string
	for _, node := range []*clustertest.Node{nodes[0], lone} {
		want = writeAroundSnapshots(t, node)
		spoilSnapshots(t, node.Dir, 2)
		require.NoError(t, os.WriteFile(filepath.Join(node.Dir, "state.db"), bytes.Repeat([]byte("x"), 8192), 0o600))
	}
	require.ErrorContains(t, startAs(t, lone.Dir, "node-1"), "no peer gave one")

	eventually(t, "the others go on", func() bool { return write(t, nodes[1], "5") == nil })
	mended := restart(t, nodes[0])
	eventually(t, "it takes writes", func() bool { return write(t, mended, "6") == nil })
	assert.Equal(t, append(want, "5", "6"), written(t, mended))
}

func TestLargeEntriesTrimTheLog(t *testing.T) {
	t.Parallel()
	node := clustertest.Start(t)
	// The row is absent, so each entry is large and the state stays small.
	noise := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	for round := range uint64(2) {
		for range 8 {
			require.NoError(t, node.Store.Update(t.Context(), func(tx *store.Tx) error {
				tx.Delete(&note{Row: store.Row{ID: string(noise)}})
				tx.Put(&note{Row: store.Row{ID: "small"}})
				return nil
			}))
		}
		eventually(t, "there is a snapshot", func() bool {
			saved, err := filepath.Glob(filepath.Join(node.Dir, "raft", "snapshots", "*[0-9]"))
			require.NoError(t, err)
			return uint64(len(saved)) > round
		})
	}
	eventually(t, "the first round has left the log", func() bool {
		first, err := node.Cluster.FirstIndex()
		return err == nil && first > 8 && first < node.Store.Applied()
	})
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
