package spreadsheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/base/text"
)

// Row is one record, and the line of the file that it starts on. Its cells are trimmed, and the last is not empty.
type Row struct {
	Line  int
	Cells []string
	// Width also counts the empty cells at its end.
	Width int
}

// Cell returns "" for a column that the row is too short to have.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Error is a reason why a file is no table.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrNoHeader means that no row is the header, with any separator.
var ErrNoHeader = errors.New("no row is the header")

// The limits on a table. docs/limits.md states them.
const (
	largestFile = 16 << 20
	longestRow  = 256 << 10
	mostRows    = 250_000
	mostColumns = 256
	// mostTitles is how many rows may stand above the header.
	mostTitles = 100
)

// Table is a file of text, or one sheet of a workbook.
type Table struct {
	// Name is that of the sheet.
	Name   string
	Header Row
	Rows   []Row
}

// Read returns the tables of a workbook, or the one of a text, whatever its encoding, line ends and separator.
// A header is the first row that passes a test, and the tests are tried in order. Read leaves out sheets with no
// header, titles above the header, empty rows, rows that start with #, Markdown's code fences, and repeats of the
// header.
func Read(content []byte, headerTests ...func(cells []string) bool) ([]Table, error) {
	switch {
	case len(content) > largestFile:
		return nil, &Error{Message: fmt.Sprintf("the file is larger than %d MiB; import it in parts", largestFile>>20)}
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		return readWorkbook(readXLSX, content, headerTests)
	case bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")):
		return readWorkbook(readXLS, content, headerTests)
	}
	text, err := decode(content)
	if err != nil {
		return nil, err
	}
	for _, isHeader := range headerTests {
		for _, separator := range ",;\t|" {
			table, err := readTable(newParser(text, separator).next, isHeader)
			if !errors.Is(err, ErrNoHeader) {
				return onlyTable(table, err)
			}
		}
	}
	return nil, ErrNoHeader
}

func onlyTable(table Table, err error) ([]Table, error) {
	if err != nil {
		return nil, err
	}
	return []Table{table}, nil
}

func readWorkbook(
	read func([]byte) ([]grid, error), content []byte, headerTests []func([]string) bool,
) (tables []Table, err error) {
	grids, err := read(content)
	if err != nil {
		return nil, err
	}
	for _, g := range grids {
		for _, isHeader := range headerTests {
			table, err := readTable(new(g).next, isHeader)
			if errors.Is(err, ErrNoHeader) {
				continue
			}
			if err != nil {
				return nil, err
			}
			table.Name = g.name
			tables = append(tables, table)
			break
		}
	}
	if len(tables) == 0 {
		return nil, ErrNoHeader
	}
	return tables, nil
}

func readTable(next func() (Row, error), isHeader func([]string) bool) (Table, error) {
	for range mostTitles + 1 {
		header, err := next()
		if err != nil {
			break
		}
		if isHeader(header.Cells) {
			rows, err := rowsBelow(header, next)
			return Table{Header: header, Rows: rows}, err
		}
	}
	return Table{}, ErrNoHeader
}

func rowsBelow(header Row, next func() (Row, error)) (rows []Row, _ error) {
	for {
		row, err := next()
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, err
		case isRemark(row), slices.Equal(row.Cells, header.Cells):
		case len(rows) == mostRows:
			return nil, tooManyRows(row.Line)
		default:
			rows = append(rows, row)
		}
	}
}

func tooManyRows(line int) error {
	return &Error{line, fmt.Sprintf("there are more than %d rows; import them in parts", mostRows)}
}

// trimmed returns a copy of a row without the empty cells at its end.
func trimmed(row Row) (Row, error) {
	for len(row.Cells) > 0 && row.Cells[len(row.Cells)-1] == "" {
		row.Cells = row.Cells[:len(row.Cells)-1]
	}
	if len(row.Cells) > mostColumns {
		return Row{}, &Error{
			row.Line, fmt.Sprintf("the row has more than %d columns; remove those that are not needed", mostColumns),
		}
	}
	row.Cells = slices.Clone(row.Cells)
	return row, nil
}

// lineEnds makes every line end alike, and drops the end-of-file mark that DOS programs write.
var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\x1a", "")

func decode(content []byte) (string, error) {
	if err := text.Check(content); err != nil {
		return "", &Error{Message: "the file " + err.Error()}
	}
	decoded, err := text.DecodeSheet(content)
	if err != nil {
		return "", &Error{Message: "the file mixes UTF-8 with another encoding; save it again as CSV UTF-8"}
	}
	return lineEnds.Replace(string(decoded)), nil
}

// parser reads a text's rows with one separator.
type parser struct {
	text string
	csv  *csv.Reader
	// source ends a row that goes on and on, since the reader keeps 40 bytes for each of its cells.
	source *io.LimitedReader
	// width is that of the last row, with its empty cells.
	width int
}

func newParser(text string, separator rune) *parser {
	source := &io.LimitedReader{R: strings.NewReader(text)}
	reader := csv.NewReader(source)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'
	reader.ReuseRecord = true
	return &parser{text: text, csv: reader, source: source}
}

// next returns the next row that holds anything, without the empty cells at its end.
func (p *parser) next() (Row, error) {
	for {
		row, err := p.record()
		if err != nil {
			return Row{}, err
		}
		row, err = trimmed(row)
		if err != nil || len(row.Cells) > 0 {
			return row, err
		}
	}
}

// record returns cells that the next call overwrites.
func (p *parser) record() (Row, error) {
	// The reader passes over empty lines itself, and they are no part of the row.
	ahead := p.text[p.csv.InputOffset():]
	p.source.N = int64(longestRow + len(ahead) - len(strings.TrimLeft(ahead, "\n")))
	cells, err := p.csv.Read()
	if err != nil {
		return Row{}, err // with lazy quotes, only io.EOF
	}
	line, _ := p.csv.FieldPos(0)
	for i, cell := range cells {
		// A cell that holds whole rows has swallowed them.
		_, later, broken := strings.Cut(cell, "\n")
		if broken && p.width > 0 && strings.Count(later, string(p.csv.Comma)) >= max(p.width-1, 2) {
			return Row{}, &Error{line, fmt.Sprintf("a quote in column %d is never closed; close it, or remove it", i+1)}
		}
		cells[i] = plain(cell)
	}
	p.width = len(cells)
	if p.source.N == 0 {
		return Row{}, &Error{
			line, fmt.Sprintf("the row is longer than %d KiB; close its quotes, or break it into lines", longestRow>>10),
		}
	}
	return Row{line, cells, len(cells)}, nil
}

// plain undoes the ="…" and the apostrophe with which people keep a spreadsheet from reading text as a number.
func plain(cell string) string {
	cell = strings.TrimFunc(cell, isBlank)
	inner, ok := strings.CutPrefix(cell, `="`)
	if ok && strings.HasSuffix(inner, `"`) {
		return strings.TrimSuffix(inner, `"`)
	}
	return strings.TrimPrefix(cell, "'")
}

func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}

// isRemark reports whether a row is a comment, or one of Markdown's code fences.
func isRemark(row Row) bool {
	return strings.HasPrefix(row.Cells[0], "#") || strings.HasPrefix(row.Cells[0], "```")
}
