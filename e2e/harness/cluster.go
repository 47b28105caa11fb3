package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
)

// Cluster is the nodes a, b and w, each at the site of its name.
type Cluster struct {
	A, B, W *Node
	t       testing.TB
}

// StartCluster starts three nodes on loopback, with some more flags for each.
func StartCluster(t testing.TB, flags ...string) *Cluster {
	return StartClusterWith(t, func(_ int, n *Node) {
		n.Flags = slices.Concat(n.Flags, []string{"--cluster-listen", FreeAddress(t)}, flags)
	})
}

// StartClusterWith lets prepare give each node its cluster port, and perhaps a namespace.
// The witness founds the cluster, and so leads it at first.
func StartClusterWith(t testing.TB, prepare func(number int, n *Node)) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	for i, name := range []string{"w", "a", "b"} {
		n := NewNode(t, "--node", name, "--site", name)
		if c.W != nil {
			n.Flags = append(n.Flags, "--join-file", WriteFile(t, t.TempDir(), "invite", c.W.Run("cluster", "invite")))
		}
		prepare(i+1, n)
		n.Start()
		*[]**Node{&c.W, &c.A, &c.B}[i] = n
	}
	return c
}

// Node returns one by its name.
func (c *Cluster) Node(name string) *Node {
	return map[string]*Node{"a": c.A, "b": c.B, "w": c.W}[name]
}

// Leader waits until a node hears a leader, and returns its name.
func (n *Node) Leader() string {
	n.T.Helper()
	var status struct{ Leader string }
	Eventually(n.T, "there is a leader", func() bool {
		_, answer := n.Request(http.MethodGet, "/api/v1/cluster", "")
		return json.Unmarshal([]byte(answer), &status) == nil && status.Leader != ""
	})
	return status.Leader
}

// PlanStatus reads a plan.
func (n *Node) PlanStatus(id string) wire.PlanStatus {
	n.T.Helper()
	var plan struct{ Status wire.PlanStatus }
	code, answer := n.Request(http.MethodGet, "/api/v1/plans/"+id, "")
	require.Contains(n.T, []int{http.StatusOK, http.StatusNotFound}, code, answer)
	require.NoError(n.T, json.Unmarshal([]byte(answer), &plan))
	return plan.Status
}

// Standing gives the plan "db" in a form such as "ACTIVE at a, epoch 1".
func (n *Node) Standing() string {
	status := n.PlanStatus("db")
	return fmt.Sprintf("%s at %s, epoch %d", status.State, status.Owner, status.Epoch)
}

// AwaitStanding waits for that.
func (n *Node) AwaitStanding(want string) {
	n.T.Helper()
	defer func() {
		if n.T.Failed() {
			n.T.Logf("the plan is %+v", n.PlanStatus("db"))
		}
	}()
	Eventually(n.T, "the plan is "+want, func() bool { return n.Standing() == want })
}
