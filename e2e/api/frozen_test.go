package api

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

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
}
