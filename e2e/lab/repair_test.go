//go:build lab

package lab

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

func TestLabAnyNodeSpeaksForTheContainerAndItsOwnNeedsNoQuorum(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t, "--cluster-listen", "127.0.0.1:7471", "--cluster-timing", "500ms")
	other := harness.NewNode(t, "--node", "other", "--cluster-listen", "127.0.0.1:7472", "--cluster-timing", "500ms",
		"--join-file", harness.WriteFile(t, t.TempDir(), "invite", site.Run("cluster", "invite")))
	other.Prefix = site.ns.PrefixAs(0)
	other.HTTP = site.HTTP
	other.Start()

	other.Try(planeManifest(standinImage), "apply", "-f", "-").Expect(t, 2, "--node")
	other.Apply(planeManifest(standinImage), "--node", "node-1")
	id := site.awaitSuccessor("").ContainerID
	assert.Contains(t, other.Run("controlplane", "get"), "containerId: "+id)
	assert.Contains(t, other.Run("controlplane", "logs"), "started")
	other.AddUser("night", "operator").Run("controlplane", "restart")
	id = site.awaitSuccessor(id).ContainerID
	other.Run("controlplane", "provision")
	other.Fails(3, "node node-1 is provisioned", "controlplane", "delete")
	harness.Eventually(t, "the restart has its author", func() bool {
		return strings.Contains(other.Run("get", "events"), "night")
	})

	other.Kill()
	harness.Eventually(t, "there is no quorum", func() bool {
		return strings.Contains(site.GraphQL("{cluster {quorum}}", nil), "false")
	})
	site.docker.Run(t, "rm", "--force", id)
	id = site.awaitSuccessor(id).ContainerID

	// A reboot: the engine's containers end, and the node is up before it.
	site.docker.Stop()
	harness.Eventually(t, "the engine is missed", func() bool { return site.status().RuntimeState == wire.RuntimeUnknown })
	site.docker.Start(t)
	id = site.awaitSuccessor(id).ContainerID
	site.Kill()
	site.docker.Stop()
	site.Start()
	site.docker.Start(t)
	site.awaitSuccessor(id)
}

func TestLabWhatStandsInTheContainersWayIsNamed(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	site.ns.Listen(t, "0.0.0.0:80")
	taken := site.Try(planeManifest(standinImage), "apply", "-f", "-")
	assert.Regexp(t, `port 80 .*--controller-console-port`, taken.Stdout)
	site.Stop()
	site.Flags = append(site.Flags, "--controller-console-port", "8080", "--controller-api-port", "8081")
	site.Start()
	status := site.awaitSuccessor("")
	awaitPage(t, site.HTTP, "http://127.0.0.1:8080/", "console")

	// A leftover with the deployment's labels is replaced. A stranger of its name is only reported.
	name := "edgelet_" + status.ControllerUUID
	role := "--label=edgelet.iofog.org/role=controller"
	leave := func(args ...string) string {
		site.Stop()
		site.docker.Run(t, "rm", "--force", name)
		defer site.Start()
		return site.docker.Run(t, append(append([]string{"create", "--name", name}, args...), standinImage)...)
	}
	leave(role, "--label=edgelet.iofog.org/microservice-uid="+status.ControllerUUID)
	status = site.awaitSuccessor(status.ContainerID)
	stranger := leave(role)
	harness.Eventually(t, "the stranger is reported", func() bool {
		return strings.Contains(site.status().LastError, "which Holdfast did not make")
	})
	require.Equal(t, []string{stranger}, site.containers())

	bystander := site.docker.Run(t, "create", standinImage)
	site.Run("config", "--watchdog-enabled")
	harness.Eventually(t, "the watchdog clears the way", func() bool {
		return site.status().RuntimeState == wire.RuntimeRunning
	})
	assert.ElementsMatch(t, []string{bystander, site.status().ContainerID}, site.containers())
}

func TestLabACrashLoopShowsItsLog(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	site.docker.Import(t, "lab/crash", site.standin, "crash")
	assert.Equal(t, 8, site.Try(planeManifest("lab/crash"), "apply", "-f", "-").Code)
	harness.Eventually(t, "it is stuck", func() bool { return site.status().RuntimeState == wire.RuntimeStuck })
	assert.Contains(t, site.Run("controlplane", "get"), "lastLog:\n  cannot sign in with ***\n")
	site.Apply(planeManifest(standinImage))
	site.awaitSuccessor("")
}

func TestLabAContainerThatDoesNotServeIsReplaced(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t, "--controller-start-timeout", "3s")
	site.Apply(planeManifest(standinImage))
	status := site.status()
	assert.Equal(t, "json-file map[max-file:3 max-size:10m]",
		site.inspect(status.ContainerID, "{{.HostConfig.LogConfig.Type}} {{.HostConfig.LogConfig.Config}}"))

	for _, damage := range []struct {
		reason string
		do     func()
	}{
		{"disconnected from the network", func() {
			site.docker.Run(t, "network", "disconnect", "edgelet", status.ContainerID)
		}},
		{"gives 503", func() { site.call(http.MethodPost, controllerURL+"/lab/stall", "", "", "", new(any)) }},
		{"paused", func() { site.docker.Run(t, "pause", status.ContainerID) }},
	} {
		damage.do()
		status = site.awaitSuccessor(status.ContainerID)
		assert.Contains(t, status.LastRepair.Reason, damage.reason)
		awaitPage(t, site.HTTP, statusURL, "online")
	}
	assert.Regexp(t, `restartCount: 3\n(?s).*lastRepair: .*, as someone has paused`, site.Run("controlplane", "get"))
}
