package api

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/migrations"
)

// buildNextVersion builds the program with one more migration of each file.
func buildNextVersion(t *testing.T) string {
	dir := t.TempDir()
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{
		harness.Root("cmd", "holdfast", "trial.go"): harness.Root("e2e", "api", "testdata", "trial_migration.go"),
	}})
	require.NoError(t, err)
	program := filepath.Join(dir, "holdfast")
	require.NoError(t, harness.Build(program, "-overlay", harness.WriteFile(t, dir, "overlay.json", string(overlay)),
		"-ldflags", "-X holdfast/backend/app.version=next"))
	return program
}

func TestNodesUpgradeOneAtATimeThroughAMigration(t *testing.T) {
	nodes, sites := startClusterWithPlan(t, "fencing: {"+quickFences+"}")
	next := buildNextVersion(t)
	before := float64(migrations.Format())
	all := []*harness.Node{nodes.W, nodes.A, nodes.B}
	var written atomic.Int64
	for i, node := range all {
		// All the while, another node must take every write.
		other := all[(i+1)%3]
		var done atomic.Bool
		var writer sync.WaitGroup
		writer.Go(func() {
			for !done.Load() {
				document := harness.Subnet(int(written.Add(1)))
				// One that is under way as the leader hands over may go unconfirmed, and is safe to repeat.
				if !other.Acknowledges(document) {
					assert.True(t, other.Acknowledges(document), "a write was refused")
				}
			}
		})
		assert.Equal(t, before, node.Metric("holdfast_cluster_format"), "a member cannot read the next one yet")
		assert.Zero(t, node.Stop())
		node.Program = next
		node.Start()
		harness.Eventually(t, "the node is back", func() bool { return node.Acknowledges(harness.Subnet(0)) })
		switch i {
		case 0:
			harness.Eventually(t, "it has recorded its version", func() bool {
				return strings.Contains(node.Try("", "doctor").Stdout, "Finish the upgrade")
			})
		case 2:
			harness.Eventually(t, "the format rises", func() bool { return node.Metric("holdfast_cluster_format") == before+1 })
		}
		done.Store(true)
		writer.Wait()
	}

	for _, node := range all {
		node.Apply(harness.Subnet(0))
		var subnets struct{ Items []any }
		node.JSON(&subnets, "get", "subnets")
		assert.Len(t, subnets.Items, int(written.Load())+1)
		assert.Contains(t, node.Run("get", "controllers", "-o", "yaml"), "category: migrated")
		assert.Equal(t, "ACTIVE at a, epoch 1", node.Standing())
	}
	assert.Empty(t, sites.Actions())

	nodes.B.Stop()
	nodes.B.Program = ""
	harness.Run(t, nodes.B.Serve()).Expect(t, 1, "run a newer version")
	nodes.B.Program = next
	nodes.B.Start()
	nodes.B.Leader()
	nodes.B.Apply(harness.Subnet(0))
	nodes.B.Run("cluster", "rotate-key")
	goBack(t, nodes.B, before)
}

// goBack follows the manual's steps for the copies that a migration leaves.
func goBack(t *testing.T, upgraded *harness.Node, format float64) {
	old := harness.NewNode(t, "--node", "b")
	for name, pattern := range map[string]string{
		"cluster.key": fmt.Sprintf("before-migration/cluster-%v.key", format),
		"state.db":    fmt.Sprintf("before-migration/state-%v.db", format),
		"local.db":    "before-migration/local-*.db",
	} {
		found, err := filepath.Glob(filepath.Join(upgraded.DataDir, pattern))
		require.NoError(t, err)
		require.Len(t, found, 1, pattern)
		content, err := os.ReadFile(found[0])
		require.NoError(t, err)
		harness.WriteFile(t, old.DataDir, name, string(content))
	}
	old.Run("cluster", "recover", "--data-dir", old.DataDir, "--yes")
	old.Start()
	assert.Contains(t, old.Run("get", "controllers", "-o", "yaml"), "category: infrastructure")
}
