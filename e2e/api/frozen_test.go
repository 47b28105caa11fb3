package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/agent"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

func TestCallersPassOverAFrozenNode(t *testing.T) {
	nodes, _ := startClusterWithPlan(t, "fencing: {"+quickFences+"}")
	admin := nodes.A.As(nodes.A.Token)
	admin.URL = nodes.B.URL + "," + nodes.A.URL
	lease := admin.As(nodes.A.Run("token", "create", "--plan", "db", "--site", "a"))
	nodes.B.Signal(syscall.SIGSTOP)
	defer nodes.B.Kill()
	harness.Eventually(t, "the others take writes", func() bool { return nodes.A.Acknowledges(harness.Subnet(1)) })

	assert.Contains(t, admin.Run("get", "subnets"), "net-1")
	assert.Contains(t, admin.Apply(harness.Subnet(2)), "created")
	assert.Equal(t, "1", strings.TrimSpace(lease.Run("lease", "exec", "db", "--", "printenv", "HOLDFAST_EPOCH")))

	token := strings.TrimSpace(nodes.A.Run("token", "create", "--host", "h"))
	node, err := client.Target{URL: admin.URL, Token: token}.Client()
	require.NoError(t, err)
	host := &agent.Agent{
		Node: node, System: oneNIC{}, Root: t.TempDir(), StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
	}
	require.NoError(t, host.Run(t.Context(), true))
	assert.Contains(t, nodes.A.Run("get", "ipamhost", "h", "-o", "yaml"), "02:00:00:00:00:01")
}

// oneNIC is a host whose agent only reports.
type oneNIC struct{ agent.System }

func (oneNIC) Observe() ([]wire.NIC, []wire.AgentLink, error) {
	return []wire.NIC{{Name: "eno1", MAC: "02:00:00:00:00:01"}}, nil, nil
}

func TestANodeTakesATokenThatWasMadeWhileItWasDown(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t)
	nodes.B.Kill()
	// Catching up must take a while, but less than the node's 30 seconds. So a slow machine gets fewer hosts.
	for batch, began := 0, time.Now(); batch < 8 && time.Since(began) < 2*time.Second; batch++ {
		var hosts strings.Builder
		for n := range 250 {
			fmt.Fprintf(&hosts, "---\n{apiVersion: ipam.mirantis.com/v1alpha1, kind: IpamHost, metadata: {name: h%d-%d}, "+
				"spec: {nicMACmap: [{name: eno1, mac: '02:00:00:00:%02x:%02x'}]}}\n", batch, n, batch, n)
		}
		nodes.W.Apply(hosts.String(), "--no-wait")
	}
	token := strings.TrimSpace(nodes.W.Run("token", "create"))
	nodes.B.Start()
	status, answer := nodes.B.As(token).Request(http.MethodGet, "/api/v1/subnets", "")
	assert.Equal(t, http.StatusOK, status, answer)
	status, answer = nodes.B.As(token+"x").Request(http.MethodGet, "/api/v1/subnets", "")
	assert.Equal(t, http.StatusUnauthorized, status, answer)
}
