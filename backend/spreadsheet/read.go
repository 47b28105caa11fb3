package spreadsheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Row is one record, and the line of the file that it starts on. Its cells are trimmed.
type Row struct {
	Line  int
	Cells []string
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

// Read returns a table's header and the rows below it, whatever its encoding, line ends and separator.
// It leaves out titles above the header, empty rows, rows that start with #, and repeats of the header.
func Read(content []byte, isHeader func(cells []string) bool) (header Row, rows []Row, err error) {
	text, err := decode(content)
	if err != nil {
		return header, nil, err
	}
	for _, separator := range ",;\t|" {
		all, err := parse(text, separator)
		at := slices.IndexFunc(all, func(row Row) bool { return isHeader(row.Cells) })
		if at < 0 {
			continue
		}
		header = all[at]
		return header, slices.DeleteFunc(all[at+1:], func(row Row) bool {
			return strings.Join(row.Cells, "") == "" || strings.HasPrefix(row.Cells[0], "#") || slices.Equal(row.Cells, header.Cells)
		}), err
	}
	return header, nil, ErrNoHeader
}

func decode(content []byte) (string, error) {
	if bytes.HasPrefix(content, []byte("PK\x03\x04")) || bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")) {
		return "", &Error{Message: "this is a workbook; save its sheet as CSV"}
	}
	fallback := transform.Transformer(transform.Nop)
	switch {
	case len(content) > 1 && content[1] == 0:
		fallback = textunicode.UTF16(textunicode.LittleEndian, textunicode.IgnoreBOM).NewDecoder()
	case !utf8.Valid(content):
		fallback = charmap.Windows1252.NewDecoder()
	}
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(fallback), content)
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\x1a", "").Replace(string(decoded)), err
}

// parse returns the rows up to the first that it cannot read.
func parse(text string, separator rune) (rows []Row, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, &Error{Message: err.Error()}
		}
		line, _ := reader.FieldPos(0)
		for i, cell := range cells {
			// A cell that holds whole rows has swallowed them.
			if _, later, broken := strings.Cut(cell, "\n"); broken && len(rows) > 0 && strings.Count(later, string(separator)) >= max(len(rows[len(rows)-1].Cells)-1, 2) {
				return rows, &Error{line, fmt.Sprintf("a quote in column %d is never closed; close it, or remove it", i+1)}
			}
			cells[i] = plain(cell)
		}
		rows = append(rows, Row{line, cells})
	}
}

// keptAsText matches the ="…" with which people keep a spreadsheet from reading text as a number.
var keptAsText = regexp.MustCompile(`^="(.*)"$`)

// plain undoes that, and the apostrophe that does the same.
func plain(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	return strings.TrimPrefix(keptAsText.ReplaceAllString(cell, "$1"), "'")
}
