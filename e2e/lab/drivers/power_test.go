//go:build lab

package drivers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

// relayDatagrams passes a BMC's datagrams on. Fate says how late each answer is, or that it is lost if negative.
func relayDatagrams(t *testing.T, fate func(answer []byte) time.Duration) string {
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = front.Close() })
	passAnswers := func(back net.Conn, client net.Addr) {
		for {
			answer := make([]byte, 1024)
			n, err := back.Read(answer)
			if err != nil {
				return
			}
			if delay := fate(answer[:n]); delay >= 0 {
				time.AfterFunc(delay, func() { _, _ = front.WriteTo(answer[:n], client) })
			}
		}
	}
	go func() {
		backs, request := map[string]net.Conn{}, make([]byte, 1024)
		for n, client, err := front.ReadFrom(request); err == nil; n, client, err = front.ReadFrom(request) {
			if backs[client.String()] == nil {
				back, _ := net.Dial("udp", peerAddress+":623")
				defer back.Close()
				backs[client.String()] = back
				go passAnswers(back, client)
			}
			_, _ = backs[client.String()].Write(request[:n])
		}
	}()
	return front.LocalAddr().String()
}

func TestLabIPMIGetsThroughALateOrLostAnswer(t *testing.T) {
	_, peer := link(t)
	labenv.StartBMC(t, peer, peerAddress, &labenv.Chassis{})
	var trying sync.WaitGroup
	for _, payloadType := range []byte{0x11, 0x13, 0x15} { // the three answers of the handshake
		for _, delay := range []time.Duration{1200 * time.Millisecond, 2500 * time.Millisecond, -1} {
			var struck atomic.Bool
			address := relayDatagrams(t, func(answer []byte) time.Duration {
				if answer[4] == 6 && answer[5] == payloadType && !struck.Swap(true) {
					return delay
				}
				return 0
			})
			connection := fields{"address": address, "cipher_suites": "3"}
			c := controller{t: t, Type: ipmi.Type, connection: connection, auth: bmcUser, secrets: bmcPassword}
			trying.Go(func() {
				assert.Equal(t, "unfenced", c.sees(power), "answer %#x after %s", payloadType, delay)
				assert.True(t, struck.Load())
			})
		}
	}
	trying.Wait()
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

	deaf := relayDatagrams(t, func(answer []byte) time.Duration {
		if isASF := answer[3] == 6; isASF {
			return -1
		}
		return 0
	})
	host, port, _ := net.SplitHostPort(deaf)
	_, err := c.with(fields{"ip": host, "ipport": port}).validate()
	assert.NoError(t, err, "a BMC need not answer an ASF ping")

	assert.NoError(t, c.Others("resourceGroup", "shop"))
	assert.ErrorContains(t, c.Others("Password-Script", "/bin/sh"), "cannot be set")
	assert.ErrorContains(t, c.Others("clientSecret", "x"), "is a secret")
	_, err = c.with(fields{"lanplsu": "1"}).validate()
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
