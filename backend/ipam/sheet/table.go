package sheet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// table is one sheet of a file while it is read.
type table struct {
	*Sheet
	header
	top       place // of the header
	width     int
	rows      []spreadsheet.Row
	namespace string
	fromMAAS  bool
	described []wire.ImportColumn
}

// row is one of a table's rows.
type row struct {
	spreadsheet.Row
	table *table
	place place
}

// cell returns the row's text in a column, or "".
func (r row) cell(column string) string {
	return valueOf(r.Cell(slices.Index(r.table.columns, column)))
}

// keyed returns by key the row's texts in the columns of labels, or of values.
func (r row) keyed(kind string) map[string]string {
	texts := map[string]string{}
	for i, column := range r.table.columns {
		if key, is := strings.CutPrefix(column, kind+":"); is && valueOf(r.Cell(i)) != "" {
			texts[key] = r.Cell(i)
		}
	}
	if kind == columnLabel {
		for _, pair := range listSeparators.Split(r.cell(columnLabels), -1) {
			if key, value, _ := strings.Cut(pair, "="); key != "" {
				known := texts[key]
				r.agree("label "+key, &known, value)
				texts[key] = known
			}
		}
	}
	return texts
}

func (r row) problem(column, format string, args ...any) {
	r.table.problem(r.place, column, format, args...)
}

// agree sets something that any of a host's rows may say, and that no two may say differently.
func (r row) agree(column string, known *string, value string) {
	*known = cmp.Or(*known, value)
	if value != "" && value != *known {
		r.problem(column, "is %q here, and %q in an earlier row of the host; make them the same", value, *known)
	}
}

func (r row) namespace() string { return cmp.Or(r.cell(columnNamespace), r.table.namespace) }

var listSeparators = regexp.MustCompile(`[\s\p{Z},;]+`)

// valueOf empties what people write for "none".
func valueOf(cell string) string {
	if slices.Contains([]string{"-", "–", "—", "n/a", "na", "#n/a", "null", "none"}, strings.ToLower(cell)) {
		return ""
	}
	return cell
}

// describe adds the table's headings to the sheet's Columns.
func (t *table) describe() {
	for i, heading := range t.headings {
		column := wire.ImportColumn{Heading: heading, Column: t.columns[i]}
		for _, r := range t.rows {
			column.Example = cmp.Or(column.Example, fault.Shorten(valueOf(r.Cell(i))))
			if t.columns[i] == "" && holdsAddresses(r.Cell(i)) {
				column.Example, column.HoldsAddresses = fault.Shorten(r.Cell(i)), true
			}
			if column.HoldsAddresses || t.columns[i] != "" && column.Example != "" {
				break
			}
		}
		t.Columns = append(t.Columns, column)
		t.described = append(t.described, column)
	}
}

// checkHeader reports what is wrong with the headings, and whether the rows can be read. Beside a sheet that can, one
// of notes is passed over.
func (t *table) checkHeader(someUsable bool) bool {
	var unread []string
	for i, column := range t.described {
		first := slices.Index(t.columns, column.Column)
		switch {
		case column.HoldsAddresses && column.Heading == "":
			t.problem(t.top, "", "column %d has no heading, and holds addresses such as %s; give it one", i+1, column.Example)
		case column.HoldsAddresses:
			t.problem(t.top, "", "the column %q holds addresses such as %s, and is not read; say what it is with "+
				"--map '%[1]s=address', or with bmc, reserve or ignore in the place of address", column.Heading, column.Example)
		case column.Column == "" && column.Heading != "":
			unread = append(unread, strconv.Quote(column.Heading))
		case column.Column != "" && first < i && !slices.Contains(repeatable, column.Column):
			t.problem(t.top, "", "both %q and %q could be the column %s; remove one, or choose with --map '%[2]s=%[3]s'",
				t.headings[first], column.Heading, column.Column)
		default:
			t.checkColumn(column)
		}
	}
	lacks := t.missing()
	if lacks == "" && len(t.rows) == 0 {
		lacks = "there are no rows below the header"
	}
	holdsAny := slices.ContainsFunc(t.described, func(c wire.ImportColumn) bool {
		return c.Example != "" && (c.Column == columnAddress || c.Column == columnMAC)
	})
	switch {
	case lacks != "" && someUsable && !holdsAny:
		t.warn(t.top, "this sheet is not read, as %s", lacks)
	case lacks != "":
		t.problem(t.top, "", "%s", lacks)
	case len(unread) > 0:
		t.warn(t.top, "not read: %s; to keep a column as a label, use --map 'HEADING=label:KEY'", strings.Join(unread, ", "))
	}
	return lacks == "" && len(t.problems) == 0
}

func (t *table) checkColumn(column wire.ImportColumn) {
	kind, key := splitKey(column.Column)
	if kind == columnLabel && strings.HasPrefix(column.Heading, "L") && key != strings.ToLower(key) {
		t.warn(t.top, "the label %q keeps the capitals of its heading, and selectors tell case apart; "+
			"write it in lower case unless that is meant", key)
	}
	known, what := hostColumns, "hosts and addresses"
	if t.ofSubnets {
		known, what = subnetColumns, "Subnets"
	}
	chosenInVain := slices.Contains(Choices(), column.Column) && column.Column != columnIgnore &&
		known[column.Column] == ""
	if chosenInVain || t.ofSubnets && kind == columnValue {
		t.problem(t.top, "", "%q cannot be the column %s in a table of %s; map it to another, or to ignore", column.Heading,
			column.Column, what)
	}
}

func (t *table) readRows() {
	for i := 0; i < len(t.rows) && !t.tooManyProblems(); i++ {
		r := row{t.rows[i], t, place{t.top.file, t.rows[i].Line}}
		var h *sheetHost
		switch {
		case len(r.Cells) > t.width:
			r.problem("", "the row has more cells than the header; put quotes around a cell that holds the separator")
		case slices.ContainsFunc(r.Cells[min(len(r.Cells), len(t.headings)):], holdsAddresses):
			r.problem("", "the row has an address in a column with no heading; give that one")
		case t.ofSubnets:
			r.readSubnet()
		default:
			h = r.readHost()
		}
		if excess := t.excess(h); excess != "" {
			r.problem("", "%s", excess)
			t.hosts = nil
			return
		}
	}
}

// excess says which limit the sheet, or the host of its latest row, has passed.
func (s *Sheet) excess(h *sheetHost) string {
	switch {
	case s.documents > manifest.MostDocuments:
		return fmt.Sprintf("there are more than %d hosts and addresses; import them in parts", manifest.MostDocuments)
	case len(s.subnets) > spec.MostOfLayout:
		return fmt.Sprintf("there are more than %d Subnets; import them in parts", spec.MostOfLayout)
	case h != nil && max(len(h.nics), len(h.addresses), len(h.labels), len(h.values)) > spec.MostPerHost:
		return fmt.Sprintf("%s has more than %d NICs, addresses or labels; check that each row names its own host", h.id,
			spec.MostPerHost)
	}
	return ""
}
