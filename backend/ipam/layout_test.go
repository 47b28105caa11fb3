package ipam

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func TestAHostGetsItsTemplateByTheFirstRuleThatApplies(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	const cluster = "cluster.sigs.k8s.io/cluster-name: "
	template := func(id, more string) string { return templateDocument(id, more, 1500, "0:lcm") }
	f.apply(lcm, template(byDefault, ""), template(`fast speed: "25"`, ""), template(`twin-1 twin: ""`, ""),
		template(`twin-2 twin: ""`, ""),
		template("a-main "+cluster+`a, ipam/DefaultForCluster: "1"`, ""), template("a-other "+cluster+"a", ""),
		template("b-only", "clusterRef: b"), template("c-only ipam/Cluster: c", ""), template("other/plain",
			"clusterRef: default"))
	for i, c := range []struct{ id, body, outcome string }{
		{"by-name " + cluster + "a", "l2TemplateSelector: {name: a-other, label: speed}", "a-other"},
		{"by-label " + cluster + "a", "l2TemplateSelector: {label: speed}", "fast"},
		{"no-space", `l2TemplateSelector: "label:speed"`, "fast"},
		{"in-a " + cluster + "a", "", "a-main"},
		{"in-b " + cluster + "b", "", "b-only"},
		{"in-c " + cluster + "c", "", "c-only"},
		{"in-d " + cluster + "d", "", "plain"},
		{"other/away", "", "plain"},
		{"absent", "l2TemplateSelector: {name: gone}", "there is no L2Template default/gone"},
		{"unlabelled", "l2TemplateSelector: {label: gone}", "no L2Template in default has the label gone"},
		{"ambiguous", "l2TemplateSelector: {label: twin}", "the L2Templates twin-1, twin-2 have the label twin"},
		{"empty/alone", "", "no L2Template applies"},
	} {
		f.apply(hostDocument(c.id, i, c.body))
		h := f.host(strings.Fields(c.id)[0])
		assert.True(t, strings.HasPrefix(h.Template+h.Message, c.outcome), "%s: %s%s", c.id, h.Template, h.Message)
	}
	assert.ErrorContains(t, f.remove(spec.KindTemplate, "fast"), "by-label")
}

func TestNICsAreCountedByTheTemplateOrTheHostsOverride(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.apply(lcm, templateDocument(byDefault, "ifMapping: [eno2, eno1]", 1500, "0:lcm"), hostDocument("mapped", 1, ""),
		hostDocument("overridden", 2, "ifMappingOverride: [eno1]"),
		hostDocument("own", 3, `npTemplateOverride: "version: 2\nethernets: { {{nic 1}}: {addresses: [{{ip \"x:lcm\"}}]} }"`))
	for id, iface := range map[string]string{"mapped": "eno2", "overridden": "eno1", "own": "eno1"} {
		assert.Equal(t, iface, f.host(id).Addresses[0].Interface, id)
	}
}

func TestTheLayoutFindsSubnetsByScopeLabelAndPool(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	const inA = "cluster.sigs.k8s.io/cluster-name: a"
	f.apply(
		document(spec.KindSubnet, "shared", "cidr: 10.1.0.0/24, includeRanges: [10.1.0.10-10.1.0.20]"),
		document(spec.KindSubnet, "team/shared", "cidr: 10.1.0.0/24, includeRanges: [10.1.0.21-10.1.0.30]"),
		document(spec.KindSubnet, "team/rack-1 role: data, "+inA, "cidr: 10.2.0.0/24, includeRanges: [10.2.0.5]"),
		document(spec.KindSubnet, "team/rack-2 role: data, "+inA,
			"cidr: 10.3.0.0/24, nameservers: [10.3.0.1], excludeRanges: [10.3.0.2]"),
		document(spec.KindSubnet, "team/rack-0 role: data", "cidr: 10.4.0.0/24"),
		document(spec.KindPool, "blocks", "cidr: 'fd00::/48', blockSize: /64, gatewayPolicy: first"),
		templateDocument("team/t "+inA, `l3Layout: [{subnetName: shared, scope: global},
			{subnetName: data, scope: cluster, labelSelector: {role: data}},
			{subnetName: six, scope: namespace, subnetPool: blocks}]`, 1500, "0:shared", "0:data", "0:six"),
		hostDocument("team/h1 "+inA, 1, ""), hostDocument("team/h2 "+inA, 2, ""))
	assert.Equal(t, "10.1.0.10/24 10.2.0.5/24 fd00::2/64", f.addresses("team/h1"))
	assert.Equal(t, "10.1.0.11/24 10.3.0.3/24 fd00::3/64", f.addresses("team/h2"))

	f.apply(document(spec.KindSubnet, "next", "subnetPoolRef: blocks"))
	assert.Contains(t, f.get(spec.KindSubnet, "next"), "gateway: fd00:0:0:1::1")
	assert.Contains(t, f.get(spec.KindPool, "blocks"), "allocatable: 65534")
	assert.ErrorContains(t, f.remove(spec.KindPool, "blocks"), "still holds")
	assert.Contains(t,
		f.refusal(document(spec.KindSubnet, "third", "cidr: 10.1.0.0/24, includeRanges: [10.1.0.30-10.1.0.40]")),
		"Subnet team/shared would give out 10.1.0.30")
	assert.Contains(t,
		f.refusal(document(spec.KindSubnet, "shared", "cidr: 10.1.0.0/24, includeRanges: [10.1.0.11-10.1.0.20]")),
		"10.1.0.10 (IpamHost team/h1)")
	assert.ErrorContains(t, f.remove(spec.KindSubnet, "shared"), "still holds")
}

func TestEveryTemplateFunctionAnswers(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.apply(document(spec.KindSubnet, `lcm ipam/SVC-k8s-lcm: "1", ipam/SVC-ceph-public: x`,
		"cidr: 10.0.0.0/24, gateway: 10.0.0.1, nameservers: [10.0.0.2, 192.0.2.53]"),
		document(spec.KindSubnet, `api ipam/SVC-LBhost: "1"`, "cidr: 10.9.0.9/32"),
		document(spec.KindTemplate, byDefault,
			`npTemplate: "version: 2\nethernets:\n  card:\n    match: {macaddress: {{mac 0}}}\n    set-name: {{nic 0}}\n`+
				`    addresses: [{{ip \"0:lcm\"}}]\n    nameservers: {addresses: {{nameservers_from_subnet \"lcm\"}}}\n`+
				`    routes: [{to: {{cluster_api_lb_ip}}, via: {{gateway_from_subnet \"lcm\"}}}, `+
				`{to: {{cidr_from_subnet \"lcm\"}}, scope: link}]"`),
		hostDocument("h", 1, ""))
	file := f.host("h").Effective
	require.NotNil(t, file, f.host("h").Message)
	for _, text := range []string{
		`macaddress: "02:00:00:00:01:01"`, "10.0.0.3/24", "10.0.0.2", "192.0.2.53", "to: 10.9.0.9", "via: 10.0.0.1",
		"to: 10.0.0.0/24",
	} {
		assert.Contains(t, file.Content, text)
	}
	shown := f.get(spec.KindHost, "h")
	ok := `: ['"]OK: \S+Z ` + state.Digest(file.Content)
	for _, pattern := range []string{
		"netconfigV2state" + ok, "netconfigCandidateState" + ok, "l2RenderResult" + ok, "netconfigFilesState" + ok,
		`netconfigFilesStates:\s+` + wire.HostFilePath + ok,
		`netconfigV2:\s+version: 2`, `netconfigCandidate:\s+version: 2`, `netconfigFiles:\s+- path: ` + wire.HostFilePath,
		`l2TemplateRef: default/plain/1/\d+/[-0-9a-f]{36}`,
		`ipam/SVC-ceph-public:\s+- ifName: eno1\s+ipAddress: 10.0.0.3`, `ipam/MAC-02-00-00-00-01-01: .1.`,
		`ipam/UID: [-0-9a-f]{36}`,
		`objCreated: \S+  by  test`, `objUpdated: \S+  by  test`, `objStatusUpdated: \S+  by  test`,
	} {
		assert.Regexp(t, pattern, shown)
	}
	assert.Regexp(t, `capacity: 252\s+allocatable: 251(.|\n)*allocatedIPs:\s+- 10.0.0.3:default/h`,
		f.get(spec.KindSubnet, "lcm"))
}
