//go:build lab

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func TestLabOneNodeRunsAllThreeSystemsThroughKills(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	sites := harness.StartControllerOn(t, site.ns.Listen(t, "127.0.0.1:0"))
	crash := func() {
		site.Kill()
		site.Start()
	}

	site.Apply(planeManifest(standinImage)+"---\n"+sites.Plan(), "-f", harness.Root("examples", "rack"), "--no-wait")
	crash()
	container := site.awaitSuccessor("").ContainerID
	site.docker.Run(t, "rm", "--force", container)
	container = site.awaitSuccessor(container).ContainerID

	site.Run("apply", "-f", harness.Root("examples", "rack"))
	before := site.Run("host", "file", "host-07")
	site.Run("apply", "-f", harness.Root("examples", "rack-change.yaml"))
	crash()
	assert.Equal(t, before, site.Run("host", "file", "host-07"))
	var candidate struct{ Hash, Content string }
	site.JSON(&candidate, "host", "diff", "host-07")
	site.Run("host", "approve", "host-07", "--hash", candidate.Hash)
	crash()
	assert.Equal(t, candidate.Content, site.Run("host", "file", "host-07"))
	requireNetplanTakes(t, candidate.Content)

	site.Run("plan", "adopt", "db", "--site", "a")
	site.Run("plan", "failover", "db", "--site", "b")
	crash()
	assert.Regexp(t, `db +ACTIVE +b +2 +a=FENCED,b=OWNER`, site.Run("get", "plans"))
	assert.Equal(t, []string{"promote a", "point a", "fence a", "promote b", "point b"}, sites.Actions())

	assert.Equal(t, container, site.awaitSuccessor("").ContainerID, "a restart of the node leaves the container alone")
	awaitPage(t, site.HTTP, statusURL, "online")
}
