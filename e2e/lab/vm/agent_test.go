//go:build lab

package vm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

const installed = `network:
  version: 2
  ethernets: {eth0: {}, eth1: {}}
  bonds:
    bond0: {interfaces: [eth0, eth1], parameters: {mode: active-backup, mii-monitor-interval: 100}}
  vlans:
    bond0.101: {id: 101, link: bond0, addresses: [10.0.1.57/24], routes: [{to: default, via: 10.0.1.1}]}
    bond0.102: {id: 102, link: bond0, addresses: [10.0.2.57/24]}
`

// documents takes the id of the management VLAN, and then the NICs twice: as entries, and as the bond's members.
const documents = `{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: lcm},
  spec: {cidr: 10.0.1.0/24, gateway: 10.0.1.1, vlanId: %d}}
---
{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: storage},
  spec: {cidr: 10.0.2.0/24, vlanId: 102}}
---
apiVersion: ipam.mirantis.com/v1alpha1
kind: L2Template
metadata: {name: bonded, labels: {ipam/DefaultForNamespace: "1"}}
spec:
  npTemplate: |
    ethernets: {%s}
    bonds:
      bond0: {interfaces: [%s], parameters: {mode: active-backup, mii-monitor-interval: 200}}
    vlans:
      lcm:
        id: {{vlan_from_subnet "lcm"}}
        link: bond0
        addresses: [{{ip "lcm:lcm"}}]
        routes: [{to: default, via: {{gateway_from_subnet "lcm"}}}]
      storage: {id: {{vlan_from_subnet "storage"}}, link: bond0, addresses: [{{ip "storage:storage"}}]}
`

type guest struct {
	*machine
	node *harness.Node
}

func (g guest) declare(vlan int, members ...string) {
	g.node.Apply(fmt.Sprintf(documents, vlan, strings.Join(members, ": {}, ")+": {}", strings.Join(members, ", ")))
}

func (g guest) awaitPhase(phases ...wire.HostPhase) (host wire.Host) {
	g.t.Helper()
	g.await(fmt.Sprint("the host is ", phases), func() bool {
		_, answer := g.node.Request("GET", "/api/v1/ipamhosts/h/details", "")
		host = wire.Host{}
		return json.Unmarshal([]byte(answer), &host) == nil && slices.Contains(phases, host.Phase)
	})
	return host
}

func (g guest) approve() {
	g.node.Run("host", "approve", "h", "--accept-risk", "--hash", g.awaitPhase(wire.HostAwaitingApproval).Candidate.Hash)
}

func (g guest) awaitOutcome(want wire.HostPhase) wire.Host {
	g.t.Helper()
	host := g.awaitPhase(wire.HostReady, wire.HostReverted)
	if host.Phase != want {
		g.t.Fatalf("the host is %s, not %s: %s\n%s\n%s\n%s", host.Phase, want, host.Message, host.Effective.Content,
			g.network(), g.shell("journalctl --no-pager -o cat -n 100 -u holdfast-agent -u systemd-networkd"))
	}
	return host
}

// network gives the bond's members, the VLANs with their ids, and the addresses, as the guest's kernel has them.
func (g guest) network() string {
	return g.shell(`ls /sys/class/net/bond0 | sed -n 's/^lower_//p'; ` +
		`tail -n +3 /proc/net/vlan/config | sort | tr -d '|'; ` +
		`ip -4 -oneline address show scope global | tr -s ' ' | cut -d ' ' -f 2,4 | sort`)
}

func TestTheAgentOnARealKernel(t *testing.T) {
	node := harness.StartNode(t, "--listen", "0.0.0.0:7470", "--allow-plain-http")
	node.URL = "http://127.0.0.1:7470"
	g := guest{node: node}
	g.declare(101, "eth0", "eth1")
	g.machine = install(t, map[string]string{
		"etc/netplan/00-installer.yaml": installed,
		"etc/holdfast/agent.token":      node.Run("token", "create", "--host", "h"),
		"etc/holdfast/agent.env": "HOLDFAST_URL=http://10.0.1.1:7470\nHOLDFAST_TOKEN_FILE=/etc/holdfast/agent.token\n" +
			"HOLDFAST_INTERVAL=2s\nHOLDFAST_TIMEOUT=150s\n",
	})
	g.boot()
	const vlans = " lcm 101 bond0 storage 102 bond0 lcm 10.0.1.57/24 storage 10.0.2.57/24"

	t.Log("taking over a host with a bond and VLANs")
	host := g.awaitPhase(wire.HostAwaitingApproval)
	nics := []wire.NIC{{Name: "eth0", MAC: "02:00:00:00:00:01"}, {Name: "eth1", MAC: "02:00:00:00:00:02"}}
	assert.Equal(t, nics, host.NICs)
	assert.Contains(t, strings.Join(host.Candidate.Risks, "; "), "the address that the agent calls from changes")
	g.approve()
	g.awaitOutcome(wire.HostReady)
	assert.Equal(t, "eth0 eth1"+vlans, g.network())
	assert.Equal(t, "200", g.shell("cat /sys/class/net/bond0/bonding/miimon"))

	t.Log("removing a bond member")
	g.declare(101, "eth1")
	g.approve()
	good := g.awaitOutcome(wire.HostReady).Effective.Hash
	assert.Equal(t, "eth1"+vlans, g.network())

	t.Log("a change that cuts the host off")
	g.declare(999, "eth0", "eth1")
	g.approve()
	assert.Contains(t, g.awaitOutcome(wire.HostReverted).Agent.Reverted, "did not reach Holdfast")
	assert.Equal(t, "eth1"+vlans, g.network())

	t.Log("a power cut during a trial")
	g.declare(998, "eth1")
	g.approve()
	g.await("the new VLAN is up", func() bool { return strings.Contains(g.network(), "lcm 998") })
	g.cutPower()
	g.boot()
	assert.Contains(t, g.awaitOutcome(wire.HostReverted).Agent.Reverted, "the host restarted")
	assert.Equal(t, "eth1"+vlans, g.network())
	assert.Equal(t, good+" "+wire.HostFilePath, g.shell("sha256sum /etc/netplan/*"))
}
