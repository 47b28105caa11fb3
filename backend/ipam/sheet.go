package ipam

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/ipam/address"
)

// columnNames lists what people call each column, in lower case and without spaces or punctuation. An export uses the keys.
var columnNames = map[string][]string{
	"host":      {"host", "hostname", "server", "servername", "node", "machine", "device", "name"},
	"namespace": {"namespace", "project"},
	"nic":       {"nic", "nicname", "interface", "interfacename", "ifname", "iface", "port"},
	"mac":       {"mac", "macaddress", "macaddr", "hwaddr", "hardwareaddress"},
	"primary":   {"primary", "pxe", "boot"},
	"address":   {"address", "addresses", "ip", "ips", "ipaddress", "ipaddresses", "ipaddr", "ipv4", "ipv6", "ipv4address", "ipv6address"},
	"subnet":    {"subnet"},
	"template":  {"template", "l2template"},
	"labels":    {"labels"},
}

var notALetter = regexp.MustCompile(`\(.*\)|[^a-z0-9]`)

func columnOf(heading string) string {
	if strings.HasPrefix(strings.ToLower(heading), "label:") {
		return "label"
	}
	word := notALetter.ReplaceAllString(strings.ToLower(heading), "")
	for column, names := range columnNames {
		if slices.Contains(names, word) {
			return column
		}
	}
	return ""
}

func labelKey(heading string) string { return strings.TrimSpace(heading[len("label:"):]) }

// sheet is a spreadsheet of hosts. A row is a NIC, or the addresses on some other interface.
type sheet struct {
	file    string
	header  spreadsheet.Row
	columns map[string][]int
	hosts   []*sheetHost
	byID    map[string]*sheetHost
	// documents counts the hosts and addresses, each of which becomes one.
	documents          int
	problems, warnings []fault.Problem
}

type sheetHost struct {
	id        string
	line      int
	template  string
	labels    map[string]string
	nics      []NIC
	nicLines  []int
	addresses []sheetAddress
}

type sheetAddress struct {
	line          int
	addr          netip.Addr
	bits          int // -1 unless the cell gave a prefix length
	subnet, iface string
}

func (s *sheet) problem(line int, column, format string, args ...any) {
	switch {
	case len(s.problems) < fault.MostProblems:
		s.problems = append(s.problems, fault.Problem{File: s.file, Line: line, Path: column, Message: fmt.Sprintf(format, args...)}.Brief())
	case !s.hopeless():
		s.problems = append(s.problems, fault.Problem{}) // which says that there are more
	}
}

// hopeless reports whether the sheet has more problems than an answer shows, so that reading on would be in vain.
func (s *sheet) hopeless() bool { return len(s.problems) > fault.MostProblems }

func readSheet(file manifest.File, namespace string) *sheet {
	s := &sheet{file: file.Name, columns: map[string][]int{}, byID: map[string]*sheetHost{}}
	header, rows, err := spreadsheet.Read(file.Content, func(cells []string) bool {
		columns := each(cells, columnOf)
		return slices.Contains(columns, "host") && (slices.Contains(columns, "mac") || slices.Contains(columns, "address"))
	})
	if unreadable, ok := errors.AsType[*spreadsheet.Error](err); ok {
		s.problem(unreadable.Line, "", "%s", unreadable.Message)
	} else if err != nil {
		s.problem(0, "", "no row names the columns; start with one such as host,nic,mac,primary,address")
	} else if len(rows) == 0 {
		s.problem(header.Line, "", "there are no hosts below the header")
	}
	if len(s.problems) == 0 {
		s.readHeader(header)
	}
	var above *sheetHost
	for i := 0; i < len(rows) && s.header.Line > 0 && !s.hopeless(); i++ {
		above = s.readRow(rows[i], above, namespace)
		if excess := s.excess(above); excess != "" {
			s.problem(rows[i].Line, "", "%s", excess)
			s.hosts = nil
			break
		}
	}
	for _, h := range s.hosts {
		checkNICs(h.nics, func(i int, field, message string) {
			s.problem(h.nicLines[i], strings.Replace(field, "name", "nic", 1), "%s", message)
		})
	}
	return s
}

// excess says which limit the sheet, or the host of its latest row, has passed.
func (s *sheet) excess(h *sheetHost) string {
	switch {
	case s.documents > manifest.MostDocuments:
		return fmt.Sprintf("there are more than %d hosts and addresses; import them in parts", manifest.MostDocuments)
	case h != nil && max(len(h.nics), len(h.addresses), len(h.labels)) > mostPerHost:
		return fmt.Sprintf("%s has more than %d NICs, addresses or labels; check that each row names its own host", h.id, mostPerHost)
	}
	return ""
}

func (s *sheet) readHeader(header spreadsheet.Row) {
	warn := func(format, heading string) {
		s.warnings = append(s.warnings, fault.Problem{File: s.file, Line: header.Line, Message: fmt.Sprintf(format, heading)}.Brief())
	}
	for i, heading := range header.Cells {
		column := columnOf(heading)
		if column == "label" && strings.HasPrefix(heading, "L") && labelKey(heading) != strings.ToLower(labelKey(heading)) {
			warn("the label %q keeps the capitals of its heading, and selectors tell case apart; write it in lower case unless that is meant", labelKey(heading))
		}
		switch {
		case column == "" && heading != "":
			warn("the column %q is not read; name it label:%[1]s to make it a label", heading)
		case column != "" && column != "address" && column != "label" && len(s.columns[column]) > 0:
			s.problem(header.Line, "", "both %q and %q could be the column %s; rename or remove one", header.Cells[s.columns[column][0]], heading, column)
			return
		default:
			s.columns[column] = append(s.columns[column], i)
		}
	}
	s.header = header
}

var listSeparators = regexp.MustCompile(`[\s\p{Z},;]+`)

// readRow returns the row's host. An empty host cell means the one above, as merged cells are saved so.
func (s *sheet) readRow(row spreadsheet.Row, above *sheetHost, namespace string) *sheetHost {
	cell := func(column string) string { return valueOf(row.Cell(append(s.columns[column], -1)[0])) }
	if len(row.Cells) > s.header.Width {
		s.problem(row.Line, "", "the row has more cells than the header; put quotes around a cell that holds the separator")
		return above
	}
	h := above
	if name := strings.ToLower(cell("host")); name != "" {
		h = s.host(idOf(cmp.Or(cell("namespace"), namespace), name), row.Line)
	} else if h == nil {
		s.problem(row.Line, "host", "is empty, and no row above names one")
		return nil
	}
	s.agree(row.Line, "template", &h.template, cell("template"))
	s.readLabels(row, h, cell("labels"))
	known := len(h.addresses)
	for _, column := range s.columns["address"] {
		for _, text := range listSeparators.Split(valueOf(row.Cell(column)), -1) {
			s.readAddress(h, text, sheetAddress{line: row.Line, subnet: cell("subnet"), iface: cell("nic")})
		}
	}
	if mac := cell("mac"); mac != "" {
		s.readNIC(row.Line, h, NIC{Name: cell("nic"), MAC: mac}, cell("primary"))
	} else if cell("nic") != "" && len(h.addresses) == known {
		s.problem(row.Line, "mac", "is empty; give the MAC of %s, or the address that is on it", cell("nic"))
	}
	return h
}

// valueOf empties what people write for "none".
func valueOf(cell string) string {
	if slices.Contains([]string{"-", "–", "—", "n/a", "na", "#n/a", "null", "none"}, strings.ToLower(cell)) {
		return ""
	}
	return cell
}

func (s *sheet) host(id string, line int) *sheetHost {
	if s.byID[id] == nil {
		s.byID[id] = &sheetHost{id: id, line: line, labels: map[string]string{}}
		s.hosts, s.documents = append(s.hosts, s.byID[id]), s.documents+1
		if ref := refOf(kindHost, id); !isName(ref.Name) || !manifest.IsDNSLabel(ref.Namespace) {
			s.problem(line, "host", "%q must be %s, and its namespace a DNS label", id, nameRule)
		}
	}
	return s.byID[id]
}

// agree sets something that any of a host's rows may say, and that no two may say differently.
func (s *sheet) agree(line int, column string, known *string, value string) {
	if *known = cmp.Or(*known, value); value != "" && value != *known {
		s.problem(line, column, "is %q here, and %q in an earlier row of the host; make them the same", value, *known)
	}
}

func (s *sheet) readLabels(row spreadsheet.Row, h *sheetHost, list string) {
	set := func(key, value string) {
		known := h.labels[key]
		s.agree(row.Line, "label "+key, &known, value)
		h.labels[key] = known
	}
	for _, pair := range listSeparators.Split(list, -1) {
		if key, value, _ := strings.Cut(pair, "="); key != "" {
			set(key, value)
		}
	}
	for _, column := range s.columns["label"] {
		if value := valueOf(row.Cell(column)); value != "" {
			set(labelKey(s.header.Cells[column]), value)
		}
	}
}

var (
	yes = []string{"true", "yes", "y", "t", "x", "1", "1.0", "✓", "✔", "wahr", "vrai", "verdadero", "ja", "oui"}
	no  = []string{"", "false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "nein", "non"}
	// asNumber matches a MAC that a spreadsheet took for a number, and so lost digits of.
	asNumber = regexp.MustCompile(`(?i)^(\d[.,]?\d*e\+\d+|\d{1,11})$`)
)

func (s *sheet) readNIC(line int, h *sheetHost, nic NIC, primary string) {
	primary = strings.ToLower(primary)
	if nic.Primary = slices.Contains(yes, primary); !nic.Primary && !slices.Contains(no, primary) {
		s.problem(line, "primary", "%q is neither yes nor no", primary)
	}
	mac, _ := address.ParseMAC(nic.MAC)
	// A NIC with several addresses may have a row for each.
	switch i := slices.IndexFunc(h.nics, func(other NIC) bool { return other.Name == nic.Name && other.MAC == mac }); {
	case asNumber.MatchString(nic.MAC):
		s.problem(line, "mac", "the spreadsheet turned this MAC into the number %s; format the column as text, and enter it again", nic.MAC)
	case nic.Name == "":
		s.problem(line, "nic", "is empty; give the name of the NIC with the MAC %s, such as eno1", nic.MAC)
	case i >= 0:
		h.nics[i].Primary = h.nics[i].Primary || nic.Primary
	default:
		nic.MAC = cmp.Or(mac, nic.MAC)
		h.nics, h.nicLines = append(h.nics, nic), append(h.nicLines, line)
	}
}

func (s *sheet) readAddress(h *sheetHost, text string, a sheetAddress) {
	bare, _, hasLength := strings.Cut(text, "/")
	prefix, _ := netip.ParsePrefix(text)
	var err error
	switch a.addr, err = address.Parse(bare); {
	case text == "":
	case err != nil:
		s.problem(a.line, "address", "%v", err)
	case hasLength && !prefix.IsValid():
		s.problem(a.line, "address", "%q has no prefix length such as /24 after its slash", text)
	default:
		a.bits = prefix.Bits()
		if len(h.addresses) <= mostPerHost && !slices.ContainsFunc(h.addresses, func(other sheetAddress) bool { return other.addr == a.addr && other.iface == a.iface }) {
			h.addresses, s.documents = append(h.addresses, a), s.documents+1
		}
	}
}
