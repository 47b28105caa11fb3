//go:build lab

package drivers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/fenceagent"
	"holdfast/backend/failover/driver/ipmi"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

var (
	bmcUser, bmcPassword = fields{"username": labenv.BMCUser}, fields{"password": labenv.BMCPassword}
	wrongPassword        = fields{"password": "wrong-MARKER-7"}
	power                = bind("power", driver.RoleFence, "", "")
)

func TestLabIPMI(t *testing.T) {
	_, peer := link(t)
	chassis := &labenv.Chassis{}
	labenv.StartBMC(t, peer, peerAddress, chassis)
	c := controller{t: t, Type: ipmi.Type, connection: fields{"address": peerAddress}, auth: bmcUser, secrets: bmcPassword}
	c.conforms(suite{
		steps: fenceAndUnfence(power),
		wrong: fields{"address": peerAddress + ":624"}, silent: fields{"address": blackHole}, wrongSecrets: wrongPassword,
		truth: func() string {
			return labenv.Output(t, exec.Command("ipmitool", "-I", "lanplus", "-C", "3", "-H", peerAddress,
				"-U", labenv.BMCUser, "-P", labenv.BMCPassword, "power", "status"))
		},
	})
	assert.Equal(t, []string{"set power 0", "set power 1"}, chassis.Commands(), "it never cycles or resets")
	for range 100 {
		require.Equal(t, "unfenced", c.sees(power), "no session is left open")
	}
	c.auth = fields{"username": "nobody"}
	_, err := c.validate()
	assert.ErrorIs(t, err, driver.ErrDenied)
}

var agents = driver.Host{FenceAgents: "/usr/sbin"}

func TestLabFenceAgentAgainstABMC(t *testing.T) {
	_, peer := link(t)
	chassis := &labenv.Chassis{}
	labenv.StartBMC(t, peer, peerAddress, chassis)
	c := controller{
		t: t, Type: fenceagent.Type, host: agents, method: "password", auth: bmcUser, secrets: bmcPassword,
		connection: fields{"agent": "fence_ipmilan", "ip": peerAddress, "lanplus": "1", "cipher": "3", "power_wait": "0"},
	}
	c.conforms(suite{
		steps: fenceAndUnfence(power), truth: func() string { return fmt.Sprint(chassis.Commands()) },
		wrong: fields{"ipport": "624"}, silent: fields{"ip": blackHole}, wrongSecrets: wrongPassword,
	})
	assert.Equal(t, []string{"set power 0", "set power 1"}, chassis.Commands(), "an agent with no action would reboot")
	harness.Eventually(t, "no child outlives its deadline", func() bool {
		return exec.Command("pgrep", "-f", "ipmitool.*"+blackHole).Run() != nil
	})

	_, err := c.with(fields{"lanplsu": "1"}).validate()
	assert.ErrorContains(t, err, "has no parameter lanplsu")
	c.secrets = fields{"password": "x\naction=reboot"}
	_, err = c.try(power, driver.Observe)
	assert.ErrorContains(t, err, "line break")
	assert.Len(t, chassis.Commands(), 2)
}

func TestLabFenceAgentExitCodesAndLists(t *testing.T) {
	status := harness.WriteFile(t, t.TempDir(), "status", "on")
	connection := fields{"agent": "fence_dummy", "status_file": status}
	c := controller{t: t, Type: fenceagent.Type, host: agents, connection: connection}
	c.conforms(suite{steps: fenceAndUnfence(power), truth: func() string {
		content, err := os.ReadFile(status)
		require.NoError(t, err)
		return string(content)
	}})

	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "fence_strip"), []byte(`#!/bin/sh
read -r action
case $action in
action=metadata) echo '<resource-agent><actions>
	<action name="off"/><action name="status"/><action name="list"/></actions></resource-agent>' ;;
action=list) printf '1,east\n2,west\n' ;;
action=status) exit 1 ;;
esac
`), 0o700))
	c.host.FenceAgents, c.connection = folder, fields{"agent": "fence_strip"}
	assert.Equal(t, []string{"1", "2"}, c.resources())
	assert.Equal(t, "unknown", c.sees(power))
	found, err := c.validate()
	require.NoError(t, err)
	assert.Contains(t, found.Unfit["power"], "cannot switch a machine off")
}

// A shell exits with 2 at a syntax error, Python at a missing script and Go at a panic.
// So does an agent whose target is off.
func TestLabFenceAgentThatCrashesProvesNothing(t *testing.T) {
	for script, want := range map[string]string{
		"if then":                                          "unknown",
		"exec python3 /nowhere/fence_strip.py":             "unknown",
		"echo Connecting; echo 'no route' >&2; exit 2":     "unknown",
		"echo 'a warning' >&2; echo 'Status: OFF'; exit 2": "fenced",
		"exit 2": "fenced",
	} {
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "fence_strip"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		host := driver.Host{FenceAgents: folder}
		c := controller{t: t, Type: fenceagent.Type, host: host, connection: fields{"agent": "fence_strip"}}
		assert.Equal(t, want, c.sees(power), script)
	}
}
