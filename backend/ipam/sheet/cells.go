package sheet

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

var listSeparators = regexp.MustCompile(`[\s\p{Z},;]+`)

// readRow returns the row's host. An empty host cell means the one above, as merged cells are saved so.
func (s *Sheet) readRow(row spreadsheet.Row, above *sheetHost, namespace string) *sheetHost {
	cell := func(column string) string {
		if len(s.columns[column]) == 0 {
			return ""
		}
		return valueOf(row.Cell(s.columns[column][0]))
	}
	if len(row.Cells) > s.header.Width {
		s.problem(row.Line, "", "the row has more cells than the header; put quotes around a cell that holds the separator")
		return above
	}
	h := above
	if name := strings.ToLower(cell("host")); name != "" {
		h = s.host(spec.ID(cmp.Or(cell("namespace"), namespace), name), row.Line)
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
		s.readNIC(row.Line, h, wire.NIC{Name: cell("nic"), MAC: mac}, cell("primary"))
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

func (s *Sheet) host(id string, line int) *sheetHost {
	if s.byID[id] == nil {
		s.byID[id] = &sheetHost{id: id, line: line, labels: map[string]string{}}
		s.hosts = append(s.hosts, s.byID[id])
		s.documents = s.documents + 1
		ref := spec.Ref(spec.KindHost, id)
		if !spec.IsName(ref.Name) || !manifest.IsDNSLabel(ref.Namespace) {
			s.problem(line, "host", "%q must be %s, and its namespace a DNS label", id, spec.NameRule)
		}
	}
	return s.byID[id]
}

// agree sets something that any of a host's rows may say, and that no two may say differently.
func (s *Sheet) agree(line int, column string, known *string, value string) {
	*known = cmp.Or(*known, value)
	if value != "" && value != *known {
		s.problem(line, column, "is %q here, and %q in an earlier row of the host; make them the same", value, *known)
	}
}

func (s *Sheet) readLabels(row spreadsheet.Row, h *sheetHost, list string) {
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

func (s *Sheet) readNIC(line int, h *sheetHost, nic wire.NIC, primary string) {
	primary = strings.ToLower(primary)
	nic.Primary = slices.Contains(yes, primary)
	if !nic.Primary && !slices.Contains(no, primary) {
		s.problem(line, "primary", "%q is neither yes nor no", primary)
	}
	mac, err := address.ParseMAC(nic.MAC)
	if err != nil {
		mac = nic.MAC // spec.CheckNICs reports it, once the host has all its NICs
	}
	// A NIC with several addresses may have a row for each.
	i := slices.IndexFunc(h.nics, func(other wire.NIC) bool { return other.Name == nic.Name && other.MAC == mac })
	switch {
	case asNumber.MatchString(nic.MAC):
		s.problem(line, "mac",
			"the spreadsheet turned this MAC into the number %s; format the column as text, and enter it again", nic.MAC)
	case nic.Name == "":
		s.problem(line, "nic", "is empty; give the name of the NIC with the MAC %s, such as eno1", nic.MAC)
	case i >= 0:
		h.nics[i].Primary = h.nics[i].Primary || nic.Primary
	default:
		nic.MAC = mac
		h.nics = append(h.nics, nic)
		h.nicLines = append(h.nicLines, line)
	}
}

func (s *Sheet) readAddress(h *sheetHost, text string, a sheetAddress) {
	if text == "" {
		return
	}
	bare, _, hasLength := strings.Cut(text, "/")
	addr, err := address.Parse(bare)
	if err != nil {
		s.problem(a.line, "address", "%v", err)
		return
	}
	a.addr = addr
	a.bits = -1
	if hasLength {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			s.problem(a.line, "address", "%q has no prefix length such as /24 after its slash", text)
			return
		}
		a.bits = prefix.Bits()
	}
	same := func(other sheetAddress) bool { return other.addr == a.addr && other.iface == a.iface }
	if len(h.addresses) <= spec.MostPerHost && !slices.ContainsFunc(h.addresses, same) {
		h.addresses = append(h.addresses, a)
		s.documents++
	}
}
