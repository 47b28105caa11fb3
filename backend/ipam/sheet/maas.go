package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/base/text"
	"holdfast/backend/ipam/lists"
)

// maasObject is an item of `maas PROFILE machines read`, or of `subnets read`.
type maasObject struct {
	Hostname      string          `json:"hostname"`
	BootInterface *maasInterface  `json:"boot_interface"`
	Interfaces    []maasInterface `json:"interface_set"`
	maasSubnet
}

type maasInterface struct {
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	MAC        string     `json:"mac_address"`
	Links      []maasLink `json:"links"`
	Discovered []maasLink `json:"discovered"`
}

type maasLink struct {
	Address string      `json:"ip_address"`
	Subnet  *maasSubnet `json:"subnet"`
}

type maasSubnet struct {
	Name        string   `json:"name"`
	CIDR        string   `json:"cidr"`
	Gateway     string   `json:"gateway_ip"`
	Nameservers []string `json:"dns_servers"`
	VLAN        struct {
		ID  int `json:"vid"`
		MTU int `json:"mtu"`
	} `json:"vlan"`
}

// maasGreeting is what MAAS's command prints above its JSON on a terminal.
var maasGreeting = regexp.MustCompile(`^\s*(Success\.\s+Machine-readable output follows:\s+)?`)

// readMAAS turns MAAS's JSON into a table of Subnets and one of hosts. It reports whether the content is JSON at all.
func readMAAS(content []byte) (tables []spreadsheet.Table, isJSON bool, err error) {
	content = text.Decode(content)
	start := len(maasGreeting.Find(content))
	if !jsonStart.Match(content[start:]) {
		return nil, false, nil
	}
	m := &maasTables{seen: map[string]bool{}}
	decoder := json.NewDecoder(bytes.NewReader(content[start:]))
	isList := content[start] == '['
	if isList {
		_, err = decoder.Token()
	}
	line, counted := 1, 0
	for err == nil && decoder.More() {
		rest := bytes.TrimLeft(content[start+int(decoder.InputOffset()):], ", \t\r\n")
		line, counted = line+bytes.Count(content[counted:len(content)-len(rest)], []byte("\n")), len(content)-len(rest)
		var object maasObject
		if err = decoder.Decode(&object); err == nil {
			err = m.add(object, line)
		}
	}
	if err == nil && isList {
		_, err = decoder.Token()
	}
	if err != nil || len(m.hosts)+len(m.subnets) == 0 {
		return nil, true, &spreadsheet.Error{
			Line: line, Message: "this is not the whole JSON of MAAS's `machines read` or `subnets read`; export it again, " +
				"or for documents use `holdfast apply`",
		}
	}
	return m.tables(), true, nil
}

var jsonStart = regexp.MustCompile(`^(\[\s*[{\]]|\{\s*")`)

type maasTables struct {
	hosts, subnets []spreadsheet.Row
	seen           map[string]bool // by CIDR
}

func (m *maasTables) add(object maasObject, line int) error {
	if object.Hostname == "" && object.CIDR == "" {
		return errors.New("it is neither a machine nor a subnet")
	}
	if object.Hostname == "" {
		m.addSubnet(&object.maasSubnet, line)
	}
	for _, iface := range object.Interfaces {
		links := lists.Filter(iface.Links, func(link maasLink) bool { return link.Address != "" })
		if len(links) == 0 { // it has its address by DHCP, if it has one
			links = iface.Discovered
		}
		var addresses []string
		for _, link := range links {
			addresses = append(addresses, link.Address)
			m.addSubnet(link.Subnet, 0)
		}
		mac, boots := "", false
		if !virtualType.MatchString(iface.Type) {
			mac, boots = iface.MAC, object.BootInterface != nil && object.BootInterface.Name == iface.Name
		}
		cells := []string{object.Hostname, iface.Name, mac, strconv.FormatBool(boots), strings.Join(addresses, " ")}
		m.hosts = append(m.hosts, spreadsheet.Row{Line: line, Cells: cells})
	}
	return nil
}

// addSubnet takes the line 0 for a subnet that a machine merely mentions.
func (m *maasTables) addSubnet(s *maasSubnet, line int) {
	if s == nil || m.seen[s.CIDR] {
		return
	}
	m.seen[s.CIDR] = true
	name := s.Name
	if name == s.CIDR {
		name = ""
	}
	m.subnets = append(m.subnets, spreadsheet.Row{Line: line, Cells: []string{
		s.CIDR, name, s.Gateway, strings.Join(s.Nameservers, " "), strconv.Itoa(s.VLAN.ID), strconv.Itoa(s.VLAN.MTU),
	}})
}

func (m *maasTables) tables() (tables []spreadsheet.Table) {
	add := func(rows []spreadsheet.Row, headings ...string) {
		if len(rows) > 0 {
			header := spreadsheet.Row{Cells: headings, Width: len(headings)}
			tables = append(tables, spreadsheet.Table{Header: header, Rows: rows})
		}
	}
	add(m.subnets, columnSubnet, columnName, columnGateway, columnNameservers, columnVLAN, columnMTU)
	add(m.hosts, columnHost, columnNIC, columnMAC, columnPrimary, columnAddress)
	return tables
}
