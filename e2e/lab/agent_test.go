//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// agentHost is a host that really applies netplan files, with systemd-networkd. The node is at 10.0.0.1.
type agentHost struct {
	t       *testing.T
	name    string
	lan     *labenv.Network
	site    *labenv.Namespace
	node    *harness.Node
	ns      *labenv.Namespace
	disk    string
	token   string
	running *harness.Process
}

const installed = "# from the installer\nnetwork: {version: 2, ethernets: {eth0: {addresses: [10.0.0.200/24]}}}\n"

func startAgentHost(t *testing.T, timeout string) *agentHost {
	network := labenv.NewNetwork(t)
	site := network.Join(t, "10.0.0.1/24")
	node := harness.NewNode(t, "--listen", "10.0.0.1:7470", "--allow-plain-http")
	h := &agentHost{t: t, lan: network, site: site, node: node}
	h.node.Prefix = site.PrefixAs(0)
	h.node.HTTP = site.HTTPClient()
	h.node.Start()
	h.declare("ethernets: {eth0: {addresses: [{{ip \"0:lan\"}}]}}")
	return h.another("h", installed, timeout)
}

// another boots a host beside this one, with the netplan file that its installer has left.
func (h *agentHost) another(name, file, timeout string) *agentHost {
	t := h.t
	h = &agentHost{
		t: t, name: name, lan: h.lan, site: h.site, node: h.node, ns: h.lan.Join(t, ""), disk: labenv.Dir(t),
	}
	h.token = strings.TrimSpace(h.node.Run("token", "create", "--host", name))
	harness.WriteFile(t, h.disk, "netplan/00-installer.yaml", file)
	require.NoError(t, syscall.Mkfifo(filepath.Join(h.disk, "kill"), 0o600))
	h.boot(timeout)
	h.await(wire.HostAwaitingApproval)
	return h
}

func (h *agentHost) declare(devices string) {
	const head = "{apiVersion: ipam.mirantis.com/v1alpha1, kind: %s, metadata: {name: %s, " +
		"labels: {ipam/DefaultForNamespace: x}}, spec: {%s}}\n---\n"
	h.node.Apply(fmt.Sprintf(head, "Subnet", "lan", "cidr: 10.0.0.0/24, gateway: 10.0.0.1") +
		fmt.Sprintf(head, "Subnet", "nowhere", "cidr: 10.9.0.0/24") +
		fmt.Sprintf(head, "L2Template", "t", fmt.Sprintf("npTemplate: %q", "version: 2\n"+devices)))
}

func (h *agentHost) boot(timeout string) {
	programs := harness.Root("e2e", "lab", "testdata", "host")
	cmd := h.ns.Command("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", filepath.Join(programs, "boot"),
		h.disk,
		harness.Binary(), "agent", "--interval", "200ms", "--timeout", timeout, "--state-dir", filepath.Join(h.disk, "state"))
	cmd.Env = []string{
		"PATH=" + programs + ":" + os.Getenv("PATH"), "HOLDFAST_URL=" + h.node.URL, "HOLDFAST_TOKEN=" + h.token,
	}
	h.running = harness.Background(h.t, cmd)
	h.t.Cleanup(h.running.Kill)
}

func (h *agentHost) await(phase wire.HostPhase) (status struct {
	Phase   wire.HostPhase
	Message string
	Agent   wire.HostAgent
},
) {
	h.t.Helper()
	harness.Eventually(h.t, "the host is "+string(phase), func() bool {
		_, answer := h.node.Request("GET", "/api/v1/ipamhosts/"+h.name+"/details", "")
		return json.Unmarshal([]byte(answer), &status) == nil && status.Phase == phase
	})
	return status
}

func (h *agentHost) approve() { h.node.Feed("y\n", "host", "approve", h.name, "--accept-risk") }

// network gives the interfaces that have an IPv4 address, such as "eth0 10.0.0.2/24".
func (h *agentHost) network() (all []string) {
	for line := range strings.Lines(h.ns.IP(h.t, "-4 -oneline address show scope global")) {
		all = append(all, strings.Fields(line)[1]+" "+strings.Fields(line)[3])
	}
	return all
}

func (h *agentHost) awaitNetwork(expected string) {
	h.t.Helper()
	harness.Eventually(h.t, "the host has "+expected, func() bool { return strings.Join(h.network(), ", ") == expected })
}

func (h *agentHost) files() map[string]string {
	found := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(h.disk, "netplan", "*"))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		found[filepath.Base(path)] = string(content)
	}
	return found
}

const cutOff = "ethernets: {eth0: {}}\n" +
	"bridges: {br0: {interfaces: [eth0], parameters: {stp: false}, addresses: [{{ip \"0:nowhere\"}}]}}"

func TestLabAnAgentAppliesAGoodChangeAndRevertsOneThatCutsItsHostOff(t *testing.T) {
	t.Parallel()
	h := startAgentHost(t, "8s")
	assert.Contains(t, h.node.Run("host", "file", "h"), "10.0.0.200/24", "a host that joins keeps its address")
	h.node.Apply("{apiVersion: ipam.mirantis.com/v1alpha1, kind: IPaddr, metadata: {name: p}, " +
		"spec: {subnetRef: lan, wantedAddress: 10.0.0.2, host: h}}")
	assert.Regexp(t, `(?s)-.*10.0.0.200/24.*\+.*10.0.0.2/24`, h.node.Run("host", "diff", "h"))
	assert.Equal(t, []string{"eth0 10.0.0.200/24"}, h.network())
	agent := h.node.As(h.token)
	agent.Fails(3, "good for IpamHost default/h alone", "host", "file", "h")

	h.approve()
	applied := h.await(wire.HostReady).Agent.AppliedHash
	good := map[string]string{filepath.Base(wire.HostFilePath): h.node.Run("host", "file", "h")}
	assert.Equal(t, good, h.files())
	assert.Equal(t, []string{"eth0 10.0.0.2/24"}, h.network())

	h.declare(cutOff)
	h.approve()
	h.awaitNetwork("br0 10.9.0.1/24")
	status := h.await(wire.HostReverted)
	assert.Contains(t, status.Agent.Reverted, "did not reach Holdfast within 8s")
	assert.Equal(t, applied, status.Agent.AppliedHash)
	assert.Equal(t, good, h.files())
	assert.Equal(t, []string{"eth0 10.0.0.2/24"}, h.network())
	assert.NotContains(t, h.ns.IP(t, "link"), "br0")

	harness.WriteFile(t, h.disk, "netplan/99-by-hand.yaml",
		"network:\n  wifis:\n    wl0:\n      access-points:\n        office:\n          password: hidden-wifi\n")
	assert.Contains(t, h.await(wire.HostAwaitingApproval).Agent.Drift, "wl0")
	assert.NotContains(t, h.node.Run("get", "hosts", "-o", "yaml")+h.node.Run("host", "diff", "h"), "hidden")
	h.node.Run("delete", "host", "h")
	agent.Fails(3, "revoked", "whoami")
}

func TestLabTheConsoleFollowsARolloutThatIsReverted(t *testing.T) {
	t.Parallel()
	canary := startAgentHost(t, "8s")
	second := canary.another("second", strings.Replace(installed, ".200", ".201", 1), "8s")
	for _, h := range []*agentHost{canary, second} {
		h.approve()
		h.await(wire.HostReady)
	}
	canary.declare(cutOff)
	canary.site.Browse(t, canary.node, "rollout.spec.ts")
	assert.Equal(t, []string{"eth0 10.0.0.200/24"}, canary.network())
	assert.Equal(t, []string{"eth0 10.0.0.201/24"}, second.network())
}

func TestLabAHostGoesBackAfterItsAgentIsKilledOrItReboots(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*agentHost){
		"killed": func(h *agentHost) {
			harness.WriteFile(h.t, h.disk, "kill", "\n")
			h.awaitNetwork("eth0 10.0.0.200/24")
		},
		"rebooted": func(*agentHost) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startAgentHost(t, "10m")
			h.declare(cutOff)
			h.approve()
			h.awaitNetwork("br0 10.9.0.1/24")
			interrupt(h)

			h.running.Kill()
			_ = h.ns.Command("ip", "link", "delete", "br0").Run() // a guard has done so
			h.ns.IP(t, "address flush eth0")
			h.boot("10m")
			assert.Contains(t, h.await(wire.HostReverted).Message, "the agent was killed, or the host restarted")
			assert.Equal(t, map[string]string{"00-installer.yaml": installed}, h.files())
			assert.Equal(t, []string{"eth0 10.0.0.200/24"}, h.network())
		})
	}
}
