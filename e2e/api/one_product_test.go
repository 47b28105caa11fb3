package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/ipam/view"
	"holdfast/e2e/harness"
)

// planWithVIP is never adopted, so the address goes on no link.
func planWithVIP(sites *harness.Controller, address string) string {
	return strings.NewReplacer(
		"availability_plans:", "    - {id: link, type: vip, enabled: false, reach: [a, b], connection: {nodes: "+
			"'a,b'}, capabilities: [address]}\navailability_plans:",
		"controller: lab, capability: proxy, resource: db", "controller: link, capability: address, resource: "+address,
	).Replace(sites.Plan())
}

func TestAPlansVIPIsNeverGivenToAHost(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--site", "w")
	sites := harness.StartController(t)
	node.Apply(planWithVIP(sites, "10.0.1.11"), "--no-wait") // before its Subnet exists
	node.Run("apply", "-f", harness.Root("examples", "rack"))
	assert.Contains(t, node.Run("host", "file", "host-01"), "10.0.1.12/24")
	assert.Contains(t, node.Run("find", "10.0.1.11"), "db")

	var answer struct{ AddressMap []view.Cell }
	require.NoError(t, json.Unmarshal(
		[]byte(node.GraphQL(`{addressMap(name: "lcm") {first size used reserved free holder}}`, nil)), &answer))
	require.Len(t, answer.AddressMap, 256)
	for at, want := range map[int]view.Cell{
		1:  {Reserved: 1, Holder: "the gateway"},
		5:  {},
		11: {Reserved: 1, Holder: "plan db"},
		12: {Used: 1, Holder: "IpamHost default/host-01"},
		99: {Free: 1},
	} {
		want.First = fmt.Sprint("10.0.1.", at)
		want.Size = 1
		assert.Equal(t, want, answer.AddressMap[at])
	}

	node.Try(planWithVIP(sites, "10.0.1.12"), "apply", "-f", "-").Expect(t, 2,
		"10.0.1.12 belongs to IpamHost default/host-01")
	node.Try("{apiVersion: ipam.mirantis.com/v1alpha1, kind: IPaddr, metadata: {name: pin}, spec: {wantedAddress: "+
		"10.0.1.11, subnetRef: lcm, host: host-02}}",
		"apply", "-f", "-").Expect(t, 2, "belongs to plan db")

	node.Apply(planWithVIP(sites, "10.0.1.36"), "--no-wait")
	assert.Contains(t, node.Run("find", "10.0.1.11"), "is free in it, and resting")
	node.Run("delete", "plan", "db")
	assert.Contains(t, node.Run("find", "10.0.1.36"), "is free in it, and resting")
	assert.Contains(t, node.Run("subnet", "allocate", "lcm"), "10.0.1.37")
}

func TestAChangeToTheHostThatCarriesAPlanIsHighRisk(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--site", "w")
	sites := harness.StartController(t)
	node.Run("apply", "-f", harness.Root("examples", "rack"))
	node.Apply(strings.NewReplacer("site: a\n", "site: a\n        host: host-01\n", "site: b\n",
		"site: b\n        host: default/host-02\n").Replace(sites.Plan()))
	node.Run("plan", "adopt", "db", "--site", "a")
	node.Apply(rackTemplate(t, "id: 102", "id: 202"))
	node.Fails(7, "active instance of plan db, at site a; move that first with holdfast plan switchover db", "host",
		"approve", "host-01", "--hash", hashOf(node, "host-01"))
	assert.JSONEq(t, `{"host": {"duties": [{"plan": "db", "standby": "b"}]}}`,
		node.GraphQL(`{host(name: "host-01") {duties {plan standby}}}`, nil))

	// The risk moves with the plan.
	before := hashOf(node, "host-02")
	node.Run("plan", "switchover", "db", "--site", "b")
	assert.NotZero(t, node.Try("", "host", "approve", "host-02", "--hash", before).Code)
	harness.Eventually(t, "the first is free", func() bool {
		return !strings.Contains(node.Run("host", "diff", "host-01"), "plan db")
	})
	node.Run("host", "approve", "host-01", "--hash", hashOf(node, "host-01"))
	assert.Contains(t, node.Run("host", "diff", "host-02"), "plan db, at site b")
}

func hashOf(node *harness.Node, host string) string {
	var change struct{ Hash string }
	node.JSON(&change, "host", "diff", host)
	return change.Hash
}
