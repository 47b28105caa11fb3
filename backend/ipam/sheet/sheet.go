// Package sheet reads a spreadsheet of hosts into documents, and writes hosts out as one.
package sheet

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// columnNames lists what people call each column, in lower case and without spaces or punctuation. An export uses
// the keys.
var columnNames = map[string][]string{
	"host":      {"host", "hostname", "server", "servername", "node", "machine", "device", "name"},
	"namespace": {"namespace", "project"},
	"nic":       {"nic", "nicname", "interface", "interfacename", "ifname", "iface", "port"},
	"mac":       {"mac", "macaddress", "macaddr", "hwaddr", "hardwareaddress"},
	"primary":   {"primary", "pxe", "boot"},
	"address": {
		"address", "addresses", "ip", "ips", "ipaddress", "ipaddresses", "ipaddr", "ipv4", "ipv6", "ipv4address",
		"ipv6address",
	},
	"subnet":   {"subnet"},
	"template": {"template", "l2template"},
	"labels":   {"labels"},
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

func hasCapitals(text string) bool { return text != strings.ToLower(text) }

func labelKey(heading string) string { return strings.TrimSpace(heading[len("label:"):]) }

// Sheet is a spreadsheet of hosts. A row is a NIC, or the addresses on some other interface.
type Sheet struct {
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
	nics      []wire.NIC
	nicLines  []int
	addresses []sheetAddress
}

type sheetAddress struct {
	line          int
	addr          netip.Addr
	bits          int // -1 unless the cell gave a prefix length
	subnet, iface string
}

func (s *Sheet) problem(line int, column, format string, args ...any) {
	switch {
	case len(s.problems) < fault.MostProblems:
		s.problems = append(s.problems,
			fault.Problem{File: s.file, Line: line, Path: column, Message: fmt.Sprintf(format, args...)}.Brief())
	case !s.tooManyProblems():
		s.problems = append(s.problems, fault.Problem{}) // which says that there are more
	}
}

// tooManyProblems reports whether the sheet has more problems than an answer shows, so that reading on would be in
// vain.
func (s *Sheet) tooManyProblems() bool { return len(s.problems) > fault.MostProblems }

// Read reads a file. A host whose row names no namespace is in the one given.
func Read(file manifest.File, namespace string) *Sheet {
	s := &Sheet{file: file.Name, columns: map[string][]int{}, byID: map[string]*sheetHost{}}
	header, rows, err := spreadsheet.Read(file.Content, func(cells []string) bool {
		columns := lists.Map(cells, columnOf)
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
	for i := 0; i < len(rows) && s.header.Line > 0 && !s.tooManyProblems(); i++ {
		above = s.readRow(rows[i], above, namespace)
		if excess := s.excess(above); excess != "" {
			s.problem(rows[i].Line, "", "%s", excess)
			s.hosts = nil
			break
		}
	}
	for _, h := range s.hosts {
		spec.CheckNICs(h.nics, func(i int, field, message string) {
			s.problem(h.nicLines[i], strings.Replace(field, "name", "nic", 1), "%s", message)
		})
	}
	return s
}

// excess says which limit the sheet, or the host of its latest row, has passed.
func (s *Sheet) excess(h *sheetHost) string {
	switch {
	case s.documents > manifest.MostDocuments:
		return fmt.Sprintf("there are more than %d hosts and addresses; import them in parts", manifest.MostDocuments)
	case h != nil && max(len(h.nics), len(h.addresses), len(h.labels)) > spec.MostPerHost:
		return fmt.Sprintf("%s has more than %d NICs, addresses or labels; check that each row names its own host", h.id,
			spec.MostPerHost)
	}
	return ""
}

func (s *Sheet) readHeader(header spreadsheet.Row) {
	warn := func(format, heading string) {
		s.warnings = append(s.warnings,
			fault.Problem{File: s.file, Line: header.Line, Message: fmt.Sprintf(format, heading)}.Brief())
	}
	for i, heading := range header.Cells {
		column := columnOf(heading)
		if column == "label" && strings.HasPrefix(heading, "L") && hasCapitals(labelKey(heading)) {
			warn(
				"the label %q keeps the capitals of its heading, and selectors tell case apart; "+
					"write it in lower case unless that is meant",
				labelKey(heading))
		}
		switch {
		case column == "" && heading != "":
			warn("the column %q is not read; name it label:%[1]s to make it a label", heading)
		case column != "" && column != "address" && column != "label" && len(s.columns[column]) > 0:
			s.problem(header.Line, "", "both %q and %q could be the column %s; rename or remove one",
				header.Cells[s.columns[column][0]], heading, column)
			return
		default:
			s.columns[column] = append(s.columns[column], i)
		}
	}
	s.header = header
}
