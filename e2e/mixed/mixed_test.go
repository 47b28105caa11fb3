//go:build mixed

// Package mixed tests a cluster in which some nodes run the last release, and the others this tree.
// `make mixed` runs it.
package mixed

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// In both tests the witness w leads, and only a and b may reach the controller. So every call of a failover
// goes from a leader of one version through a node of the other.

func TestTheReleaseLeadsUpgradedNodes(t *testing.T) {
	c := startReleasedCluster(t)
	c.upgrade(c.A, c.B)
	c.approveAcrossVersions()
	c.failOverFromWitness()
	c.upgrade(c.W)
	c.checkNothingIsLost()
}

func TestAnUpgradedNodeLeadsTheRelease(t *testing.T) {
	c := startReleasedCluster(t)
	c.upgrade(c.W)
	c.W.Fails(7, "upgrade every node first", "cluster", "rotate-key")
	c.W.Fails(7, "finish the upgrade first", "token", "create", "--namespaces", "storage")
	for _, documents := range []string{
		"{apiVersion: holdfast/v1, kind: RoleBinding, metadata: {name: a}, spec: {role: operator, users: [a], plans: [db]}}",
		"availability_plans:\n" + harness.PlanEntry("shop", "labels: {repo: a}"),
		strings.Replace(c.sites.Registration(), "id: lab,", "id: other, labels: {repo: a},", 1) + "  []\n",
	} {
		c.W.Try(documents, "apply", "-f", "-").Expect(t, 2, "finish the upgrade first")
	}
	c.approveAcrossVersions()
	c.failOverFromWitness()
	c.upgrade(c.A, c.B)
	c.checkNothingIsLost()
}

type cluster struct {
	*harness.Cluster
	t     *testing.T
	sites *harness.Controller
	// colleague is the sign-in of a second admin, made by the release.
	colleague string
	// subnets counts the Subnets that have been written.
	subnets int
}

func startReleasedCluster(t *testing.T) *cluster {
	released := os.Getenv("HOLDFAST_RELEASED")
	require.FileExists(t, released, "HOLDFAST_RELEASED must name the last release's binary; `make mixed` builds it")
	c := &cluster{t: t, sites: harness.StartController(t)}
	c.Cluster = harness.StartClusterWith(t, func(_ int, n *harness.Node) {
		n.Program = released
		n.Flags = append(n.Flags, "--cluster-listen", harness.FreeAddress(t))
	})
	c.W.Apply(strings.Replace(c.sites.Plan(), "reach: [a, b, w]", "reach: [a, b]", 1))
	c.W.Run("plan", "adopt", "db", "--site", "a")
	assert.Equal(t, []string{"promote a", "point a"}, c.sites.Actions())
	c.colleague = c.W.AddUser("colleague", "admin").Token
	return c
}

func (c *cluster) all() []*harness.Node { return []*harness.Node{c.W, c.A, c.B} }

// write stores one more Subnet through a node. A write may go unconfirmed while the leader changes, and is repeated.
func (c *cluster) write(through *harness.Node) {
	c.subnets++
	document := harness.Subnet(c.subnets)
	harness.Eventually(c.t, "a write is acknowledged", func() bool { return through.Acknowledges(document) })
}

// upgrade restarts nodes as this tree's program, one at a time. The others take writes meanwhile, and no plan moves.
func (c *cluster) upgrade(nodes ...*harness.Node) {
	for _, node := range nodes {
		c.restart(node, harness.Binary())
	}
	assert.Empty(c.t, c.sites.Actions())
}

func (c *cluster) restart(node *harness.Node, program string) {
	require.Zero(c.t, node.Stop())
	for _, other := range c.all() {
		if other != node {
			c.write(other)
		}
	}
	node.Program = program
	node.Start()
	c.write(node)
	for _, each := range c.all() {
		harness.Eventually(c.t, "all three nodes hear each other", func() bool {
			status := each.GraphQL("{cluster {spare nodes {reachable stopped}}}", nil)
			return strings.Count(status, `{"reachable":true,"stopped":false}`) == 3
		})
	}
}

// approveAcrossVersions has each version carry out an apply that the other has held for approval.
func (c *cluster) approveAcrossVersions() {
	for _, pair := range [][2]*harness.Node{{c.W, c.A}, {c.A, c.W}} {
		asked, approving := pair[0], pair[1]
		asked.Apply(harness.Policy("netplan: 2"))
		assert.Contains(c.t, asked.Apply(harness.Policy("netplan: 1"), "--reason", "a quiet week"), "awaits approval")
		request := asked.Pending()
		c.write(approving) // after which that node has the request too
		approving.As(c.colleague).Run("approval", "approve", request.ID)
		assert.Equal(c.t, "approved", approving.StateOf(request.ID))
		assert.Contains(c.t, approving.Run("get", "policy", "default", "-o", "yaml"), "netplan: 1")
	}
}

func (c *cluster) failOverFromWitness() {
	// A leader that stops hands over, so restarting leaders brings the lead round to w.
	harness.Eventually(c.t, "w leads", func() bool {
		leader := c.Node(c.W.Leader())
		if leader != c.W {
			c.restart(leader, leader.Program)
		}
		return leader == c.W
	})
	c.B.Run("plan", "failover", "db", "--site", "b")
	assert.Equal(c.t, "w", c.W.Leader())
	assert.Equal(c.t, []string{"fence a", "promote b", "point b"}, c.sites.Actions())
	for _, node := range c.all() {
		node.AwaitStanding("ACTIVE at b, epoch 2")
		assert.Regexp(c.t, `a +power-a +FENCED +[ab]\b`, node.Run("plan", "report", "db"), "the fence was relayed")
	}
}

func (c *cluster) checkNothingIsLost() {
	for _, node := range c.all() {
		c.write(node)
		var subnets struct{ Items []any }
		node.JSON(&subnets, "get", "subnets")
		assert.Len(c.t, subnets.Items, c.subnets)
		assert.Equal(c.t, "ACTIVE at b, epoch 2", node.Standing())
		assert.Contains(c.t, node.Run("audit", "verify"), "The trail is intact")
		harness.Eventually(c.t, "the format has risen", func() bool { return node.Metric("holdfast_cluster_format") > 1 })
	}
	c.W.Run("cluster", "rotate-key")
	leader := c.Node(c.W.Leader())
	harness.Eventually(c.t, "the whole states are compared", func() bool {
		return leader.Metric("holdfast_cluster_compared_timestamp_seconds") > 0
	})
	for _, node := range c.all() {
		c.write(node)
		assert.Zero(c.t, node.Metric("holdfast_cluster_diverged"))
	}
}
