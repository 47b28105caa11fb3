package cluster_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster"
	"holdfast/backend/core/cluster/clustertest"
)

// leaderFirst waits for a leader, and puts it at the front.
func leaderFirst(t *testing.T, nodes []*clustertest.Node) {
	eventually(t, "there is a leader", func() bool {
		at := slices.IndexFunc(nodes, func(node *clustertest.Node) bool { return node.Cluster.IsLeader() })
		if at >= 0 {
			nodes[0], nodes[at] = nodes[at], nodes[0]
		}
		return at >= 0
	})
}

func mustWrite(t *testing.T, node *clustertest.Node, id string) {
	eventually(t, "a write of "+id, func() bool { return write(t, node, id) == nil })
}

func awaitComparison(t *testing.T, nodes []*clustertest.Node) {
	eventually(t, "all are compared", func() bool {
		leaderFirst(t, nodes)
		return nodes[0].Cluster.Compare() == len(nodes)
	})
}

func openState(t *testing.T, dir string) *sql.DB {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(dir, "state.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func count(t *testing.T, dir, query string) (rows int) {
	require.NoError(t, openState(t, dir).QueryRow("SELECT count(*) FROM "+query).Scan(&rows))
	return rows
}

// rebuilt waits until a node has found that it differs, and starts it again.
func rebuilt(t *testing.T, node *clustertest.Node) *clustertest.Node {
	eventually(t, "it notices", func() bool { return node.Store.Err() != nil })
	require.ErrorIs(t, node.Store.Err(), cluster.ErrDiverged)
	assert.False(t, node.Cluster.Ready())
	require.Error(t, write(t, node, "from the wrong state"))
	node.Stop()
	node = restart(t, node)
	eventually(t, "it alerts", func() bool {
		var alerts int64
		err := node.Store.Reader(t.Context()).DB().Table("audit").
			Where("action = 'diverge' AND topic = 'alerts' AND object LIKE 'Node %'").Count(&alerts).Error
		return err == nil && alerts > 0
	})
	return node
}

func TestANodeThatKeptWritesWhichTheOthersForgotIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lost, since int
		snapshot    bool
	}{"behind": {1, 6, false}, "ahead": {20, 1, false}, "with the writes in a snapshot": {20, 1, true}} {
		t.Run(name, func(t *testing.T) {
			nodes := grow(t, 3)
			leaderFirst(t, nodes)
			nodes[1].Stop()
			copied := t.TempDir()
			require.NoError(t, os.CopyFS(copied, os.DirFS(nodes[1].Dir)))
			nodes[1] = restart(t, nodes[1])
			mustWrite(t, nodes[1], "0")
			nodes[2].Stop()
			for i := range c.lost {
				mustWrite(t, nodes[0], fmt.Sprint("lost-", i))
			}
			if c.snapshot {
				require.NoError(t, nodes[0].Cluster.ForgetLog())
			}
			nodes[0].Stop()
			nodes[1].Stop()

			// They find each other through the address of the one that knows the other's.
			nodes[1].Dir = copied
			nodes[2] = restartAtItsAddress(t, nodes[2])
			nodes[1] = restart(t, nodes[1])
			for i := range c.since {
				mustWrite(t, nodes[2], fmt.Sprint("since-", i))
			}
			nodes[0] = rebuilt(t, restart(t, nodes[0]))

			mustWrite(t, nodes[2], "last")
			catchUp(t, nodes[0])
			assert.Equal(t, written(t, nodes[2]), written(t, nodes[0]))
			copies, err := nodes[0].Cluster.DivergedCopies()
			require.NoError(t, err)
			require.Len(t, copies, 1)
			assert.Equal(t, c.lost, count(t, copies[0], "revoked_sessions WHERE id LIKE 'lost-%'"))
		})
	}
}

func restartAtItsAddress(t *testing.T, node *clustertest.Node) *clustertest.Node {
	name := node.Cluster.Name()
	var address string
	require.NoError(t, openState(t, node.Dir).QueryRow("SELECT address FROM nodes WHERE id = ?", name).Scan(&address))
	node, err := clustertest.StartWith(t, cluster.Config{
		Dir: node.Dir, Name: name, Site: name, Listen: address, Timeout: timeout,
	})
	require.NoError(t, err)
	return node
}

func TestTheMajorityOutvotesAnEditedStateEvenTheLeaders(t *testing.T) {
	nodes := grow(t, 3)
	mustWrite(t, nodes[0], "kept")
	awaitComparison(t, nodes)
	nodes[2].Stop()
	_, err := openState(t, nodes[0].Dir).Exec("DELETE FROM revoked_sessions")
	require.NoError(t, err)
	// The leader's own comparison of a new node's history may end later, and that one finds no dispute.
	eventually(t, "two differ, with no majority", func() bool {
		compared := max(nodes[0].Cluster.Compare(), nodes[1].Cluster.Compare()) // only the one that leads compares
		return compared == 2 && strings.Contains(nodes[1].Cluster.Dispute(), "no majority")
	})
	require.NoError(t, nodes[0].Store.Err())
	require.NoError(t, nodes[1].Store.Err())

	nodes[2] = restart(t, nodes[2])
	nodes[0] = rebuilt(t, nodes[0])
	assert.Equal(t, []string{"kept"}, written(t, nodes[0]))
	awaitComparison(t, nodes)
	for _, node := range nodes {
		assert.NoError(t, node.Store.Err())
		assert.Empty(t, node.Cluster.Dispute())
	}
}

func TestSoundNodesAgreeWhileTheyAreWrittenToAndHoweverTheyGotTheirState(t *testing.T) {
	nodes := grow(t, 2)
	for _, node := range nodes {
		mustWrite(t, node, "early")
		require.NoError(t, node.Cluster.ForgetLog())
	}
	seeded, err := member(t, t.TempDir(), "n2", invite(t, nodes[0], timeout*1000))
	require.NoError(t, err)
	nodes = append(nodes, seeded)
	var done atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; !done.Load(); i++ {
			_ = write(t, seeded, fmt.Sprint(i%10)) // it only has to keep the log moving
		}
	})
	for range 5 {
		awaitComparison(t, nodes)
	}
	done.Store(true)
	writer.Wait()
	for _, node := range nodes {
		assert.NoError(t, node.Store.Err())
		assert.Empty(t, node.Cluster.Dispute())
	}
}
