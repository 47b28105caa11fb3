//go:build mixed

package mixed

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

// The two versions write an override's digest differently. Neither may take the other's for something else.
func TestAnOverrideThatTheOtherVersionOpenedEndsAsSuperseded(t *testing.T) {
	c := startReleasedCluster(t)
	c.upgrade(c.A)
	plan := c.sites.Registration() + harness.PlanEntry("db", "readiness_override: {approvals: 2}", "replica")
	c.W.Apply(strings.Replace(plan, "reach: [a, b, w]", "reach: [a, b]", 1))
	c.sites.Change("b", func(site *harness.Site) { site.Lag = 42 })
	c.W.Fails(7, "BLOCKED", "plan", "failover", "db", "--site", "b")

	ask := func(node *harness.Node) string {
		c.write(node) // after which that node has all that went before
		node.Run("plan", "override", "db", "--max-lag-seconds", "60", "--reason", "orders can be replayed")
		return node.Pending().ID
	}
	for _, pair := range [][2]*harness.Node{{c.W, c.A}, {c.A, c.W}} {
		request, approving := ask(pair[0]), pair[1]
		c.write(approving)
		approving.As(c.colleague).Fails(5, "is superseded", "approval", "approve", request)
		assert.Equal(t, "superseded", approving.StateOf(request))
		assert.Empty(t, c.sites.Actions())
	}
	c.A.As(c.colleague).Run("approval", "approve", ask(c.A))
	c.W.AwaitStanding("ACTIVE at b, epoch 2")
}
