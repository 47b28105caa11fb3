package ipam

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// startWith has the Subnet s, and a template that puts an address of it on the first NIC.
func startWith(t *testing.T, subnet string, more ...string) *fleet {
	t.Parallel()
	f := startFleet(t)
	f.apply(append(more, document(spec.KindSubnet, "s", subnet), templateDocument(byDefault, "", 1500, "0:s"))...)
	return f
}

func templateOf(id, text string) string {
	return document(spec.KindTemplate, id, fmt.Sprintf("npTemplate: %q", text))
}

func (f *fleet) allocate(subnet string) string {
	f.t.Helper()
	shown, err := f.Layout.Subnets(f.ctx, "default", subnet)
	require.NoError(f.t, err)
	given, err := f.Addresses.Allocate(f.ctx, "", subnet, wire.AllocationRequest{})
	if err != nil {
		assert.Empty(f.t, shown[0].NextFree)
		return err.Error()
	}
	assert.Equal(f.t, given.Address, shown[0].NextFree, "what the Subnet said was next")
	return given.Address
}

// join reports as the agent of a host that still runs its own file. That has the first address, which like the others
// is written "eno1 10.0.0.2/24". The host's NICs are those of hostDocument.
func (f *fleet) join(name string, number int, addresses ...string) *wire.AgentReply {
	f.t.Helper()
	mac := fmt.Sprintf("02:00:00:%02x:%02x:0", number>>8, number&255)
	iface, first, _ := strings.Cut(addresses[0], " ")
	own := fmt.Sprintf("network: {version: 2, ethernets: {%s: {addresses: [%s]}}}", iface, first)
	report := &wire.AgentReport{
		NICs:   []wire.NIC{{Name: "eno1", MAC: mac + "1", Primary: true}, {Name: "eno2", MAC: mac + "2"}},
		Digest: state.Digest(own), Files: []string{own},
	}
	for _, text := range addresses {
		iface, prefix, _ := strings.Cut(text, " ")
		report.Links = append(report.Links, wire.AgentLink{Interface: iface, Address: prefix})
		report.Addresses = append(report.Addresses, strings.Split(prefix, "/")[0])
	}
	reply, err := f.Agents.Report(f.asAgent(name), report)
	require.NoError(f.t, err)
	f.settle()
	return reply
}

// newest gives the addresses of the host's candidate, or else of its effective file.
func (f *fleet) newest(id string) string {
	f.t.Helper()
	h := f.host(id)
	require.NotEqual(f.t, wire.HostFailed, h.Phase, h.Message)
	content := h.Effective.Content
	if h.Candidate != nil {
		content = h.Candidate.Content
	}
	return strings.Join(lists.Map(netplan.Placements(content), func(p netplan.Placement) string {
		return p.Interface + " " + p.Address.String()
	}), ", ")
}

func TestWhatAnotherSubnetNeedsIsNotGivenOut(t *testing.T) {
	f := startWith(t, "cidr: 10.8.0.0/28, gateway: 10.8.0.1, excludeRanges: [10.8.0.5-10.8.0.6, 10.8.0.14]",
		document(spec.KindSubnet, "far/a", "cidr: 10.7.0.0/24, nameservers: [10.8.0.2]"),
		document(spec.KindSubnet, "sibling", "cidr: 10.8.0.0/28, gateway: 10.8.0.3, includeRanges: [10.8.0.14]"),
		document(spec.KindSubnet, "nested", "cidr: 10.8.0.4/30"))
	f.apply(hostDocument("h", 1, ""))
	assert.Equal(t, "10.8.0.8/28", f.addresses("h"))
	assert.Equal(t, "10.8.0.9", f.allocate("s"))
	assert.Contains(t, f.refusal(document(spec.KindIPaddr, "p", "subnetRef: s, wantedAddress: 10.8.0.3, host: h")),
		"10.8.0.3 is the gateway of Subnet default/sibling")

	f.apply(document(spec.KindIPaddr, "dns", "subnetRef: s, wantedAddress: 10.8.0.2, host: h"))
	assert.Equal(t, "eno1 10.8.0.2/28", f.newest("h"), "a name server may be a host")
}

func TestAGrownSubnetsOldEndsWaitForTheOldMaskToGo(t *testing.T) {
	documents := make([]string, 7)
	for i := range documents {
		documents[i] = hostDocument(fmt.Sprint("h", i), i, "")
	}
	f := startWith(t, "cidr: 10.1.0.0/29", documents...)
	require.Equal(t, wire.HostFailed, f.host("h6").Phase)
	_, err := f.play("h0", false)
	require.NoError(t, err)

	f.apply(document(spec.KindSubnet, "s", "cidr: 10.1.0.0/28"))
	assert.Equal(t, "10.1.0.8/28", f.addresses("h6"))
	f.approveAll(wire.RolloutPace{})
	assert.Equal(t, "10.1.0.9", f.allocate("s"), "h0 has not applied its file")
	_, err = f.play("h0", false)
	require.NoError(t, err)
	assert.Equal(t, "10.1.0.7", f.allocate("s"))

	_, err = f.Reviews.RollBack(f.ctx, "", "h1", wire.HostRollback{Consent: approval.Consent{AcceptRisk: true}})
	assert.ErrorContains(t, err, "10.1.0.7, an end of its network 10.1.0.0/29, belongs to IPaddr")
}

func TestAFreedAddressRestsUnlessItIsNamedOrNothingElseIsFree(t *testing.T) {
	f := startWith(t, "cidr: 10.1.0.0/24, includeRanges: [10.1.0.1-10.1.0.5]",
		hostDocument("a", 1, ""), hostDocument("b", 2, ""), hostDocument("c", 3, ""))
	for _, name := range []string{"c", "b", "a"} {
		require.NoError(t, f.remove(spec.KindHost, name))
	}
	assert.Equal(t, "10.1.0.4", f.allocate("s"))
	f.apply(document(spec.KindIPaddr, "named", "subnetRef: s, wantedAddress: 10.1.0.2"))
	assert.Equal(t, []string{"10.1.0.5", "10.1.0.3", "10.1.0.1"},
		[]string{f.allocate("s"), f.allocate("s"), f.allocate("s")}, "then the one that has rested longest")

	require.NoError(t, f.remove(spec.KindIPaddr, "ip-10-1-0-5"))
	require.NoError(t, f.store.Update(f.ctx, func(tx *store.Tx) error {
		marks, err := store.Select[allocator.Mark](tx, nil)
		marks[0].Until = tx.Now
		tx.Put(marks[0])
		return err
	}))
	require.NoError(t, f.remove(spec.KindIPaddr, "named"))
	assert.Equal(t, "10.1.0.5", f.allocate("s"), "its rest is over")
}

func TestHostsThatJoinKeepTheirAddresses(t *testing.T) {
	t.Parallel()
	const subnet = "cidr: 10.77.0.0/24, includeRanges: [10.77.0.11-10.77.0.50]"
	layout := []string{document(spec.KindSubnet, "s", subnet), templateDocument(byDefault, "", 1500, "0:s")}
	hosts := []string{hostDocument("a", 1, ""), hostDocument("b", 2, "")}
	for name, tc := range map[string]struct{ before, after []string }{
		"made by their agents":           {before: layout},
		"each given the other's address": {before: slices.Concat(layout, hosts)},
		"before there is a Subnet":       {after: layout},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t)
			if tc.before != nil {
				f.apply(tc.before...)
			}
			f.join("a", 1, "eno1 10.77.0.12/24")
			f.join("b", 2, "eno1 10.77.0.11/24")
			if tc.after != nil {
				f.apply(append(tc.after, hostDocument("0-new", 3, ""))...)
				assert.Equal(t, "10.77.0.13/24", f.addresses("0-new"))
			}
			assert.Equal(t, "eno1 10.77.0.12/24", f.newest("a"))
			assert.Equal(t, "eno1 10.77.0.11/24", f.newest("b"))
			f.checkAddresses()
		})
	}
}

func TestAHostsOwnFilesWaitForApprovalEvenIfTheTemplateSaysTheSame(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24")
	f.apply(templateOf(byDefault, `ethernets: {eno1: {addresses: [{{ip "0:s"}}]}}`))
	for range 2 {
		assert.Nil(t, f.join("a", 1, "eno1 10.0.0.9/24").Order)
	}
	assert.Contains(t, f.host("a").Message, "says the same as the files that the agent found")
	f.approveAll(wire.RolloutPace{})
	assert.NotNil(t, f.join("a", 1, "eno1 10.0.0.9/24").Order)
}

func TestAnAddressThatAnAgentReportsGoesToNobodyElse(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24")
	f.join("a", 1, "eno1 10.0.0.9/24", "eno1 10.0.0.1/24")
	assert.Equal(t, "eno1 10.0.0.9/24", f.newest("a"), "the one in its file, and not the virtual one")
	assert.Equal(t, "10.0.0.2", f.allocate("s"))
	f.approveAll(wire.RolloutPace{})

	h := f.host("a")
	report := running(h, h.Effective.Hash, h.Effective.Content)
	report.Addresses = append(report.Addresses, "10.0.0.3")
	_, err := f.Agents.Report(f.asAgent("a"), report)
	require.NoError(t, err)
	assert.True(t, fault.Is(f.remove(spec.KindIPaddr, "a-10-0-0-1"), fault.NotFound), "its pin went with the address")
	assert.Equal(t, "10.0.0.4", f.allocate("s"))
	assert.Contains(t,
		f.refusal(hostDocument("b", 2, ""), document(spec.KindIPaddr, "p", "subnetRef: s, wantedAddress: 10.0.0.3, host: b")),
		"10.0.0.3 is in use on IpamHost default/a, as its agent reports")

	f.apply(hostDocument("b", 2, ""))
	require.Equal(t, "10.0.0.5/24", f.addresses("b"))
	report.Addresses = append(report.Addresses, "10.0.0.5")
	_, err = f.Agents.Report(f.asAgent("a"), report)
	require.NoError(t, err)
	f.settle()
	assert.Equal(t, "eno1 10.0.0.6/24", f.newest("b"))
	b := f.host("b")
	reply, err := f.Agents.Report(f.asAgent("b"), &wire.AgentReport{NICs: b.NICs, Digest: b.Effective.Hash})
	require.NoError(t, err)
	assert.Nil(t, reply.Order, "b is not told to take what a has")
}

func TestADeletedHostsAddressStaysReservedIfItsAgentReportedIt(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/30")
	f.join("a", 1, "eno1 10.0.0.1/30")
	change, err := f.catalog.Delete(f.ctx, spec.Ref(spec.KindHost, "default/a"), "")
	require.NoError(t, err)
	assert.Regexp(t, `pins go with it: default/a-10-0-0-1.*stays reserved: 10.0.0.1.*-l ipam/LeftBy=a`,
		strings.Join(change.Notes, " "))
	assert.Equal(t, "10.0.0.2", f.allocate("s"))
	assert.Contains(t, f.allocate("s"), "is full")

	f.join("again", 1, "eno1 10.0.0.1/30")
	assert.Equal(t, "eno1 10.0.0.1/30", f.newest("again"))
	require.NoError(t, f.remove(spec.KindHost, "again"))
	left := catalog.Query{Ref: catalog.Ref{Kind: spec.KindIPaddr}, Selector: "ipam/LeftBy=again"}
	_, err = f.catalog.DeleteSelected(f.ctx, left, catalog.Options{})
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.1", f.allocate("s"))
}

func exported(host, file string) string {
	content := base64.StdEncoding.EncodeToString([]byte(file))
	return strings.TrimSuffix(host, "}") + ", status: {netconfigFiles: [{path: x, content: " + content + "}]}}"
}

func TestAnExportKeepsItsFileAndAnyDifferenceIsACandidate(t *testing.T) {
	const file = "# theirs\nnetwork:\n  ethernets:\n    eno1: {mtu: %d, addresses: [%s]}\n"
	same := fmt.Sprintf(file, 1500, "10.0.0.2/24")
	f := startWith(t, "cidr: 10.0.0.0/24",
		hostDocument("0-new", 9, ""), document(spec.KindIPaddr, "next", "subnetRef: s"),
		exported(hostDocument("same", 1, ""), same),
		exported(hostDocument("other", 2, "netconfigUpdateMode: auto-unsafe"),
			fmt.Sprintf(file, 9000, "10.0.0.1/24, 10.5.0.1/24")))
	assert.Equal(t, "10.0.0.4/24", f.addresses("0-new"))
	h := f.host("same")
	assert.Equal(t, []any{wire.HostReady, same}, []any{h.Phase, h.Effective.Content})

	h = f.host("other")
	assert.Equal(t, "10.0.0.1/24 10.5.0.1/24", f.addresses("other"))
	assert.Equal(t, "eno1 10.0.0.1/24", f.newest("other"))
	assert.Regexp(t, `- +mtu: 9000`, h.Candidate.Diff)
	assert.Contains(t, h.Warnings[0], "10.5.0.1 was on eno1 in the export")
	f.apply(document(spec.KindSubnet, "later", "cidr: 10.5.0.0/24"))
	assert.Equal(t, "10.5.0.2", f.allocate("later"))

	assert.Contains(t, f.refusal(exported(hostDocument("twin", 3, ""), same)), "10.0.0.2, which belongs to IpamHost")
	f.apply(document(spec.KindIPaddr, "theirs", `subnetRef: s, wantedAddress: 10.0.0.2, mac: "VI:01"`))
	assert.Equal(t, "eno1 10.0.0.2/24", f.newest("same"))
	f.checkAddresses()
}

func TestTwoAddressSpacesUseOneRange(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24", hostDocument("plain", 1, ""),
		document(spec.KindSubnet, "red", "cidr: 10.0.0.0/24, addressSpace: red"),
		document(spec.KindSubnet, "blue", "cidr: 10.0.0.0/24, gateway: 10.0.0.2, addressSpace: blue"),
		templateDocument("red", "", 1500, "0:red"), hostDocument("r", 2, "l2TemplateSelector: {name: red}"))
	assert.Equal(t, "10.0.0.1/24 10.0.0.1/24", f.addresses("plain")+" "+f.addresses("r"))

	f.apply(hostDocument("joins", 3, "l2TemplateSelector: {name: red}"))
	f.join("joins", 3, "eno1 10.0.0.3/24")
	assert.Equal(t, "eno1 10.0.0.3/24", f.newest("joins"))
	assert.Equal(t, "10.0.0.2 10.0.0.3", f.allocate("s")+" "+f.allocate("s"))
	assert.Equal(t, "10.0.0.4", f.allocate("red"))
	assert.Contains(t, f.refusal(document(spec.KindSubnet, "red", "cidr: 10.0.0.0/24, addressSpace: green")),
		"would no longer hold 10.0.0.1")

	copied := startFleet(t)
	copied.apply(f.export("yaml"))
	assert.Equal(t, "10.0.0.1/24", copied.addresses("r"))
}

func TestASharedAddressMayBeOnManyHosts(t *testing.T) {
	const text = `ethernets:
  lo: {addresses: [10.255.0.53/32, "{{cluster_api_lb_ip}}/32", {{address "0:s"}}/32]}
  {{nic 0}}: {addresses: [{{address "0:s"}}/32]}`
	f := startWith(t, "cidr: 10.0.0.0/24", document(spec.KindSubnet, `api ipam/SVC-LBhost: "1"`, "cidr: 10.9.0.9/32"))
	f.apply(templateOf(byDefault, text), hostDocument("a", 1, ""), hostDocument("b", 2, ""))
	assert.Contains(t, f.host("b").Message, "10.255.0.53 belongs to IpamHost default/a; use the function ip, or if many")

	f.apply(document(spec.KindIPaddr, "dns", "wantedAddress: 10.255.0.53, shared: true"))
	assert.Equal(t, "eno1 10.0.0.2/32, lo 10.255.0.53/32, lo 10.9.0.9/32, lo 10.0.0.2/32", f.newest("b"))
	assert.Contains(t, f.get(spec.KindIPaddr, "dns"), "address: 10.255.0.53")
	assert.Contains(t, f.allocate("api"), "is full")
	require.ErrorContains(t, f.remove(spec.KindIPaddr, "dns"), "is in the files of default/a, default/b")
	require.NoError(t, f.remove(spec.KindHost, "a"))
	require.NoError(t, f.remove(spec.KindHost, "b"))
	assert.NoError(t, f.remove(spec.KindIPaddr, "dns"))
}
