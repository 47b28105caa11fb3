//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// startEngines gives the nodes a and b an engine each.
func (s *sites) startEngines(t *testing.T) map[string]*labenv.Docker {
	engines := map[string]*labenv.Docker{}
	for _, site := range []string{"a", "b"} {
		node := s.Node(site)
		engines[site] = labenv.StartDocker(t, s.spaces[node])
		node.Stop()
		node.Flags = append(node.Flags, "--docker-host", engines[site].Host)
		node.Start()
	}
	return engines
}

// protectingPlan returns the plan pot, over the ControlPlanes of the nodes a and b.
func protectingPlan() string {
	var controllers, instances string
	for _, site := range []string{"a", "b"} {
		controllers += strings.ReplaceAll(
			"{id: plane-%, type: controlplane, site: %, connection: {node: %}, capabilities: [role, stop, health]},", "%", site)
		instances += strings.ReplaceAll(`{id: pot-%, site: %, bindings: [
  {id: stop-%, role: fence, required: true, controller: plane-%, capability: stop},
			{id: role-%, role: switchover, controller: plane-%, capability: role},
  {id: health-%, role: health, controller: plane-%, capability: health}]},`, "%", site)
	}
	return fmt.Sprintf("controllers: {application: [%s]}\n"+
		"availability_plans: [{id: pot, sites: [a, b], fencing: {recheck_seconds: 1}, instances: [%s]}]",
		controllers, instances)
}

func TestLabAProtectedControlPlaneRunsAtTheOwnerAlone(t *testing.T) {
	s := startSites(t)
	engines := s.startEngines(t)
	for _, engine := range engines {
		engine.Import(t, standinImage, labenv.Build(t, "holdfast/e2e/lab/standin"))
	}
	runsAt := func() (sites string) {
		for _, site := range []string{"a", "b"} {
			if engines[site].Run(t, "ps", "--quiet") != "" {
				sites += site
			}
		}
		return sites
	}
	isHeld := func(node *harness.Node, why string) {
		t.Helper()
		harness.Eventually(t, "it says "+why, func() bool {
			_, status := node.Request("GET", "/v1/system/controlplane", "")
			return strings.Contains(status, why)
		})
	}

	s.W.Apply(protectingPlan())
	for _, site := range []string{"a", "b"} {
		s.W.Apply(planeManifest(standinImage), "--node", site, "--no-wait")
		isHeld(s.Node(site), "plan pot")
	}
	assert.Empty(t, runsAt())
	s.W.Run("plan", "adopt", "pot", "--site", "a")
	assert.Equal(t, "a", runsAt())
	s.W.Run("plan", "switchover", "pot", "--site", "b")
	assert.Equal(t, "b", runsAt())
	assert.Regexp(t, `role +observes +passed +active`, s.W.Run("controller", "check", "plane-b"))

	// The owner's own reconciler repairs it, with a lease.
	old := engines["b"].Run(t, "ps", "--quiet")
	engines["b"].Run(t, "rm", "--force", old)
	harness.Eventually(t, "it is back", func() bool { return runsAt() == "b" })

	s.W.Run("plan", "failover", "pot", "--site", "a")
	assert.Equal(t, "a", runsAt())

	// Both hosts boot with no quorum. Even the one that last owned the plan cannot know that it still does.
	s.W.Kill()
	for _, site := range []string{"a", "b"} {
		s.Node(site).Kill()
		engines[site].Stop()
		engines[site].Start(t)
	}
	for _, site := range []string{"b", "a"} {
		s.Node(site).Start()
		isHeld(s.Node(site), "no lease")
		assert.Empty(t, runsAt())
		s.Node(site).Kill()
	}
	for _, site := range []string{"a", "b", "w"} {
		s.Node(site).Start()
	}
	harness.Eventually(t, "the owner has it again", func() bool { return runsAt() == "a" })

	const twice = "keeps the ControlPlanes of the nodes a and b from running at once"
	s.W.Try("", "delete", "plan", "pot").Expect(t, 7, twice)
	s.W.Try(strings.Replace(protectingPlan(), "site: b, connection: {node: b}", "site: a, connection: {node: a}", 1),
		"apply", "-f", "-").Expect(t, 7, twice)
	s.W.Run("controlplane", "delete", "--node", "b", "--yes")
	s.W.Run("delete", "plan", "pot")
	assert.Equal(t, "a", runsAt())
}
