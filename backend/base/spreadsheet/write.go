// Package spreadsheet reads workbooks, and reads and writes CSV as spreadsheet programs treat it.
package spreadsheet

import (
	"encoding/csv"
	"io"
	"strings"
)

// Writer writes CSV in which no cell can run as a formula.
type Writer struct{ csv *csv.Writer }

// NewWriter returns a writer. The caller must Flush it.
func NewWriter(w io.Writer) Writer { return Writer{csv.NewWriter(w)} }

// Row writes one row. A cell that a spreadsheet would evaluate gets an apostrophe before it,
// and so does one that starts with an apostrophe, since Read takes one off.
func (w Writer) Row(cells ...string) error {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell
		if looksLikeFormula(cell) || strings.HasPrefix(cell, "'") {
			texts[i] = "'" + cell
		}
	}
	return w.csv.Write(texts)
}

// Flush writes what is buffered, and returns the first error of any write.
func (w Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

func looksLikeFormula(cell string) bool {
	return strings.IndexAny(cell, "\t\r\n") == 0 || strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0
}
