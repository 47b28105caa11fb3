//go:build lab

package drivers

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/app"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/manifest"
	"holdfast/backend/client"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const planeDocument = `apiVersion: edgelet.iofog.org/v1
kind: ControlPlane
metadata: {name: pot, namespace: lab}
spec:
  auth: {mode: embedded, insecureAllowHttp: true, bootstrap: {username: admin, password: Lab-password-123}}
  controller: {image: "lab/controller:1"}
`

// The driver's peer is its own node, which runs in this process, and gives a lease only under a plan.
func TestLabControlPlane(t *testing.T) {
	docker, dataDir := labenv.StartDocker(t, labenv.Own(t)), labenv.Dir(t)
	docker.Import(t, "lab/controller:1", labenv.Build(t, "holdfast/e2e/lab/standin"))
	node, err := app.Start(t.Context(), app.Options{
		DataDir: dataDir, Listen: "127.0.0.1:0", Node: "a", Site: "a", DockerHost: docker.Host,
		Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	api := client.New(strings.TrimSpace(read(t, datadir.Dir(dataDir).AdminTokenFile())), node.URL)
	plan := strings.NewReplacer(
		"availability_plans:", "    - {id: plane, type: controlplane, site: a, connection: {node: a}, "+
			"capabilities: [role]}\navailability_plans:",
		"controller: lab, capability: role, resource: a", "controller: plane, capability: role",
	).Replace(harness.StartController(t).Registration() + harness.PlanEntry("db", "protects: pot"))
	for _, document := range []string{plan, planeDocument} {
		_, err := api.Apply(t.Context(), []manifest.File{{Name: "-", Content: []byte(document)}}, wire.ApplyOptions{})
		require.NoError(t, err)
	}
	adoption, err := api.StartPlanOperation(t.Context(), "db", engine.Command{Kind: engine.Adopt, Site: "a"}, "")
	require.NoError(t, err)
	adoption, err = api.AwaitPlanOperation(t.Context(), adoption, func(wire.TimelineEntry) {})
	require.NoError(t, err)
	require.Equal(t, wire.PlanOperationDone, adoption.State, adoption.Reason)

	c := controller{t: t, Type: node.ControlPlaneType(), connection: fields{"node": "a"}}
	role, health := bind("role", driver.RoleSwitchover, "", ""), bind("health", driver.RoleHealth, "", "")
	containers := func() string { return docker.Run(t, "ps", "--all", "--quiet") }
	c.conforms(suite{
		steps: append(fenceAndUnfence(bind("stop", driver.RoleFence, "", "")),
			step{role, driver.Demote, "standby"}, step{health, driver.Observe, "unhealthy"},
			step{role, driver.Rejoin, "standby"}, step{role, driver.Promote, "active"}, step{health, driver.Observe, "healthy"}),
		truth: containers,
	})
	before := containers()
	c.do(bind("restart", driver.RoleRecovery, "", ""), driver.Recover)
	c.awaits(role, "active")
	assert.NotContains(t, containers(), before)
}
