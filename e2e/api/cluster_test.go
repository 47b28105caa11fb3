package api

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

const (
	quickFences = "fence_timeout_seconds: 2, verify_timeout_seconds: 1"
	automatic   = "failover: {automatic_failover: true, primary_unhealthy_for_seconds: 2}"
	oneSubnet   = "{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: lab}, spec: {cidr: " +
		"10.9.0.0/24}}"
)

func startClusterWithPlan(t *testing.T, settings string, bindings ...string) (*harness.Cluster, *harness.Controller) {
	t.Parallel()
	sites := harness.StartController(t)
	nodes := harness.StartCluster(t, "-automatic-failover")
	nodes.B.Apply(sites.Registration() + harness.PlanEntry("db", settings, bindings...))
	nodes.A.Run("plan", "adopt", "db", "--site", "a")
	sites.Actions()
	return nodes, sites
}

func TestANodeWithoutQuorumServesStaleReadsAndCanBeRecovered(t *testing.T) {
	nodes, sites := startClusterWithPlan(t, "fencing: {"+quickFences+"}")
	assert.Contains(t, nodes.B.Run("cluster", "status"), "quorum, with 1 to spare")
	nodes.B.Apply(oneSubnet)
	lease := nodes.A.As(nodes.A.Run("token", "create", "--plan", "db", "--site", "a"))
	nodes.W.Kill()
	nodes.B.Kill()
	harness.Eventually(t, "a misses both", func() bool {
		return strings.Contains(nodes.A.Run("cluster", "status"), "b and w cannot be reached")
	})

	read := nodes.A.Try("", "get", "subnets")
	read.Expect(t, 0, "this may be stale, as node a has no quorum")
	assert.Contains(t, read.Stdout, "10.9.0.0/24")
	assert.Contains(t, nodes.A.TryGraphQL("{me {name}}", nil), `"stale":"node a has no quorum`)
	assert.Contains(t, nodes.A.Run("get", "attention"), "Node b at site b is unreachable")
	nodes.A.Fails(7, "it takes 2 of the 3 voters", "plan", "failover", "db", "--site", "b")
	lease.Fails(7, "no lease is given", "lease", "exec", "db", "--", "true")
	ready, _ := nodes.A.Request(http.MethodGet, "/health/ready", "")
	assert.Equal(t, http.StatusServiceUnavailable, ready)

	nodes.A.Fails(5, "in use by another Holdfast node", "cluster", "recover", "--data-dir", nodes.A.DataDir, "--yes")
	nodes.A.Stop()
	nodes.A.Fails(7, "once every other voter is stopped", "cluster", "recover", "--data-dir", nodes.A.DataDir)
	nodes.A.Run("cluster", "recover", "--data-dir", nodes.A.DataDir, "--yes")
	nodes.A.Start()
	recovered := nodes.A.PlanStatus("db")
	assert.EqualValues(t, "INITIALIZING", recovered.State)
	assert.Greater(t, recovered.Epoch, uint64(1000))
	nodes.A.As(nodes.B.Token).Fails(3, "revoked", "get", "nodes")
	nodes.A.Run("plan", "adopt", "db", "--site", "a")
	assert.Equal(t, []string{"point a"}, sites.Actions())
}

func TestARollingRestartMovesNothingAndAKillDoes(t *testing.T) {
	nodes, sites := startClusterWithPlan(t, "fencing: {"+quickFences+", recheck_seconds: 1}\n"+automatic)
	for _, node := range []*harness.Node{nodes.A, nodes.W, nodes.B} {
		require.Zero(t, node.Stop())
		if node == nodes.A {
			sites.AwaitCalls(30) // well past the threshold
			harness.Eventually(t, "a is missed", func() bool {
				return strings.Contains(nodes.W.Run("cluster", "status"), "stopped")
			})
		}
		node.Start()
		harness.Eventually(t, "it is back", func() bool {
			return strings.Contains(node.GraphQL("{cluster {spare nodes {stopped}}}", nil),
				`"spare":1,"nodes":[{"stopped":false},{"stopped":false},{"stopped":false}]`)
		})
	}
	harness.Eventually(t, "a site that owns nothing leads", func() bool { return nodes.B.Leader() != "a" })
	assert.Equal(t, "ACTIVE at a, epoch 1", nodes.B.Standing())
	assert.Empty(t, sites.Actions())

	nodes.A.Kill()
	nodes.B.AwaitStanding("ACTIVE at b, epoch 2")
	assert.Equal(t, []string{"fence a", "promote b", "point b"}, sites.Actions())
	assert.Regexp(t, `(?s)Trigger +site a has had no reachable voter for 2s.*Time to recover.*a +power-a +FENCED +[bw]`,
		nodes.B.Run("plan", "report", "db"))

	nodes.B.Run("cluster", "remove", "a")
	assert.NotContains(t, nodes.B.Run("get", "nodes"), "unreachable")
}

func TestOnlyANodeInReachCallsAController(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t)
	document := strings.Replace(harness.BearerController(harness.StartGuardedController(t, "hidden-token"), "local:bmc"),
		"site: a", "site: b", 1)
	nodes.W.Feed("hidden-token", "secret", "set", "bmc")
	nodes.W.Try(document, "apply", "-f", "-").Expect(t, 2, "node b cannot read the secret local:bmc")
	nodes.B.Feed("hidden-token", "secret", "set", "bmc")
	nodes.A.Apply(document)

	sites := harness.StartController(t)
	nodes.W.Apply(strings.Replace(sites.Plan(), "reach: [a, b, w]", "site: b", 1))
	nodes.W.Run("plan", "adopt", "db", "--site", "a")
	assert.Regexp(t, `power-a +b +UNFENCED`, nodes.A.Run("plan", "drill", "db"))
	assert.Contains(t, nodes.A.Run("controller", "resources", "lab"), "Host at site a")
	nodes.B.Kill()
	harness.Eventually(t, "the plan says what a failover would run into", func() bool {
		return strings.Contains(nodes.W.Run("get", "attention"), "no node that may call controller lab answers")
	})
}

func TestASiteWithoutQuorumFencesItselfAndIsRecovered(t *testing.T) {
	nodes, sites := startClusterWithPlan(t,
		"fencing: {"+quickFences+", self_fence: {enabled: true, after_seconds: 3, auto_recover: true}}")
	pager := startReceiver(t)
	nodes.A.Apply(pager.document("pager", "events: [alerts]"))
	nodes.W.Kill()
	nodes.B.Kill()
	harness.Eventually(t, "site a is off", func() bool { return sites.Look("a").Off })
	assert.Contains(t, pager.all(), "is fencing its own site")

	nodes.A.Kill()
	nodes.A.Start()
	nodes.W.Start()
	nodes.B.Start()
	nodes.W.AwaitStanding("ACTIVE at a, epoch 2")
	assert.True(t, sites.Look("a").Active)
	harness.Eventually(t, "the journal is committed", func() bool {
		return strings.Contains(nodes.W.Run("get", "events"), "Without quorum, node a fenced site a")
	})
}

func TestADeadManStandsInForADeadBMC(t *testing.T) {
	nodes, sites := startClusterWithPlan(t, "fencing: {"+quickFences+
		", self_fence: {enabled: true, after_seconds: 4, backs_failover: true}}\n"+automatic, "deadman")
	armed := sites.Look("a").OpenUntil
	harness.Eventually(t, "the dead-man is fed", func() bool { return sites.Look("a").OpenUntil.After(armed) })
	nodes.W.Fails(7, "is armed, and would trip", "delete", "plan", "db")
	sites.Change("a", func(site *harness.Site) { site.Dark = true })
	require.NoError(t, syscall.Kill(nodes.A.PID(), syscall.SIGSTOP))
	defer nodes.A.Kill()
	nodes.B.AwaitStanding("ACTIVE at b, epoch 2")
	assert.Len(t, nodes.B.PlanStatus("db").Debts, 1)
	assert.Regexp(t, `SELF_FENCED +- +its dead-man has not been fed for 8.8s`, nodes.B.Run("plan", "report", "db"))
}

func TestNodesWhoseFilesDifferRaiseAnAttentionItem(t *testing.T) {
	t.Parallel()
	sites := harness.StartController(t)
	files := map[int]string{}
	nodes := harness.StartClusterWith(t, func(number int, n *harness.Node) {
		files[number] = harness.WriteFile(t, t.TempDir(), "holdfast.yaml", sites.Plan())
		n.Flags = append(n.Flags, "--cluster-listen", "127.0.0.1:0", "--config", files[number])
	})
	assert.NotContains(t, nodes.W.Run("get", "attention"), "configuration file")
	rewrite(t, nodes.A, files[2], strings.Replace(sites.Plan(), "id: db\n", "id: db\n    display_name: Orders\n", 1))
	harness.Eventually(t, "the difference shows", func() bool {
		return strings.Contains(nodes.W.Run("get", "attention"), "files of the nodes a and b differ")
	})
	nodes.B.Stop()
	nodes.B.Start()
	nodes.B.Apply(oneSubnet)
	assert.Contains(t, nodes.B.Run("get", "plan", "db", "-o", "yaml"), "Orders",
		"a file that has not changed is not proposed again")
}
