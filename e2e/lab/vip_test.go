//go:build lab

package lab

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func TestLabAnAddressFollowsItsPlanBetweenHosts(t *testing.T) {
	t.Parallel()
	s := startSites(t)
	controller := harness.StartControllerOn(t, s.network.Join(t, "10.7.0.9/24").Listen(t, "10.7.0.9:80"))
	s.W.Apply(strings.NewReplacer(
		"availability_plans:", "    - {id: link, type: vip, reach: [a, b], connection: {nodes: 'a,b'}, capabilities: "+
			"[address]}\navailability_plans:",
		"controller: lab, capability: proxy, resource: db", "controller: link, capability: address, resource: 10.7.0.100, "+
			"params: {lifetime_seconds: 4}",
	).Replace(controller.Registration() + harness.PlanEntry("db", "fencing: {recheck_seconds: 1}")))
	holders := func() (names string) {
		for _, name := range []string{"a", "b", "w"} {
			if strings.Contains(s.spaces[s.Node(name)].IP(t, "address show"), "10.7.0.100/") {
				names += name
			}
		}
		return names
	}
	s.W.Run("plan", "adopt", "db", "--site", "a")
	assert.Equal(t, "a", holders())
	s.W.Run("plan", "switchover", "db", "--site", "b")
	assert.Equal(t, "b", holders())

	// The fence of this plan leaves the host running, and its node is dead.
	s.B.Kill()
	s.W.Run("plan", "failover", "db", "--site", "a")
	harness.Eventually(t, "b lets go", func() bool { return holders() == "a" })
}
