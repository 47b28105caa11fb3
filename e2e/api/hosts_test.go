package api

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func startWithRack(t *testing.T) *harness.Node {
	t.Helper()
	node := harness.StartNode(t)
	node.Run("apply", "-f", harness.Root("examples", "rack"))
	return node
}

func rackTemplate(t *testing.T, from, to string) string {
	t.Helper()
	content, err := os.ReadFile(harness.Root("examples", "rack", "template.yaml"))
	require.NoError(t, err)
	require.Contains(t, string(content), from)
	return strings.Replace(string(content), from, to, 1)
}

func TestAHostsFileChangesOnlyOnApproval(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	first := node.Run("host", "file", "host-07")
	assert.Contains(t, first, "- 10.0.1.17/24\n")

	assert.Contains(t, node.Run("apply", "-f", harness.Root("examples", "rack-change.yaml")),
		"IpamHost default/host-07 awaits approval")
	assert.JSONEq(t, `{"approvals": {"nodes": [{"kind": "netplan", "subject": "default/host-07", "risks": []}]},
		"hostCounts": [{"phase": "AWAITING_APPROVAL", "count": 1}, {"phase": "READY", "count": 23}]}`,
		node.GraphQL(`{approvals(states: [PENDING]) {nodes {kind subject risks}} hostCounts {phase count}}`, nil))
	var change struct{ Hash, Diff string }
	node.JSON(&change, "host", "diff", "host-07")
	assert.Contains(t, change.Diff, `+        macaddress: "02:00:00:09:07:02"`)

	assert.Equal(t, 7, node.Try("n\n", "host", "approve", "host-07").Code)
	assert.Equal(t, 5, node.Try("", "host", "approve", "host-07", "--hash", strings.Repeat("0", 64)).Code)
	assert.Equal(t, first, node.Run("host", "file", "host-07"))

	node.Run("host", "approve", "host-07", "--hash", change.Hash)
	node.Kill()
	node.Start()
	second := strings.Replace(first, "02:00:00:01:07:02", "02:00:00:09:07:02", 1)
	assert.Equal(t, second, node.Run("host", "file", "host-07"))
	status, file := node.Request(http.MethodGet, "/api/v1/ipamhosts/host-07/file", "")
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, second, file)
	_, cloudInit := node.Request(http.MethodGet, "/api/v1/ipamhosts/host-07/file?format=cloud-init", "")
	assert.True(t, strings.HasPrefix(cloudInit, "version: 2\nethernets:\n  eno1:\n"), cloudInit)
	assert.Equal(t, cloudInit, node.Run("host", "file", "host-07", "--cloud-init"))

	node.Run("host", "rollback", "host-07")
	assert.Equal(t, first, node.Run("host", "file", "host-07"))
	assert.Regexp(t, `(?s)\n3 .*admin +rollback to revision 1\n2 .*admin +approved\n1 .*first render`,
		node.Run("host", "history", "host-07"))
	assert.Contains(t, node.Run("apply", "-f", harness.Root("examples", "rack-change.yaml")), "a rollback keeps candidate")
}

func TestNetconfigUpdateAllowApprovesOneCandidateOnly(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	node.Apply(rackTemplate(t, "id: 102", "id: 202"))
	exported := node.Run("get", "host", "host-01", "-o", "yaml")
	allowing := strings.Replace(exported, "netconfigUpdateAllow: false", "netconfigUpdateAllow: true", 1)
	assert.Contains(t, node.Run("host", "file", "host-01"), "id: 102")
	node.Apply(allowing)
	assert.Contains(t, node.Run("host", "file", "host-01"), "id: 202")
	assert.Contains(t, node.Run("host", "file", "host-02"), "id: 102")
	assert.Contains(t, node.Run("get", "host", "host-01", "-o", "yaml"), "netconfigUpdateAllow: false")

	node.Apply(rackTemplate(t, "id: 102", "id: 302"))
	assert.Contains(t, node.Apply(allowing), "netconfigUpdateAllow approved nothing")
	assert.Contains(t, node.Run("host", "file", "host-01"), "id: 202")
}

func TestARackChangesInOneReview(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	jumbo := rackTemplate(t, "mtu: 9000", "mtu: 9100")
	assert.Contains(t, node.Apply(jumbo, "--dry-run"), "24 hosts would change like this")
	assert.Equal(t, "No change is waiting.\n", node.Run("host", "review"))

	node.Apply(jumbo)
	assert.Contains(t, node.Run("host", "review"),
		"High risk: beneath the management address, bond0 mtu changes from 9000 to 9100.")
	refused := node.Try("y\n", "host", "approve")
	assert.Equal(t, 7, refused.Code)
	assert.Contains(t, refused.Stderr, "--accept-risk")

	var one struct{ Hash string }
	node.JSON(&one, "host", "diff", "host-01")
	assert.JSONEq(t, `{"approveHost": {"effective": true}}`, node.GraphQL(
		`mutation($hash: String!) {approveHost(name: "host-01", hash: $hash, acceptRisk: true) {effective}}`,
		map[string]any{"hash": one.Hash}))
	assert.Equal(t, 23,
		strings.Count(node.Try("y\n", "host", "approve", "-l", "rack=r1", "--accept-risk").Stdout, "is effective"))
	assert.Contains(t, node.Run("host", "file", "host-24"), "mtu: 9100")
}

func TestWhatGetPrintsOfHostsAppliesUnchanged(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	for kind, count := range map[string]int{"ipamhosts": 24, "subnets": 4, "l2templates": 1, "ipaddrs": 96} {
		assert.Equal(t, count, strings.Count(node.Apply(node.Run("get", kind, "-o", "yaml")), " unchanged\n"), kind)
	}
}

func TestAHostThatCannotBeRenderedFailsTheApply(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	before := node.Run("host", "file", "host-01")
	result := node.Try(rackTemplate(t, "id: 103", "id: 102"), "apply", "-f", "-")
	assert.Equal(t, 8, result.Code)
	assert.Contains(t, result.Stdout, "IpamHost default/host-01 failed: vlans.tenant")
	assert.Equal(t, before, node.Run("host", "file", "host-01"))
	assert.Equal(t, 7, node.Try("", "delete", "subnet", "lcm").Code)
	assert.Equal(t, 7, node.Try("", "delete", "l2template", "bonded").Code)
}

func TestAFleetIsImportedExportedSearchedAndDrawnFrom(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	sheet := harness.Root("examples", "hosts.csv")
	node.Fails(2, "holdfast host import", "apply", "-f", sheet)
	declined := node.Try("n\n", "host", "import", "-f", sheet)
	declined.Expect(t, 7, "nothing was changed")
	assert.Contains(t, declined.Stdout, "2 hosts would get a first file")
	assert.Empty(t, node.Run("find", "web-"))

	node.Feed("y\n", "host", "import", "-f", sheet)
	assert.Contains(t, node.Run("host", "file", "web-2"), "10.0.1.57/24")
	assert.Contains(t, node.Run("host", "export", "-l", "rack=r2"),
		"web-1,default,k8s-lcm,,,10.0.1.201/24,default/lcm,,rack=r2\n")
	assert.NotRegexp(t, "created|updated", node.Apply(node.Run("host", "export", "-A", "-o", "yaml")))
	assert.Regexp(t, `IpamHost +default +web-1 +holds 10.0.1.201`, node.Run("find", "10.0.1.201"))
	assert.Equal(t, "10.0.1.35\n", node.Run("subnet", "allocate", "lcm", "--name", "printer"))

	_, impact := node.Request(http.MethodPost, "/api/v1/fleet/impact", rackTemplate(t, "id: 102", "id: 202"))
	assert.Contains(t, impact, `"default/web-2"]`)
	_, file := node.Request(http.MethodGet, "/api/v1/ipamhosts/web-1/file?format=cloud-init", "")
	assert.Equal(t, node.Run("host", "file", "web-1", "--cloud-init"), file)
}
