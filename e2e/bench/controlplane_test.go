//go:build bench

package bench

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// TestBenchControlPlaneRepair takes its times from the engine's own events.
// The bare container has the Controller's network, and as many ports and volumes.
func TestBenchControlPlaneRepair(t *testing.T) {
	const image, repairs = "lab/controller:1", 15
	ns := labenv.NewNamespace(t)
	daemon := labenv.StartDocker(t, ns)
	daemon.Import(t, image, labenv.Build(t, "holdfast/e2e/lab/standin"))
	node := harness.NewNode(t, "--docker-host", daemon.Host)
	node.Prefix, node.HTTP = ns.PrefixAs(0), ns.HTTPClient()
	node.Start()
	node.Apply(`{apiVersion: edgelet.iofog.org/v1, kind: ControlPlane, metadata: {name: pot},
		spec: {controller: {image: "` + image + `"},
			auth: {mode: embedded, bootstrap: {username: admin, password: Bench-password-1}}}}`)
	events := harness.Background(t, daemon.Command("events", "--since", "0", "--filter", "type=container",
		"--format", "{{.Action}} {{.ID}} {{.TimeNano}}"))
	timeOf := func(action, id string) time.Time {
		events.AwaitOutput(action + " " + id)
		_, rest, _ := strings.Cut(events.Stdout(), action+" "+id+" ")
		nanoseconds, err := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
		require.NoError(t, err)
		return time.Unix(0, nanoseconds)
	}
	client, err := docker.New(daemon.Host)
	require.NoError(t, err)
	volumes := docker.Volumes{Folder: labenv.Dir(t)}
	require.NoError(t, volumes.Ensure("db", "log"))

	var status wire.ControlPlaneStatus
	node.JSON(&status, "controlplane", "get")
	var bareTimes []time.Duration
	ours := median(repairs, func() time.Duration {
		began := time.Now()
		id, err := client.Create(t.Context(), docker.Spec{
			Name: "bare", Image: image, Network: "edgelet", Aliases: []string{"bare.local"},
			Ports: []docker.Port{{Host: 81, Container: 8008}, {Host: 82, Container: 51121}},
			Mounts: []docker.Mount{{
				Source: volumes.Path("db"),
				Target: "/home/runner/.npm-global/lib/node_modules/controller/src/data/sqlite_files",
			}, {
				Source: volumes.Path("log"),
				Target: "/var/log/iofog-controller",
			}},
		})
		require.NoError(t, err)
		require.NoError(t, client.Start(t.Context(), id))
		bareTimes = append(bareTimes, timeOf("start", id).Sub(began))
		require.NoError(t, client.Remove(t.Context(), id))

		old := status.ContainerID
		daemon.Run(t, "rm", "--force", old)
		time.Sleep(time.Second) // asking would take a core from the repair
		harness.Eventually(t, "it is replaced", func() bool {
			node.JSON(&status, "controlplane", "get")
			return status.RuntimeState == wire.RuntimeRunning && status.ContainerID != old
		})
		return timeOf("start", status.ContainerID).Sub(timeOf("destroy", old))
	})
	next := -1
	bare := median(repairs, func() time.Duration { next++; return bareTimes[next] })
	report("from destroy to start: %.3f s, %.2f times a bare create and start of %.3f s",
		ours.Seconds(), ours.Seconds()/bare.Seconds(), bare.Seconds())
	assert.LessOrEqual(t, ours, bare*13/10)
}
