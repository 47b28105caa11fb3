package sheet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
)

// The columns that a heading can stand for. People give these names to --map.
const (
	columnHost        = "host"
	columnNamespace   = "namespace"
	columnNIC         = "nic"
	columnMAC         = "mac"
	columnPrimary     = "primary"
	columnAddress     = "address"
	columnBMC         = "bmc"
	columnReserve     = "reserve"
	columnSubnet      = "subnet"
	columnSpace       = "space"
	columnTemplate    = "template"
	columnLabels      = "labels"
	columnDescription = "description"
	columnName        = "name"
	columnMask        = "mask"
	columnGateway     = "gateway"
	columnNameservers = "nameservers"
	columnVLAN        = "vlan"
	columnMTU         = "mtu"
	columnIgnore      = "ignore"

	// These two come with a key, as in label:rack.
	columnLabel = "label"
	columnValue = "value"

	// These are read only in the exports of other tools.
	columnType       = "type"
	columnManagement = "management"
	columnRole       = "role"
	columnStatus     = "status"
	columnDNSName    = "dnsname"
)

// names says what people call each column, in lower case and without spaces or punctuation.
type names map[string]string

var hostColumns = names{
	columnHost:      "host hostname server servername node machine device name virtualmachine",
	columnNamespace: "namespace project",
	columnNIC:       "nic nicname interface interfacename ifname iface port",
	columnMAC:       "mac macaddress macaddr hwaddr hardwareaddress",
	columnPrimary:   "primary pxe boot",
	columnAddress: "address addresses ip ips ipaddress ipaddresses ipaddr ipv4 ipv6 ipv4address ipv6address " +
		"primaryip primaryipv4 primaryipv6",
	columnBMC: "bmc bmcip bmcaddress bmcipaddress ipmi ipmiip ipmiaddress ilo iloip iloaddress idrac idracip " +
		"idracaddress oob oobip oobaddress",
	columnReserve:     "reserve",
	columnSubnet:      "subnet",
	columnSpace:       "space addressspace vrf",
	columnTemplate:    "template l2template",
	columnLabels:      "labels",
	columnDescription: "description",
}

var subnetColumns = names{
	columnSubnet:      "subnet prefix cidr network",
	columnMask:        "mask netmask subnetmask prefixlength",
	columnName:        "name subnetname",
	columnNamespace:   "namespace project",
	columnGateway:     "gateway gatewayip defaultgateway router",
	columnNameservers: "nameservers nameserver dns dnsservers",
	columnVLAN:        "vlan vlanid vid",
	columnMTU:         "mtu",
	columnSpace:       "space addressspace vrf",
	columnLabels:      "labels",
	columnDescription: "description",
	columnStatus:      "status",
	columnIgnore:      "mastersubnet prefixflat",
}

// repeatable columns may come more than once.
var repeatable = []string{columnAddress, columnBMC, columnReserve, columnLabel, columnValue, columnIgnore}

func (n names) columnOf(word string) string {
	for column, words := range n {
		if slices.Contains(strings.Fields(words), word) {
			return column
		}
	}
	return ""
}

// export is another tool's table, in which some headings mean something else.
type export struct {
	// It is told by having a heading of each of these groups, and none of never.
	has     []string
	never   string
	columns names
}

var (
	netBoxInterfaces = &export{
		has:   []string{"name", "device virtualmachine"},
		never: "host hostname nic interface port",
		columns: names{
			columnNIC: "name", columnType: "type", columnManagement: "managementonly mgmtonly management",
			columnMAC: "primarymac primarymacaddress macaddresses",
		},
	}
	netBoxAddresses = &export{
		has:   []string{"ipaddress address", "parent devicevm interfaceparent dnsname assigned"},
		never: "host hostname name server",
		columns: names{
			columnHost: "parent devicevm interfaceparent", columnRole: "role", columnDNSName: "dnsname",
			columnIgnore: "nat natinside natoutside",
		},
	}
	// In phpIPAM, the device and the port are those of the switch.
	phpIPAMAddresses = &export{
		has:     []string{"ipaddress", "hostname", "device switch ipstate section owner"},
		never:   "nic interface",
		columns: names{columnIgnore: "device switch port subnet"},
	}
)

func exportWith(words []string) *export {
	hasAny := func(group string) bool {
		return slices.ContainsFunc(strings.Fields(group), func(word string) bool { return slices.Contains(words, word) })
	}
	return lists.First([]*export{netBoxInterfaces, netBoxAddresses, phpIPAMAddresses}, func(e *export) bool {
		return len(lists.Filter(e.has, hasAny)) == len(e.has) && !hasAny(e.never)
	})
}

var notALetter = regexp.MustCompile(`\([^)]*\)|[^\pL\pN]`)

func wordOf(heading string) string { return notALetter.ReplaceAllString(strings.ToLower(heading), "") }

// splitKey reads label:KEY or value:KEY. It returns no column for any other text.
func splitKey(text string) (column, key string) {
	column, key, _ = strings.Cut(text, ":")
	column, key = strings.ToLower(strings.TrimSpace(column)), strings.TrimSpace(key)
	if key == "" || column != columnLabel && column != columnValue {
		return "", ""
	}
	return column, key
}

// Choices returns what a heading can be mapped to, besides label:KEY and value:KEY.
func Choices() []string {
	return []string{
		columnHost, columnNIC, columnMAC, columnPrimary, columnAddress, columnBMC, columnReserve, columnSubnet, columnSpace,
		columnNamespace, columnTemplate, columnLabels, columnDescription, columnName, columnMask, columnGateway,
		columnNameservers, columnVLAN, columnMTU, columnIgnore,
	}
}

// choice is a person's word on what a heading stands for.
type choice struct{ heading, column string }

// parseChoice reads HEADING=COLUMN.
func parseChoice(text string) (choice, error) {
	at := strings.LastIndex(text, "=")
	if at < 1 {
		return choice{}, fmt.Errorf("cannot map %q; write it as HEADING=COLUMN, like Parent=host", text)
	}
	c := choice{strings.TrimSpace(text[:at]), strings.TrimSpace(text[at+1:])}
	if keyed, _ := splitKey(c.column); keyed != "" {
		return c, nil
	}
	c.column = strings.ToLower(c.column)
	if !slices.Contains(Choices(), c.column) {
		return c, fmt.Errorf("cannot map %q: after the = must come one of %s, label:KEY or value:KEY", text,
			strings.Join(Choices(), ", "))
	}
	return c, nil
}

// header is what the headings of one table stand for.
type header struct {
	headings []string
	// columns holds, for each heading, a column such as host or label:rack, or "" if it is not read.
	columns   []string
	ofSubnets bool
	export    *export // nil for a table in Holdfast's own terms
}

func readHeader(headings []string, choices []choice) header {
	words := lists.Map(headings, wordOf)
	h := header{headings: headings, export: exportWith(words)}
	h.name(words, hostColumns, choices)
	if !h.hasAny(columnAddress, columnMAC, columnBMC, columnReserve, columnNIC) {
		subnets := header{headings: headings, ofSubnets: true}
		subnets.name(words, subnetColumns, choices)
		if subnets.hasAny(columnSubnet) {
			return subnets
		}
	}
	return h
}

func (h *header) name(words []string, known names, choices []choice) {
	h.columns = make([]string, len(words))
	chosen := make([]bool, len(words))
	for i, heading := range h.headings {
		for _, c := range choices {
			if strings.EqualFold(c.heading, heading) {
				h.columns[i], chosen[i] = c.column, true
			}
		}
	}
	taken := slices.Clone(h.columns)
	for i, word := range words {
		if chosen[i] {
			continue
		}
		column := known.columnOf(word)
		if h.export != nil {
			column = cmp.Or(h.export.columns.columnOf(word), column)
		}
		if keyed, key := splitKey(h.headings[i]); keyed != "" {
			column = keyed + ":" + key
		}
		if !slices.Contains(taken, column) || slices.Contains(repeatable, column) {
			h.columns[i] = column
		}
		if h.export != nil && column == columnMAC { // NetBox may give the one MAC under two headings
			taken = append(taken, column)
		}
	}
}

func (h *header) hasAny(columns ...string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return slices.Contains(h.columns, column) })
}

// known counts the headings that stand for something.
func (h *header) known() int {
	return len(lists.Filter(h.columns, func(column string) bool { return column != "" }))
}

// missing says which column the table lacks, or returns "".
func (h *header) missing() string {
	const advice = "; add it, or say which it is, as with --map 'HEADING=%s'"
	hasAddresses := h.hasAny(columnAddress, columnBMC, columnReserve)
	switch {
	case h.ofSubnets:
	case !h.hasAny(columnHost) && (!hasAddresses || h.hasAny(columnNIC, columnBMC, columnTemplate)):
		return fmt.Sprintf("no column names the host"+advice, columnHost)
	case !hasAddresses && !h.hasAny(columnMAC):
		return fmt.Sprintf("no column has MACs, and none has addresses"+advice, columnAddress)
	case !hasAddresses && !h.hasAny(columnNIC):
		return fmt.Sprintf("no column names the NIC"+advice, columnNIC)
	}
	return ""
}

// headerTests tell a header from a title. The surest comes first, and the last finds one whose words are all unknown.
func headerTests(choices []choice) []func(cells []string) bool {
	test := func(passes func(header) bool) func([]string) bool {
		return func(cells []string) bool { return passes(readHeader(cells, choices)) }
	}
	return []func([]string) bool{
		test(func(h header) bool { return h.hasAny(columnHost) && h.hasAny(columnMAC, columnAddress) }),
		test(func(h header) bool { return h.known() > 1 }),
		test(func(h header) bool { return h.known() > 0 && len(h.headings) > 1 }),
		test(func(h header) bool { return h.known() > 0 }),
		func(cells []string) bool { return len(cells) > 1 && !slices.ContainsFunc(cells, holdsAddresses) },
	}
}

// holdsAddresses reports whether a cell has an address that a host could have, and next to no other words.
func holdsAddresses(cell string) bool {
	words := listSeparators.Split(cell, -1)
	addresses := lists.Filter(words, func(word string) bool {
		bare, _, _ := strings.Cut(word, "/")
		addr, err := address.Parse(bare)
		_, errMAC := address.ParseMAC(bare)
		return err == nil && errMAC != nil && addr.IsGlobalUnicast() && !strings.HasPrefix(bare, "255.")
	})
	return len(addresses) > 0 && len(words)-len(addresses) < 2
}
