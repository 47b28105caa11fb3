//go:build lab

package drivers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/fenceagent"
	"holdfast/e2e/lab/labenv"
)

// startPDU returns the real fence_apc_snmp, and a function that gives the actions that it was run with since the last.
func startPDU(t *testing.T) (c controller, pdu *labenv.PDU, actions func() []string) {
	pdu = labenv.StartPDU(t, labenv.Own(t))
	folder := t.TempDir()
	log := filepath.Join(folder, "actions")
	wrapper := "#!/bin/sh\ninput=$(cat)\necho \"$input\" | sed -n 's/^action=//p' >> " + log + "\n" +
		"echo \"$input\" | " + labenv.Need(t, "fence_apc_snmp", "fence-agents") + " \"$@\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(folder, "fence_apc_snmp"), []byte(wrapper), 0o700))
	c = controller{
		t: t, Type: fenceagent.Type, host: driver.Host{FenceAgents: folder},
		connection: fields{"agent": "fence_apc_snmp", "ip": "127.0.0.1", "snmp_version": "2c"},
		method:     "secret", auth: fields{"parameter": "community"}, secrets: fields{"value": labenv.PDUCommunity},
	}
	return c, pdu, func() []string {
		content, err := os.ReadFile(log)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(log, 0))
		return strings.Fields(string(content))
	}
}

func outlet(plug string) driver.Call { return bind("power", driver.RoleFence, plug, "") }

func TestLabFenceAgentRefusesAnOutletThatThePDULacks(t *testing.T) {
	c, pdu, _ := startPDU(t)
	byItself := exec.Command("fence_apc_snmp", "-a", "127.0.0.1", "-d", "2c", "-c", labenv.PDUCommunity,
		"-n", "11", "-o", "status")
	said, _ := byItself.Output()
	require.Equal(t, "Status: OFF\n", string(said), "this is what the driver must not believe")

	for _, action := range []driver.Action{driver.Observe, driver.Fence, driver.Observe} {
		_, err := c.try(outlet("11"), action)
		assert.ErrorContains(t, err, "fence_apc_snmp lists no plug 11", action)
		assert.NotErrorIs(t, err, driver.ErrUnanswered)
	}

	pdu.SwitchOff(3)
	for _, spelling := range []string{"3", "03", "host-3"} {
		assert.Equal(t, "fenced", c.sees(outlet(spelling)), spelling)
	}
}

func TestLabFenceAgentListsNothingDuringAFailover(t *testing.T) {
	c, pdu, actions := startPDU(t)
	c.do(outlet("1"), driver.Fence)
	assert.Equal(t, "fenced", c.sees(outlet("1")))
	assert.False(t, pdu.IsOn(1))
	assert.Equal(t, []string{"off", "status"}, actions())

	// Once the outlet has been on again, its "off" needs new proof, and one list serves several observations.
	c.do(outlet("1"), driver.Unfence)
	assert.Equal(t, "unfenced", c.sees(outlet("1")))
	pdu.SwitchOff(1)
	assert.Equal(t, "fenced", c.sees(outlet("1")))
	assert.Equal(t, "fenced", c.sees(outlet("1")))
	assert.Equal(t, []string{"on", "status", "status", "metadata", "list", "status"}, actions())
}
