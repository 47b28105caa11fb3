//go:build lab

package drivers

import (
	"net"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/redfish"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func TestLabTheRedfishStandInSuitsOtherClients(t *testing.T) {
	e := startEnclosure(t, quirks{})
	address := e.Listener.Addr().String()
	host, port, _ := net.SplitHostPort(address)
	labenv.Output(t, exec.Command("fence_redfish", "-a", host, "-u", port,
		"-l", labenv.BMCUser, "-p", labenv.BMCPassword, "--ssl-insecure",
		"--systems-uri", "/redfish/v1/Systems/blade-2", "-o", "off"))
	assert.Equal(t, "map[blade-1:On blade-2:Off]", e.truth())
	tool := exec.Command("redfishtool", "-r", address, "-u", labenv.BMCUser, "-p", labenv.BMCPassword,
		"-S", "Always", "Systems", "-I", "blade-2", "get")
	assert.Contains(t, labenv.Output(t, tool), `"PowerState": "Off"`)
}

func TestLabRedfish(t *testing.T) {
	link(t)
	e, blade := startEnclosure(t, quirks{}), blade
	c := e.controller(t, "")
	for _, c.method = range []string{"session", "basic"} {
		c.conforms(suite{
			steps: fenceAndUnfence(blade), truth: e.truth, wrongSecrets: wrongPassword,
			wrong: fields{"url": "https://127.0.0.1:1"}, silent: fields{"url": "https://" + blackHole},
		})
	}
	c.method = "session"
	assert.Equal(t, []string{"blade-1", "blade-2"}, c.resources())
	assert.Equal(t, "unknown", c.sees(bind("power", driver.RoleFence, "blade-3", "")))
	found, _ := c.validate()
	require.Len(t, found.Warnings, 1)
	assert.Contains(t, found.Warnings[0], "blade-1 has PowerRestorePolicy AlwaysOn")

	e.locked(func() { e.slow = true })
	c.do(blade, driver.Fence)
	assert.Equal(t, "unknown", c.sees(blade), "only Off counts")
	assert.Equal(t, "map[blade-1:On blade-2:PoweringOff]", e.truth())
	blade.TimeoutSeconds = 3 // it must get as far as the reset
	_, err := c.try(blade, driver.Unfence)
	assert.ErrorIs(t, err, driver.ErrUnanswered, "a system that is still powering on may yet run")

	_, err = c.with(fields{"ca": ""}).validate()
	assert.ErrorContains(t, err, "is not trusted")
	_, err = c.with(fields{"ca": "", "insecure_skip_verify": "true"}).validate()
	assert.NoError(t, err)
}

func TestLabRedfishDoesNotTakeAnEmptyBayForAServerThatIsOff(t *testing.T) {
	c := startEnclosure(t, quirks{}).controller(t, "basic")
	_, err := c.try(bind("power", driver.RoleFence, "empty-bay", ""), driver.Observe)
	assert.ErrorContains(t, err, "system empty-bay is absent")
}

var blade = bind("power", driver.RoleFence, "blade-2", "")

func (e *enclosure) controller(t *testing.T, method string) controller {
	connection := fields{"url": e.URL, "ca": authorityOf(e.Server)}
	return controller{
		t: t, Type: redfish.Type, connection: connection, method: method, auth: bmcUser, secrets: bmcPassword,
	}
}

func (e *enclosure) awaitNoSession(t *testing.T) {
	harness.Eventually(t, "every session is ended", func() (none bool) {
		e.locked(func() { none = len(e.sessions) == 0 })
		return none
	})
}

func TestLabRedfishSuitsEachVendor(t *testing.T) {
	var signOuts []func(*testing.T)
	for vendor, profile := range profiles {
		e := startEnclosure(t, profile)
		t.Run(vendor, func(t *testing.T) {
			for _, method := range []string{"basic", "session"} {
				c := e.controller(t, method)
				c.conforms(suite{steps: fenceAndUnfence(blade), truth: e.truth, wrongSecrets: wrongPassword})
				assert.Equal(t, []string{"blade-1", "blade-2"}, c.resources())
			}
			c := e.controller(t, "basic")
			e.locked(func() { e.allowed = `["On", "GracefulShutdown"]` })
			assert.Contains(t, c.do(blade, driver.Observe).Obstacle, "does not allow ForceOff, only On, GracefulShutdown")
		})
		signOuts = append(signOuts, e.awaitNoSession)
	}
	for _, await := range signOuts {
		await(t)
	}
}

func TestLabRedfishLeaksNoSessionToASlowBMC(t *testing.T) {
	e := startEnclosure(t, quirks{slots: 2, noBasic: true})
	c, hasty := e.controller(t, "session"), blade
	hasty.TimeoutSeconds = 0.2
	for _, slowPath := range []string{"Sessions", "Systems"} {
		release := e.stall(slowPath)
		var calling sync.WaitGroup
		for range 2 {
			for range 3 {
				calling.Go(func() { assert.Equal(t, "unknown", c.sees(hasty)) })
			}
			calling.Wait()
		}
		release()
		assert.Equal(t, "unfenced", c.sees(blade))
	}
	e.locked(func() {
		assert.Len(t, e.sessions, 1)
		clear(e.sessions)
	})
	assert.Equal(t, "unfenced", c.sees(blade), "it signs in again after the BMC has restarted")
	e.awaitNoSession(t)
}

func TestLabRedfishFencesWhenOthersHoldEverySession(t *testing.T) {
	e := startEnclosure(t, quirks{slots: 1})
	e.locked(func() { e.sessions["theirs"] = true })
	e.controller(t, "session").do(blade, driver.Fence)
	assert.Equal(t, "map[blade-1:On blade-2:Off]", e.truth())
}

func TestLabRedfishFindsAUserWhoMayOnlyRead(t *testing.T) {
	c := startEnclosure(t, quirks{role: "ReadOnly"}).controller(t, "basic")
	found, err := c.validate()
	require.NoError(t, err)
	assert.Contains(t, found.Unfit["power"], "has the role ReadOnly")
	assert.Contains(t, c.do(blade, driver.Observe).Obstacle, "has the role ReadOnly")
}
