//go:build lab

package lab

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func TestLabWhatTwoPeopleApproveIsTheImageItself(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	first, second := site.AddUser("first", "operator"), site.AddUser("second", "operator")
	idOf := func(image string) string { return site.inspect(image, "{{.Id}}") }
	running := func() string { return site.inspect(site.status().ContainerID, "{{.Image}}") }
	approve := func() {
		old := site.status().ContainerID
		second.Run("approval", "approve", site.Pending().ID)
		site.awaitSuccessor(old)
	}
	site.docker.Import(t, "lab/other", site.standin, "/opt/controller/src/server.js")
	good, other := idOf(standinImage), idOf("lab/other")
	point := func(id string) { site.docker.Run(t, "tag", id, standinImage) }
	site.Apply(harness.Policy("controlPlane: 2"))

	// The tag moves before the approval, and then after it.
	first.Apply(planeManifest(standinImage))
	request := site.Pending()
	assert.Contains(t, request.Diff, good)
	point(other)
	second.Try("", "approval", "approve", request.ID)
	assert.Equal(t, "superseded", site.StateOf(request.ID))
	point(good)
	first.Apply(planeManifest(standinImage))
	approve()
	point(other)

	first.Run("controlplane", "restart")
	assert.Equal(t, good, running())
	first.Fails(5, "needs the image", "image", "rm", good)
	assert.Empty(t, first.Run("image", "prune"))
	first.Apply(planeManifest(standinImage, "logLevel: debug"))
	assert.Contains(t, site.Pending().Diff, good, "a change of something else keeps the image")

	status, answer := first.Request(http.MethodPost, "/v1/system/controlplane/restart?pull=true", "")
	assert.Equal(t, http.StatusUnprocessableEntity, status, answer)
	assert.Contains(t, first.Run("controlplane", "restart", "--pull"), "awaits approval")
	assert.Contains(t, site.Pending().Diff, "+image: "+other)
	assert.Equal(t, good, running())
	approve()
	assert.Equal(t, other, running())

	assert.Contains(t, first.Run("controlplane", "rollback", "--dry-run"), "+image: "+good)
	assert.Equal(t, "Removed "+good+"\n", first.Run("image", "prune"))

	// With the approved image gone, no other takes its place.
	site.Stop()
	site.docker.Run(t, "rm", "--force", site.containers()[0])
	site.docker.Run(t, "rmi", "--force", other)
	site.docker.Import(t, standinImage, site.standin)
	site.Start()
	harness.Eventually(t, "it says why", func() bool { return site.status().LastError != "" })
	assert.Contains(t, site.status().LastError, "now stands for another")
	assert.Empty(t, site.containers())
}
