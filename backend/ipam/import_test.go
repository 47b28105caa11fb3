package ipam

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

func exportOf(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/exports/" + name)
	require.NoError(t, err)
	return string(content)
}

// rows returns the table that `get` prints, with the cells that are not empty.
func (f *fleet) rows(kind string) []string {
	items, err := f.catalog.List(f.ctx, catalog.Query{Ref: catalog.Ref{Kind: kind}})
	require.NoError(f.t, err)
	return lists.Map(items, func(item catalog.Item) string {
		return strings.Join(strings.Fields(item.Name+" "+strings.Join(item.Cells, " ")), " ")
	})
}

func (f *fleet) checkNoChange(text string) {
	f.t.Helper()
	for _, change := range f.mustImport(text).Changes {
		assert.Equal(f.t, catalog.Unchanged, change.Action, change.Ref)
	}
}

func TestNetBoxsExportsAreReadAsTheyCome(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.mustImport(exportOf(t, "netbox-prefixes.csv"))
	assert.Equal(t, []string{
		"net-10-0-1-0-24 10.0.1.0/24 0 250", "net-10-0-1-248-30 10.0.1.248/30 0 2", "net-10-0-9-0-24 10.0.9.0/24 0 254",
		"net-red-10-0-1-0-24 10.0.1.0/24 0 254",
	}, f.rows(spec.KindSubnet))
	assert.Contains(t, f.get(spec.KindSubnet, "net-10-0-1-0-24"), "vlanId: 101")

	f.apply(templateDocument(byDefault, "", 1500, "0:net-10-0-1-0-24"))
	f.mustImport(exportOf(t, "netbox-addresses.csv"))
	f.mustImport(exportOf(t, "netbox-interfaces.csv"))
	assert.Equal(t, []string{"web-1 ready plain 10.0.1.40/24", "web-2 ready plain 10.0.1.41/24"}, f.rows(spec.KindHost))
	assert.Len(t, f.host("web-1").NICs, 2)
	assert.Equal(t, []string{
		"ip-10-0-1-1 10.0.1.1 default/net-10-0-1-0-24 router-a",
		"ip-10-0-1-2 10.0.1.2 default/net-10-0-1-0-24 The printer",
		"web-1-10-0-1-40 10.0.1.40 default/net-10-0-1-0-24 default/web-1",
		"web-2-10-0-1-41 10.0.1.41 default/net-10-0-1-0-24 default/web-2",
		"web-1-10-0-9-40 10.0.9.40 default/net-10-0-9-0-24 (out of band for web-1)",
		"ip-red-10-0-1-41 10.0.1.41 default/net-red-10-0-1-0-24 db.red.example.org",
	}, f.rows(spec.KindIPaddr))
	for _, name := range []string{"prefixes", "addresses", "interfaces"} {
		f.checkNoChange(exportOf(t, "netbox-"+name+".csv"))
	}
}

func TestMAASsMachinesBringTheirSubnets(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.apply(templateDocument(byDefault, "", 1500, "0:lcm"))
	machines := exportOf(t, "maas-machines.json")
	f.mustImport("Success.\nMachine-readable output follows:\n" + machines)
	assert.Equal(t, []string{"lcm 10.0.1.0/24 10.0.1.1 2 250", "net-10-0-2-0-24 10.0.2.0/24 1 253"},
		f.rows(spec.KindSubnet))
	assert.Equal(t, []string{"web-1 ready plain 10.0.1.40/24", "web-2 ready plain 10.0.1.41/24"}, f.rows(spec.KindHost))
	assert.Equal(t, []wire.NIC{{Name: "eno1", MAC: "02:00:00:00:06:01", Primary: true}}, f.host("web-1").NICs)
	f.checkNoChange(machines)
	for _, other := range []string{machines[:900], `[{"id": 1}]`, "[]"} {
		_, err := f.importSheet(other, wire.Import{})
		assert.ErrorContains(t, err, "not the whole JSON of MAAS's")
	}
}

func TestPHPIPAMsDeviceIsTheSwitch(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"phpipam-addresses.csv", "phpipam-addresses.xls"} {
		t.Run(name, func(t *testing.T) {
			f := startWith(t, "cidr: 10.0.1.0/24, gateway: 10.0.1.1", hostDocument("web-1", 6, ""))
			f.mustImport(exportOf(t, name))
			assert.Equal(t, "eno1 10.0.1.40/24", f.newest("web-1"))
			assert.Subset(t, f.rows(spec.KindIPaddr), []string{
				"ip-10-0-1-7 10.0.1.7 default/s Café printer", "web-3-10-0-1-42 10.0.1.42 default/s (waits for web-3)",
			})
			f.checkNoChange(exportOf(t, name))
			f.apply(hostDocument("web-3", 8, ""))
			assert.Equal(t, "10.0.1.42/24", f.addresses("web-3"))
		})
	}
}

func TestAWorkbookMayHoldSubnetsHostsAndNotes(t *testing.T) {
	t.Parallel()
	book := excelize.NewFile()
	for name, rows := range map[string][][]any{
		"Hosts":   {{"Server", "Port", "MAC", "IP"}, {"web-1", "eno1", "02:00:00:00:01:01", "10.0.1.9"}},
		"Subnets": {{"Name", "Network", "Netmask", "Gateway", "VLAN"}, {"LCM", "10.0.1.0", "255.255.255.0", "10.0.1.1", 101}},
		"Notes":   {{"Name", "Phone"}, {"the front desk", "100"}},
	} {
		_, err := book.NewSheet(name)
		require.NoError(t, err)
		for i, row := range rows {
			require.NoError(t, book.SetSheetRow(name, fmt.Sprint("A", i+1), &row))
		}
	}
	content, err := book.WriteToBuffer()
	require.NoError(t, err)
	f := startFleet(t)
	f.apply(templateDocument(byDefault, "", 1500, "0:lcm"))
	assert.Contains(t, f.mustImport(content.String()).Warnings[0].String(), "hosts.csv[Notes]:1: this sheet is not read")
	assert.Equal(t, "10.0.1.9/24", f.addresses("web-1"))
}

func TestAColumnOfAddressesStopsTheImportUntilItIsMapped(t *testing.T) {
	f := startWith(t, "cidr: 10.0.1.0/24")
	const sheet = "Box,Card,Burned in,Main,Console,Uplink,AS\nw1,eno1,02:00:00:00:01:01,10.0.1.9,10.0.1.1,10.0.1.2,65001\n"
	mapping := []string{"box=host", "Card=nic", "Burned in=MAC", "Main=address", "Console=bmc", "AS=value:asn"}
	for problem, mapping := range map[string][]string{
		`the column "Uplink" holds addresses such as 10.0.1.2`: mapping,
		"no column names the host":                             append([]string{"Uplink=ignore"}, mapping[1:]...),
		`there is no heading "Rack"`:                           {"Rack=ignore"},
		"after the = must come one of host, nic":               {"Box=machine"},
		`"Uplink" cannot be the column gateway`:                append([]string{"Uplink=gateway"}, mapping...),
	} {
		_, err := f.importSheet(sheet, wire.Import{Map: mapping})
		assert.ErrorContains(t, err, problem)
	}
	columns, err := f.Documents.ImportColumns(f.ctx, manifest.File{Content: []byte(sheet)}, nil)
	require.NoError(t, err)
	assert.Equal(t, wire.ImportColumn{Heading: "Main", Example: "10.0.1.9", HoldsAddresses: true}, columns.Columns[3])

	f.mustImport(sheet, append(mapping, "Uplink=reserve")...)
	assert.Equal(t, "10.0.1.9/24 10.0.1.3", f.addresses("w1")+" "+f.allocate("s"))
	assert.Contains(t, f.get(spec.KindHost, "w1"), "asn:")
}

func TestARowWithNoHostIsNeverJoinedToTheOneAbove(t *testing.T) {
	f := startWith(t, "cidr: 10.0.1.0/24")
	const above = "host,nic,mac,address,description\nw1,eno1,02:00:00:00:01:01,,\n"
	_, err := f.importSheet(above+",eno2,02:00:00:00:01:02,10.0.1.1,\n", wire.Import{})
	require.ErrorContains(t, err, "hosts.csv:3: host: is empty")
	f.mustImport(above + ",,,10.0.1.1,the printer\n")
	assert.Equal(t, "10.0.1.2/24", f.addresses("w1"))
	assert.Equal(t, "ip-10-0-1-1 10.0.1.1 default/s the printer", f.rows(spec.KindIPaddr)[0])
}
