// Package sheet reads tables of hosts, addresses and Subnets into documents, and writes hosts out as one.
// It reads Holdfast's own columns, and the exports of NetBox, MAAS and phpIPAM.
package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// Sheet is all that one file says.
type Sheet struct {
	hosts []*sheetHost
	byID  map[string]*sheetHost
	// firstLabels counts the hosts by their ids up to the first dot.
	firstLabels  map[string]int
	reservations []sheetAddress
	subnets      []sheetSubnet
	// documents counts the hosts, addresses and Subnets, each of which becomes one.
	documents int

	// Columns says how each heading was read.
	Columns            []wire.ImportColumn
	problems, warnings []fault.Problem
}

// place is a line of a file, or of one sheet in it.
type place struct {
	file string
	line int
}

type sheetHost struct {
	place
	id, template   string
	labels, values map[string]string
	nics           []wire.NIC
	nicPlaces      []place
	addresses      []sheetAddress
	// needsNICs is set if its table is meant to give them, and saysPrimary if that has a column for the primary one.
	needsNICs, saysPrimary bool
}

type sheetAddress struct {
	place
	addr netip.Addr
	bits int // -1 unless the cell gave a prefix length
	// space is nil unless the table has a column for it.
	space               *string
	namespace, subnet   string
	iface, mac          string
	description         string
	outOfBand, isShared bool
}

func (s *Sheet) problem(at place, column, format string, args ...any) {
	switch {
	case len(s.problems) < fault.MostProblems:
		s.problems = append(s.problems,
			fault.Problem{File: at.file, Line: at.line, Path: column, Message: fmt.Sprintf(format, args...)}.Brief())
	case !s.tooManyProblems():
		s.problems = append(s.problems, fault.Problem{}) // which says that there are more
	}
}

func (s *Sheet) warn(at place, format string, args ...any) {
	if len(s.warnings) < fault.MostProblems {
		s.warnings = append(s.warnings,
			fault.Problem{File: at.file, Line: at.line, Message: fmt.Sprintf(format, args...)}.Brief())
	}
}

// tooManyProblems reports whether the sheet has more problems than an answer shows, so that reading on would be in
// vain.
func (s *Sheet) tooManyProblems() bool { return len(s.problems) > fault.MostProblems }

// Read reads a file. What names no namespace is in the one given. Each item of mapping is HEADING=COLUMN.
func Read(file manifest.File, namespace string, mapping []string) *Sheet {
	s := &Sheet{byID: map[string]*sheetHost{}, firstLabels: map[string]int{}, Columns: []wire.ImportColumn{}}
	var choices []choice
	for _, text := range mapping {
		c, err := parseChoice(text)
		if err != nil {
			s.problem(place{file: file.Name}, "", "%v", err)
			return s
		}
		choices = append(choices, c)
	}
	tables := s.readTables(file, choices)
	for _, t := range tables {
		t.namespace = cmp.Or(namespace, manifest.DefaultNamespace)
		t.describe()
	}
	s.checkChoices(file.Name, choices)
	someUsable := slices.ContainsFunc(tables, func(t *table) bool { return t.missing() == "" && len(t.rows) > 0 })
	for _, t := range tables {
		if len(s.problems) == 0 && t.checkHeader(someUsable) {
			t.readRows()
		}
	}
	for _, h := range s.hosts {
		spec.CheckNICs(h.nics, func(i int, field, message string) {
			s.problem(h.nicPlaces[i], strings.Replace(field, "name", columnNIC, 1), "%s", message)
		})
	}
	if len(s.problems)+s.documents == 0 {
		s.problem(place{file: file.Name}, "", "no row has a MAC, an address or a Subnet, so there is nothing to import")
	}
	return s
}

func (s *Sheet) readTables(file manifest.File, choices []choice) (tables []*table) {
	read, isMAAS, err := readMAAS(file.Content)
	if !isMAAS {
		read, err = spreadsheet.Read(file.Content, headerTests(choices)...)
	}
	if unreadable, ok := errors.AsType[*spreadsheet.Error](err); ok {
		s.problem(place{file.Name, unreadable.Line}, "", "%s", unreadable.Message)
	} else if err != nil {
		s.problem(place{file: file.Name}, "", "no row names the columns; start with one such as host,nic,mac,primary,address")
	}
	for _, one := range read {
		t := &table{Sheet: s, header: readHeader(one.Header.Cells, choices), rows: one.Rows, width: one.Header.Width}
		t.top, t.fromMAAS = place{file.Name, one.Header.Line}, isMAAS
		if len(read) > 1 && !isMAAS {
			t.top.file += "[" + one.Name + "]"
		}
		tables = append(tables, t)
	}
	return tables
}

func (s *Sheet) checkChoices(file string, choices []choice) {
	headings := lists.Map(s.Columns, func(c wire.ImportColumn) string { return c.Heading })
	for _, c := range choices {
		exists := slices.ContainsFunc(headings, func(heading string) bool { return strings.EqualFold(heading, c.heading) })
		if !exists && len(headings) > 0 {
			s.problem(place{file: file}, "", "there is no heading %q to map; the headings are %s", c.heading,
				strings.Join(headings, ", "))
		}
	}
}

// Problems returns what is wrong with the file by itself, or nil.
func (s *Sheet) Problems() error { return fault.Invalid(s.problems) }
