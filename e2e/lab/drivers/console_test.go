//go:build lab

package drivers

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// Each peer is given as what to type into the form, by the fields' labels.
func TestLabTheConsoleRegistersEachTypeWithItsPeer(t *testing.T) {
	own, peer := link(t)
	labenv.StartBMC(t, peer, peerAddress, &labenv.Chassis{})
	enclosure := startEnclosure(t, quirks{}).controller(t, "session")
	knot := startKnot(t)
	engine := labenv.StartDocker(t, peer)
	hypervisor := labenv.StartLibvirt(t, own, "first")
	cloud := startMoto(t)
	cloud.instance()
	application := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(application.Close)
	harness.Background(t, exec.Command("haproxy", "-db", "-f", harness.WriteFile(t, labenv.Dir(t), "haproxy.cfg",
		"global\n stats socket 127.0.0.1:9999 level admin\nlisten db\n bind 127.0.0.1:8000\n server a 127.0.0.1:8001\n")))

	node := harness.StartNode(t, "--fence-agents-dir", "/usr/sbin", "--ocf-root", "/usr/lib/ocf")
	node.Feed(labenv.BMCPassword, "secret", "set", "bmc")
	node.Feed(knot.secrets["secret"], "secret", "set", "tsig")
	node.Feed(`{"access_key_id": "test", "secret_access_key": "not-checked"}`, "secret", "set", "aws")
	peers, err := json.Marshal(map[string]fields{
		"ipmi": {"Capabilities": "power", "Address": peerAddress, "Username": labenv.BMCUser, "Secret": "local:bmc"},
		"redfish": {
			"Capabilities": "power", "URL": enclosure.connection["url"], "CA": enclosure.connection["ca"],
			"Username": labenv.BMCUser, "Secret": "local:bmc",
		},
		"fence-agent": {
			"Capabilities": "power", "Agent": "fence_ipmilan", "Others": "ip=" + peerAddress + " lanplus=1 cipher=3",
			"Method": "password", "Username": labenv.BMCUser, "Secret": "local:bmc",
		},
		"dns": {
			"Capabilities": "record", "Address": "127.0.0.1", "Zone": "example.test", "Key name": "holdfast",
			"Secret": "local:tsig",
		},
		"aws":      {"Capabilities": "power", "Region": "eu-west-1", "Endpoint": motoURL, "Secret": "local:aws"},
		"docker":   {"Capabilities": "power", "URL": engine.Host, "Node": "node-1"},
		"libvirt":  {"Capabilities": "power", "URI": hypervisor.URI(), "Node": "node-1"},
		"haproxy":  {"Capabilities": "shield", "Address": "127.0.0.1:9999"},
		"http":     {"Capabilities": "health", "URL": application.URL},
		"nftables": {"Capabilities": "fence", "Node": "node-1"},
		"ocf": {
			"Capabilities": "health", "Node": "node-1", "Agent": "heartbeat:Dummy", "Others": "state=" + t.TempDir() + "/on",
		},
	})
	require.NoError(t, err)
	own.Browse(t, node, "controllers.spec.ts", "LAB_PEERS="+string(peers))
}
