package api

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestAKillLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	var acknowledged sync.Map
	for round := range 5 {
		// Four writers, so that the kill finds other writes at every point of their way.
		enough := make(chan struct{})
		signal := sync.OnceFunc(func() { close(enough) })
		var writers sync.WaitGroup
		for writer := range 4 {
			writers.Go(func() {
				defer signal()
				for i := 0; node.Acknowledges(harness.Subnet(4000*round + 4*i + writer)); i++ {
					acknowledged.Store(fmt.Sprintf("net-%d ", 4000*round+4*i+writer), true)
					if i == round {
						signal()
					}
				}
			})
		}
		<-enough
		node.Kill()
		writers.Wait()
		node.Start()
	}
	stored := node.Run("get", "subnets")
	audited := node.Run("get", "events")
	count := 0
	for name := range acknowledged.Range {
		assert.Contains(t, stored, name)
		assert.Contains(t, audited, name)
		count++
	}
	assert.GreaterOrEqual(t, count, 15)
}

func TestKillingEachNodeInALoopLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t)
	all := []*harness.Node{nodes.W, nodes.A, nodes.B}
	var acknowledged sync.Map
	var sent, count atomic.Int64
	for round := range 4 {
		victims := []*harness.Node{nodes.Node(nodes.W.Leader())}
		if round%2 == 1 {
			victims = all
		}
		var killed atomic.Bool
		var writers sync.WaitGroup
		for writer := range 6 {
			writers.Go(func() {
				for !killed.Load() {
					if n := int(sent.Add(1)); all[writer%3].Acknowledges(harness.Subnet(n)) {
						acknowledged.Store(fmt.Sprintf("net-%d ", n), count.Add(1))
					}
				}
			})
		}
		enough := count.Load() + 12
		harness.Eventually(t, "writes are acknowledged", func() bool { return count.Load() >= enough })
		killed.Store(true)
		for _, node := range victims {
			node.Kill()
		}
		writers.Wait()
		for _, node := range victims {
			node.Start()
		}
	}
	for _, node := range all {
		harness.Eventually(t, "it has caught up", func() bool { return node.Acknowledges(harness.Subnet(0)) })
		stored := node.Run("get", "subnets")
		for name := range acknowledged.Range {
			require.Contains(t, stored, name)
		}
	}
}

func TestASecondNodeOnOneDataFolderIsRefused(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	second := harness.Run(t, harness.Command(t, nil, "serve", "--data-dir", node.DataDir, "--listen", "127.0.0.1:0"))
	assert.Equal(t, 5, second.Code)
	assert.Contains(t, second.Stderr, "is in use by another Holdfast node")
	node.Apply(harness.Subnet(1))
}

func TestShutdownIsCleanEvenWithAConsoleOpen(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	request, err := http.NewRequest(http.MethodPost, node.URL+"/graphql",
		strings.NewReader(`{"query": "subscription {changes}"}`))
	require.NoError(t, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + node.Token},
		"Content-Type":  {"application/json"},
		"Accept":        {"text/event-stream"},
	}
	stream, err := node.HTTP.Do(request)
	require.NoError(t, err)
	defer stream.Body.Close()

	assert.Zero(t, node.Stop())
	assert.NotRegexp(t, "WARN|ERROR", node.Stderr())
	assert.NoFileExists(t, filepath.Join(node.DataDir, "state.db-wal"))
	assert.Equal(t, 10, node.Try("", "get", "subnets").Code)
}

func TestAnIdleNodeWritesNothing(t *testing.T) {
	t.Parallel()
	sites := harness.StartController(t)
	node := harness.StartNode(t)
	node.Apply(strings.Replace(sites.Plan(), "fencing: {", "fencing: {recheck_seconds: 0.01, ", 1))
	node.Run("plan", "adopt", "db", "--site", "a")
	harness.Eventually(t, "the first drill is stored", func() bool { return node.PlanStatus("db").Drill != nil })
	logAfterObservations := func() []byte {
		sites.AwaitCalls(100)
		content, err := os.ReadFile(filepath.Join(node.DataDir, "raft", "log.db"))
		require.NoError(t, err)
		return content
	}
	before := logAfterObservations()
	assert.True(t, bytes.Equal(before, logAfterObservations()), "the log has changed")
}

func TestCommandsFindTheLocalNodeByItsDataFolder(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	cmd := harness.Command(t, nil, "get", "nodes")
	cmd.Env = append(cmd.Env, "HOLDFAST_DATA_DIR="+node.DataDir)
	assert.Regexp(t, `node-1 +a +true`, harness.Run(t, cmd).Stdout)
}

func TestAServerSettingThatCannotBeHonouredIsRefused(t *testing.T) {
	t.Parallel()
	for variable, message := range map[string]string{
		"HOLDFAST_LOG_LEVEL=loud":               "HOLDFAST_LOG_LEVEL is not a valid value",
		"HOLDFAST_PUBLIC_URL=https://h.test/ui": "--public-url takes a URL with no path",
		"HOLDFAST_LOG_FORMAT=xml":               "HOLDFAST_LOG_FORMAT is not a valid value",
		"HOLDFAST_SITE=two words":               "--site takes letters",
		"HOLDFAST_CLUSTER_TIMING=fast":          "takes lan, wan",
		"HOLDFAST_CLUSTER_LISTEN=7471":          "takes an address and a port",
		"HOLDFAST_JOIN_FILE=absent":             "--join-file cannot be read",
		"HOLDFAST_CONFIG=absent.yaml":           "--config: open absent.yaml",
	} {
		cmd := harness.Command(t, nil, "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0")
		cmd.Env = append(cmd.Env, variable)
		result := harness.Run(t, cmd)
		assert.Equal(t, 2, result.Code, variable)
		assert.Contains(t, result.Stderr, message)
	}
}
