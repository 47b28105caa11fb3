//go:build lab

package drivers

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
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
	assert.Contains(t, c.do(network, driver.Observe).Obstacle, "also on the network bridge")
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

	engine.Run(t, "run", "-d", "--pull", "never", "--name", "shop", "--rm", "idle")
	assert.Contains(t, c.do(power, driver.Observe).Obstacle, "run it without --rm")
	_, err = c.try(power, driver.Fence)
	assert.ErrorContains(t, err, "run it without --rm")
	assert.Equal(t, "running", inspect("{{.State.Status}}"))

	engine.Run(t, "run", "-d", "--pull", "never", "--name", "plain", "idle")
	podman, plain := c.with(fields{"url": withoutUpdate(t, engine)}), bind("power", driver.RoleFence, "plain", "")
	podman.conforms(suite{steps: fenceAndUnfence(plain), truth: func() string {
		return engine.Run(t, "inspect", "-f", "{{.State.Status}} {{.State.StartedAt}}", "plain")
	}})
	engine.Run(t, "update", "--restart", "always", "plain")
	assert.Contains(t, podman.do(plain, driver.Observe).Obstacle, "cannot change a restart policy")
}

// withoutUpdate serves an engine without the route that Podman lacks before its version 5.
func withoutUpdate(t *testing.T, engine *labenv.Docker) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", strings.TrimPrefix(engine.Host, "unix://"))
	}}
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	routes.Handle("/containers/{id}/update", http.NotFoundHandler())
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}
