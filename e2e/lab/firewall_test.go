//go:build lab

package lab

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// startInOneNamespace starts three nodes as root, and a controller for their plans.
func startInOneNamespace(t *testing.T, flags ...string) (*labenv.Namespace, *harness.Cluster, *harness.Controller) {
	ns := labenv.NewNamespace(t)
	nodes := harness.StartClusterWith(t, func(number int, n *harness.Node) {
		n.Prefix, n.HTTP = ns.PrefixAs(0), ns.HTTPClient()
		n.Flags = append(n.Flags, "--cluster-listen", fmt.Sprint("127.0.0.1:", 7480+number))
		n.Flags = append(n.Flags, flags...)
	})
	return ns, nodes, harness.StartControllerOn(t, ns.Listen(t, "127.0.0.1:80"))
}

// echoClient returns a function that writes a line to a server in the namespace, and says if it came back in time.
func echoClient(t *testing.T, ns *labenv.Namespace, address string) func(patience time.Duration) bool {
	listener := ns.Listen(t, address)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
		}
	}()
	conn, err := ns.DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	lines := bufio.NewReader(conn)
	return func(patience time.Duration) bool {
		require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
		fmt.Fprintln(conn, "a write")
		_, err := lines.ReadString('\n')
		return err == nil
	}
}

func TestLabAFirewallReloadLiftsNoFenceAndStopsNoOwner(t *testing.T) {
	t.Parallel()
	ns, nodes, sites := startInOneNamespace(t)
	deadManFile := harness.Root("examples", "postgresql", "dead-man.nft")
	reload := func(more string) {
		labenv.Output(t, ns.Command("nft", "-f", harness.WriteFile(t, t.TempDir(), "nftables.conf", "flush ruleset\n"+more)))
	}
	awaitFence := func() {
		t.Helper()
		harness.Eventually(t, "the fence is back", func() bool {
			return strings.Contains(labenv.Output(t, ns.Command("nft", "list tables")), "holdfast-fence")
		})
	}
	withDeadMan := `include "` + deadManFile + `";`
	reload(withDeadMan)

	const firewall = "    - {id: wall, type: nftables, site: a, connection: {node: a}, capabilities: [fence, dead-man]}\n"
	nodes.W.Apply(strings.NewReplacer(
		"availability_plans:", firewall+"availability_plans:",
		"- {id: role-a", "- {id: port, role: dead-man, controller: wall, capability: dead-man, resource: 5432}\n"+
			"          - {id: role-a",
		"- {id: role-b", "- {id: cut, role: fence, required: true, controller: wall, capability: fence,\n"+
			"             resource: 127.0.0.2, params: {ports: [5433]}}\n          - {id: role-b",
	).Replace(sites.Registration() + harness.PlanEntry("db", "fencing: {self_fence: {enabled: true, after_seconds: 10}}")))
	nodes.W.Run("plan", "adopt", "db", "--site", "a")
	owner, fenced := echoClient(t, ns, "127.0.0.1:5432"), echoClient(t, ns, "127.0.0.2:5433")
	nodes.W.Run("plan", "fence", "db", "--site", "b")

	for range 5 {
		for _, more := range []string{withDeadMan, ""} {
			reload(more)
			awaitFence()
			assert.True(t, owner(labenv.Patience))
		}
	}
	assert.False(t, fenced(300*time.Millisecond))
	assert.Contains(t, nodes.W.Run("plan", "drill", "db"), "ARMED")
	assert.Equal(t, "ACTIVE at a, epoch 1", nodes.W.Standing())
	assert.NotContains(t, nodes.W.Run("get", "events"), "tripped")

	// The node is down during the reload, and comes back without a quorum. Nobody feeds the dead-man any more.
	for _, node := range []*harness.Node{nodes.W, nodes.B, nodes.A} {
		node.Kill()
	}
	reload("")
	nodes.A.Start()
	awaitFence()
	harness.Eventually(t, "the dead-man closes the port", func() bool { return !owner(time.Second) })
}

func TestLabAnOutletThatThePDULacksProvesNothing(t *testing.T) {
	t.Parallel()
	ns, nodes, sites := startInOneNamespace(t, "--fence-agents-dir", "/usr/sbin")
	pdu := labenv.StartPDU(t, ns)
	nodes.W.Feed(labenv.PDUCommunity, "secret", "set", "pdu")
	const registration = `    - id: pdu
      type: fence-agent
      site: w
      connection: {agent: fence_apc_snmp, ip: 127.0.0.1, snmp_version: 2c}
      auth: {method: secret, credentials_ref: "local:pdu", config: {parameter: community}}
      capabilities: [power]
`
	bindOwnerTo := func(outlet string) {
		nodes.W.Apply(strings.NewReplacer(
			"availability_plans:", registration+"availability_plans:",
			"lab, capability: power, resource: a", "pdu, capability: power, resource: "+outlet,
			"lab, capability: power, resource: b", "pdu, capability: power, resource: 2",
		).Replace(sites.Registration() + harness.PlanEntry("db", "fencing: {verify_timeout_seconds: 20}")))
	}
	checkFails := func(why string) {
		t.Helper()
		result := nodes.W.Try("", "controller", "check", "pdu")
		result.Expect(t, 1, "failed a check")
		assert.Contains(t, result.Stdout, why)
	}
	bindOwnerTo("1")
	nodes.W.Run("plan", "adopt", "db", "--site", "a")
	nodes.W.Run("controller", "check", "pdu")

	pdu.SwitchOff(8)
	bindOwnerTo("8")
	checkFails("fence power-a of plan db reads fenced, but at site a role-a is active")

	bindOwnerTo("11")
	checkFails("fence_apc_snmp lists no plug 11")
	assert.Contains(t, nodes.W.Run("plan", "drill", "db"), "Block: ")
	nodes.W.Fails(7, "lists no plug 11", "plan", "failover", "db", "--site", "b")
	assert.False(t, sites.Look("b").Active)
}
