//go:build lab

package drivers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/docker"
	"holdfast/e2e/lab/labenv"
)

func TestLabDocker(t *testing.T) {
	_, peer := link(t)
	engine := labenv.StartDocker(t, peer)
	engine.Import(t, "idle", labenv.Build(t, "holdfast/e2e/lab/drivers/testdata/idle"))
	engine.Run(t, "network", "create", "back")
	id := engine.Run(t, "run", "-d", "--pull", "never", "--name", "shop",
		"--restart", "always", "--network", "back", "idle")
	inspect := func(format string) string { return engine.Run(t, "inspect", "-f", format, "shop") }
	c := controller{t: t, Type: docker.Type, connection: fields{"url": engine.Host, "node": "a"}}
	power := bind("power", driver.RoleFence, "shop", `{"restart_policy": "always"}`)
	health := bind("health", driver.RoleHealth, "shop", "")
	network := bind("network", driver.RoleFence, "shop", `{"networks": ["back"], "aliases": "front"}`)
	c.conforms(suite{
		steps: append(append(fenceAndUnfence(power), fenceAndUnfence(network)...), step{health, driver.Observe, "healthy"}),
		truth: func() string {
			return inspect("{{.State.Status}} {{.State.StartedAt}} {{.HostConfig.RestartPolicy}} " +
				"{{json .NetworkSettings.Networks}}")
		},
		wrong: fields{"url": "unix:///nowhere.sock"}, silent: fields{"url": "http://" + blackHole + ":2375"},
	})
	assert.Equal(t, []string{"shop"}, c.resources())
	settings := inspect("{{.HostConfig.RestartPolicy.Name}} {{.NetworkSettings.Networks.back.Aliases}}")
	assert.Contains(t, settings, "always [front")

	engine.Run(t, "stop", "-t", "0", "shop")
	assert.Equal(t, "unknown", c.sees(power), "its restart policy would start it with the engine")
	assert.Equal(t, "unhealthy", c.sees(health))
	c.do(bind("restart", driver.RoleRecovery, "shop", ""), driver.Recover)
	assert.Equal(t, "healthy", c.sees(health))

	engine.Run(t, "network", "connect", "bridge", "shop")
	_, err := c.try(network, driver.Fence)
	assert.ErrorContains(t, err, "also on the network bridge")
	assert.Equal(t, "unfenced", c.sees(network))

	engine.Run(t, "pause", "shop")
	assert.Equal(t, "unfenced", c.sees(power), "paused is not fenced")
	c.do(power, driver.Fence)
	engine.Stop()
	engine.Start(t)
	assert.Equal(t, "fenced", c.sees(power), "the fence outlasts the engine")

	assert.Equal(t, "unknown", c.sees(bind("power", driver.RoleFence, id[:4], "")), "the start of an id is no name")
	engine.Run(t, "rm", "shop")
	assert.Equal(t, "unknown", c.sees(power), "missing is not fenced")
}
