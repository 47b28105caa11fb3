package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func TestAFenceThatWouldFailIsFoundBeforeAnythingIsStopped(t *testing.T) {
	node, sites, _ := startWith(t, "fencing: {unfence_on_promote: true}")
	sites.Change("a", func(site *harness.Site) { site.Obstacle = "ForceOff is not allowed" })
	result := node.Try("", "controller", "check", "lab")
	result.Expect(t, 1, "failed a check")
	assert.Regexp(t, `power a +could act +failed +ForceOff is not allowed`, result.Stdout)
	assert.Contains(t, node.Run("plan", "drill", "db"), "fence power-a would fail: ForceOff is not allowed")
	node.Fails(7, "fence power-a would fail", "plan", "failover", "db", "--site", "b")
	node.Run("plan", "abort", "db")

	sites.Change("a", func(site *harness.Site) { site.Obstacle = "" })
	sites.Change("b", func(site *harness.Site) { site.Obstacle = "it could not be switched off again" })
	assert.NotContains(t, node.Run("plan", "drill", "db"), "Block: ", "the target is not to be switched off")
	assert.Empty(t, sites.Actions())
}

func TestABlockShowsTheLatestObservation(t *testing.T) {
	node, sites, _ := startWith(t, "fencing: {"+quickFences+"}")
	sites.Change("a", func(site *harness.Site) { site.Dark = true })
	node.Fails(7, "the BMC does not answer", "plan", "failover", "db", "--site", "b")
	for _, complaint := range []string{"it has 3 sessions", "it has 4 sessions"} {
		sites.Change("a", func(site *harness.Site) { site.Complaint = complaint })
		harness.Eventually(t, "the block says "+complaint, func() bool {
			return strings.Contains(node.Run("get", "plans"), complaint)
		})
	}
	assert.NotContains(t, node.Run("get", "plan", "db", "-o", "json"), `"detail": "the BMC does not answer"`)
}
