package ipam

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

func (f *fleet) mustImport(text string, mapping ...string) *catalog.Result {
	f.t.Helper()
	result, err := f.importSheet(text, wire.Import{Map: mapping})
	require.NoError(f.t, err)
	return result
}

func TestAPinNeverLandsOnAnotherNIC(t *testing.T) {
	f := startWith(t, "cidr: 10.0.1.0/24",
		templateOf("crossed", `ethernets: { {{nic 1}}: {addresses: [{{ip "0:s"}}]} }`),
		templateOf("bonded",
			`{ethernets: {eno1: {}, eno2: {}}, bonds: {b: {interfaces: [eno2], addresses: [{{ip "b:s"}}]}}}`))
	for i, tc := range []struct{ template, pin, want string }{
		{"plain", "interface: eno2", "is for eno2, but the template puts ip \"0:s\" on eno1"},
		{"plain", "interface: nosuch0", "is for nosuch0, but"},
		{"plain", `mac: "02:00:00:00:02:02"`, "is for eno2, but"},
		{"plain", `mac: "02:00:00:00:03:02", key: "0"`, "is for eno2, but"},
		{"plain", `mac: "02:00:00:00:99:99"`, "is for 02:00:00:00:99:99, but"},
		{"crossed", "interface: eno1", "is for eno1, but the template puts ip \"0:s\" on eno2"},
		{"bonded", "interface: eno1", "is for eno1, but"},
		{"bonded", "interface: eno2", ""},
		{"crossed", "interface: eno2", ""},
	} {
		name, addr := fmt.Sprint("h", i), fmt.Sprint("10.0.1.", 60+i)
		f.apply(hostDocument(name, i, "l2TemplateSelector: {name: "+tc.template+"}"),
			document(spec.KindIPaddr, name, "subnetRef: s, wantedAddress: "+addr+", host: "+name+", "+tc.pin))
		if tc.want == "" {
			assert.Equal(t, addr+"/24", f.addresses(name))
			continue
		}
		assert.Contains(t, f.host(name).Message, addr+" of IPaddr default/"+name+" "+tc.want)
	}
}

func TestAPinForAHostThatDoesNotExistNamesTheNearest(t *testing.T) {
	f := startWith(t, "cidr: 10.0.1.0/24", hostDocument("web-01", 1, ""))
	pin := document(spec.KindIPaddr, "p", "subnetRef: s, wantedAddress: 10.0.1.9, host: web-1")
	for range 2 {
		assert.Regexp(t, `there is no IpamHost default/web-1.*did you mean web-01\?`, f.apply(pin).Warnings[0].Message)
	}
	stray := document(spec.KindIPaddr, "q", `subnetRef: s, mac: "02:00:00:00:99:99"`)
	assert.Contains(t, f.apply(stray).Warnings[0].Message,
		"no IpamHost in default has the MAC")
}

func TestAChangedCellChangesThePinAndADeletedHostTakesItsPins(t *testing.T) {
	f := startWith(t, "cidr: 10.0.1.0/24")
	sheet := func(host, addr string) string {
		return "host,nic,mac,address,BMC IP\n" + host + ",eno1,02:00:00:00:01:01," + addr + "," + addr + "0\n"
	}
	f.mustImport(sheet("w2", "10.0.1.7"))
	assert.Equal(t, "10.0.1.7/24", f.addresses("w2"))
	assert.Empty(t, f.host("w2").Warnings)
	assert.Contains(t, f.get(spec.KindIPaddr, "w2-10-0-1-70"), "outOfBand: true")

	f.mustImport(sheet("w2", "10.0.1.8"))
	assert.Equal(t, "eno1 10.0.1.8/24", f.newest("w2"))
	f.mustImport(sheet("w2", "10.0.1.7"))
	assert.Equal(t, wire.HostReady, f.host("w2").Phase)
	f.mustImport(sheet("w2", "10.0.1.8"))
	f.approveAll(wire.RolloutPace{})
	assert.Regexp(t, `allocatedIPs:\s+- 10.0.1.8:default/w2\s+- 10.0.1.80:default/w2-10-0-1-80\s+$`,
		f.get(spec.KindSubnet, "s"))

	require.NoError(t, f.remove(spec.KindHost, "w2"))
	f.mustImport(sheet("w3", "10.0.1.8"))
	assert.Equal(t, "10.0.1.8/24", f.addresses("w3"))
}

func TestAHostThatMovesLeavesNoPinBehind(t *testing.T) {
	f := startWith(t, "cidr: 10.0.1.0/24", hostDocument("h", 1, ""), document(spec.KindSubnet, "new", "cidr: 10.0.2.0/24"),
		document(spec.KindIPaddr, "p", "subnetRef: s, wantedAddress: 10.0.1.9, host: h"))
	f.apply(templateDocument(byDefault, "", 1500, "0:new"))
	assert.Equal(t, []string{"10.0.1.9 of IPaddr default/p is not in the new file, so approving that deletes the IPaddr"},
		f.host("h").Warnings)
	f.approveAll(wire.RolloutPace{})
	f.settle()
	assert.Empty(t, f.host("h").Warnings)
	assert.NoError(t, f.remove(spec.KindSubnet, "s"))
}

func TestAPreviewNamesEveryHostThatFailsOrMoves(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24, includeRanges: [10.0.0.1-10.0.0.152]",
		hostDocument("z-auto", 999, "netconfigUpdateMode: auto-unsafe"))
	sheet := "host,nic,mac,address\nz-auto,eno1,02:00:00:03:e7:01,10.0.0.200\nbad,eno2,02:00:00:09:00:02,10.0.0.201\n" +
		"bad,eno1,02:00:00:09:00:01,\n"
	for i := range 160 {
		sheet += fmt.Sprintf("h%03d,eno1,02:00:00:01:00:%02x,\n", i, i)
	}
	preview, err := f.importSheet(sheet, wire.Import{Edit: wire.Edit{DryRun: true}})
	require.NoError(t, err)
	forecast := strings.Join(preview.Forecast, "\n")
	assert.Contains(t, forecast, "1 host would not wait for approval: default/z-auto.")
	assert.Contains(t, forecast, "default/z-auto would move from 10.0.0.1 to 10.0.0.200.")

	f.mustImport(sheet)
	failed, _, err := f.Hosts.List(f.ctx, view.HostFilter{Phases: []wire.HostPhase{wire.HostFailed}}, "", 500)
	require.NoError(t, err)
	ids := lists.Map(failed, func(h *wire.Host) string { return h.ID })
	require.Len(t, ids, 9)
	assert.Contains(t, forecast, "1 host would fail: default/bad: 10.0.0.201 of IPaddr")
	assert.Contains(t, forecast, "8 hosts would fail: "+strings.Join(ids[1:], ", ")+": template line")
}

func TestLosingTheWayInIsHighRiskWithNoLabel(t *testing.T) {
	const text = `ethernets:
  eno1: {addresses: [{{ip "0:s"}}], routes: [{to: default, via: 10.0.0.1}]}
  eno2: {addresses: [{{ip "1:other"}}]}`
	f := startWith(t, "cidr: 10.0.0.0/24, gateway: 10.0.0.1", document(spec.KindSubnet, "other", "cidr: 10.5.0.0/24"))
	f.apply(templateOf(byDefault, text), hostDocument("h", 1, ""))
	risks := func(pin string) []string {
		f.apply(document(spec.KindIPaddr, "p", "host: h, "+pin))
		return f.host("h").Candidate.Risks
	}
	assert.Equal(t, []string{"the address under the default route, 10.0.0.2/24 on eno1, goes away"},
		risks("subnetRef: s, wantedAddress: 10.0.0.99"))
	assert.Empty(t, risks("subnetRef: other, wantedAddress: 10.5.0.99"))

	h := f.host("h")
	report := running(h, h.Effective.Hash, h.Effective.Content)
	report.Source = "10.5.0.1"
	_, err := f.Agents.Report(f.asAgent("h"), report)
	require.NoError(t, err)
	assert.Equal(t, []string{"the address that the agent calls from, 10.5.0.1/24 on eno2, goes away"},
		f.host("h").Candidate.Risks)
}

func TestAMACMayRepeatWhereItMeansNoSecondCard(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24")
	host := func(name string, number int, more string) string {
		return document(spec.KindHost, name, fmt.Sprintf(`nicMACmap: [{name: eno1, mac: "02:00:00:00:00:0%d"}, `+
			`{name: bond0, mac: "02:00:00:00:00:0%[1]d"}, {name: eno1.7, mac: "02:00:00:00:00:0%[1]d"}, %s]`, number, more))
	}
	const usb = `{name: usb0, mac: "be:3a:f2:b6:05:9f"}, {name: enxb03af2b6059f, mac: "b0:3a:f2:b6:05:9f"}`
	f.apply(host("a", 1, usb), host("b", 2, usb))
	assert.Equal(t, "eno1 10.0.0.2/24", f.newest("b"))
	assert.Contains(t, f.refusal(host("c", 1, usb)), "of eno1 is also a MAC of IpamHost default/a")
	assert.Contains(t, f.refusal(host("c", 3, `{name: eno2, mac: "02:00:00:00:00:03"}`)), "another NIC has")
	assert.Contains(t, f.refusal(document(spec.KindIPaddr, "p", `subnetRef: s, mac: "be:3a:f2:b6:05:9f"`)), "all have it")
}
