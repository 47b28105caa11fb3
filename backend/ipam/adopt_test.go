package ipam

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

func (f *fleet) importSheet(text string, request wire.Import) (*catalog.Result, error) {
	defer f.settle()
	return f.Documents.Import(f.ctx, manifest.File{Name: "hosts.csv", Content: []byte(text)}, request)
}

func (f *fleet) export(format string) string {
	content, err := f.Hosts.Export(f.ctx, view.HostFilter{}, wire.HostExport{Format: format})
	require.NoError(f.t, err)
	return string(content)
}

func TestAMirantisExportIsAdoptedWithNoAddressChanged(t *testing.T) {
	t.Parallel()
	export, err := os.ReadFile("testdata/mirantis-export.yaml")
	require.NoError(t, err)
	f := startFleet(t)
	assert.Empty(t, f.apply(string(export)).Warnings)
	h := f.host("edge/worker-0")
	assert.Equal(t, wire.HostAwaitingApproval, h.Phase, "the template says more than the exported file")
	assert.Equal(t, "eno1 172.16.48.157/24, ceph-br1 10.0.10.77/24, ceph-br2 10.0.10.12/24", f.newest("edge/worker-0"))
	assert.ElementsMatch(t, []string{"eno1 172.16.48.157/24", "ceph-br1 10.0.10.77/24", "ceph-br2 10.0.10.12/24"},
		lists.Map(h.Addresses, func(a wire.HostAddress) string { return a.Interface + " " + a.Address }))
	for _, change := range f.apply(string(export)).Changes {
		assert.Equal(t, catalog.Unchanged, change.Action, change.Ref)
	}
}

func TestAPinThatFitsSeveralCallsIsNotGuessed(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	pin := func(more string) string {
		return document(spec.KindIPaddr, "p", "subnetRef: lcm, wantedAddress: 10.0.2.2, host: h"+more)
	}
	f.apply(lcm, templateDocument(byDefault, "", 1500, "x:lcm", "y:lcm"), pin(""), hostDocument("h", 1, ""))
	assert.Contains(t, f.host("h").Message, "cannot tell")
	f.apply(pin(", key: y"))
	assert.Equal(t, "10.0.0.2/22 10.0.2.2/22", f.addresses("h"))
	assert.Contains(t, f.refusal(document(spec.KindIPaddr, "q", "subnetRef: lcm, wantedAddress: 10.0.0.2")),
		"belongs to IpamHost default/h")
}

const cleanSheet = "host,nic,mac,primary,address,label:room\nweb-1,eno1,02:00:00:00:01:01,yes,10.0.3.9,é1\n" +
	"web-1,eno2,02:00:00:00:01:02,no,,é1\nweb-2,eno1,02:00:00:00:02:01,yes,10.0.0.2,é2\n"

func TestASheetIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	f := startRack(t, 0)
	diffs := func(text string) []string {
		result, err := f.importSheet(text, wire.Import{Edit: wire.Edit{DryRun: true}})
		require.NoError(t, err, text)
		return lists.Map(result.Changes, func(c catalog.Change) string { return c.Diff })
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		strings.ReplaceAll(cleanSheet, ",", "\t"))
	require.NoError(t, err)
	windows, err := charmap.Windows1252.NewEncoder().String(cleanSheet)
	require.NoError(t, err)
	clean := diffs(cleanSheet)
	require.Len(t, clean, 4)
	for name, text := range map[string]string{
		"Excel in Europe": "\ufeffsep=;\r\n" + strings.NewReplacer(",", ";", "\n", ";;\r\n").Replace(cleanSheet) +
			";;;;;\r\n",
		"Unicode text": utf16, "Windows-1252": windows, "an old Mac": strings.ReplaceAll(cleanSheet, "\n", "\r"),
		"titles and notes": "Rack 7,,\n\n" + strings.Replace(cleanSheet, "\nweb-2", "\n# spare\n\nweb-2", 1),
		"a code fence":     "```csv\n" + cleanSheet + "```\n",
		"a used-up sheet": strings.ReplaceAll(cleanSheet, "\n",
			strings.Repeat(",", 16_000)+"\n") + strings.Repeat(",,,,,\n", 300_000) + strings.Repeat("\n", 300_000),
		"by hand": strings.NewReplacer("host,nic,mac,primary,address", `Host Name, Interface ,"MAC address",PXE?,IP (v4)`,
			"web-2", "WEB-2\u00a0", ",yes", ",TRUE",
			"02:00:00:00:01:01", `"=""020000000101"""`, "02:00:00:00:01:02", "'02-00-00-00-01-02", "no,,", ",n/a,", "10.0.3.9",
			"10.0.3.9/22").Replace(cleanSheet),
	} {
		assert.Equal(t, clean, diffs(text), name)
	}
}

func TestAHeadingInCapitalsWarnsOfItsLabel(t *testing.T) {
	t.Parallel()
	f := startRack(t, 0)
	for heading, warnings := range map[string]int{
		"LABEL:ROOM": 1, "Label: Room": 1, "Label:room": 0, "label:ipam/Cluster": 0,
	} {
		result, err := f.importSheet(strings.Replace(cleanSheet, "label:room", heading, 1),
			wire.Import{Edit: wire.Edit{DryRun: true}})
		require.NoError(t, err)
		assert.Len(t, result.Warnings, warnings, heading)
	}
}

func TestABadSheetNamesItsRowAndStoresNothing(t *testing.T) {
	t.Parallel()
	f := startRack(t, 0)
	for change, problem := range map[[2]string]string{
		{"02:00:00:00:02:01", "2.00E+10"}: "hosts.csv:4: mac: the spreadsheet turned this MAC into the number",
		{
			"02:00:00:00:02:01", "02:00:00:00:01:01",
		}: "hosts.csv:4: IpamHost default/web-2: 02:00:00:00:01:01 of eno1 is also a MAC of IpamHost default/web-1",
		{"10.0.0.2", "10.0.3.9"}:       "hosts.csv:4: IPaddr default/web-2-10-0-3-9: 10.0.3.9 belongs to IPaddr",
		{"10.0.0.2", "10.9.0.2"}:       "hosts.csv:4: address: no Subnet has 10.9.0.2",
		{"10.0.0.2", "10.0.0.2/24"}:    "hosts.csv:4: address: 10.0.0.2/24 would become /22",
		{",no,", ",yes,"}:              "hosts.csv:3: primary: another NIC is primary",
		{",,é1", ",,é3"}:               "hosts.csv:3: label room: is \"é3\" here",
		{"web-1,eno2", "web-1,\"eno2"}: "hosts.csv:3: a quote in column 2 is never closed",
		{"eno2", "Пипо Гиверу"}:        "hosts.csv:3: nic: \"Пипо Гиверу\" is not an interface name",
		{"label:room", "name"}:         "hosts.csv:1: both \"host\" and \"name\" could be",
		{"host,", "PK\x03\x04"}:        "this workbook cannot be read",
		{"host,", "thing,"}:            "hosts.csv:1: no column names the host",
	} {
		_, err := f.importSheet(strings.Replace(cleanSheet, change[0], change[1], 1), wire.Import{})
		assert.ErrorContains(t, err, problem)
	}
	assert.Equal(t, 1, strings.Count(f.export("csv"), "\n"))
}

func TestAnImportKeepsAddressesAndAnExportLoadsAgain(t *testing.T) {
	t.Parallel()
	f := startRack(t, 0)
	_, err := f.importSheet(cleanSheet, wire.Import{})
	require.NoError(t, err)
	f.apply(hostDocument(`web-0 "+cmd": x`, 9, "netconfigUpdateMode: auto-unsafe"))
	assert.Equal(t, "10.0.0.3/22 10.0.3.9/22 10.0.0.2/22",
		f.addresses("web-0")+" "+f.addresses("web-1")+" "+f.addresses("web-2"))

	sheet := f.export("csv")
	assert.Contains(t, sheet, "web-0,default,eno1,02:00:00:00:09:01,true,10.0.0.3/22,default/lcm,,'+cmd=x\n")
	result, err := f.importSheet(sheet, wire.Import{})
	require.NoError(t, err)
	assert.Equal(t, []catalog.Action{"unchanged", "unchanged", "unchanged"},
		lists.Map(result.Changes, func(c catalog.Change) catalog.Action { return c.Action }))

	for _, format := range []string{"yaml", "json"} {
		copied := startFleet(t)
		copied.apply(f.export(format))
		assert.Equal(t, sheet, copied.export("csv"))
	}
}
