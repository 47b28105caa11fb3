package spreadsheet

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// largestUnzipped bounds what an .xlsx file may unpack to.
const largestUnzipped = 128 << 20

var errDamaged = &Error{Message: "this workbook cannot be read; save it again as .xlsx without a password, or as CSV"}

// grid is one sheet of a workbook, without its empty rows.
type grid struct {
	name string
	rows []Row
}

// add takes the cells of a line.
func (g *grid) add(line int, cells []string) error {
	for i, cell := range cells {
		cells[i] = plain(cell)
	}
	row, err := trimmed(Row{line, cells, mostColumns})
	if err == nil && len(g.rows) > mostRows+mostTitles {
		err = tooManyRows(line)
	}
	if err == nil && len(row.Cells) > 0 {
		g.rows = append(g.rows, row)
	}
	return err
}

func (g *grid) next() (Row, error) {
	if len(g.rows) == 0 {
		return Row{}, io.EOF
	}
	row := g.rows[0]
	g.rows = g.rows[1:]
	return row, nil
}

// readXLSX returns the sheets that are not hidden.
func readXLSX(content []byte) (grids []grid, _ error) {
	limits := excelize.Options{UnzipSizeLimit: largestUnzipped, UnzipXMLSizeLimit: largestUnzipped}
	book, err := excelize.OpenReader(bytes.NewReader(content), limits)
	if err != nil && strings.Contains(err.Error(), "unzip size exceeds") {
		return nil, &Error{
			Message: fmt.Sprintf("the workbook unpacks to more than %d MiB; import it in parts", largestUnzipped>>20),
		}
	}
	if err != nil {
		return nil, errDamaged
	}
	defer book.Close()
	for _, name := range book.GetSheetList() {
		if visible, err := book.GetSheetVisible(name); err == nil && !visible {
			continue
		}
		g, err := readWorksheet(book, name)
		if err != nil {
			return nil, err
		}
		grids = append(grids, g)
	}
	return grids, nil
}

func readWorksheet(book *excelize.File, name string) (grid, error) {
	g := grid{name: name}
	rows, err := book.Rows(name)
	if err != nil {
		return g, errDamaged
	}
	defer rows.Close()
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns()
		if err != nil {
			return g, errDamaged
		}
		if err := g.add(line, cells); err != nil {
			return g, err
		}
	}
	merged, err := book.GetMergeCells(name, true)
	if err != nil {
		return g, errDamaged
	}
	for _, block := range merged {
		column, top, errTop := excelize.CellNameToCoordinates(block.GetStartAxis())
		_, bottom, errBottom := excelize.CellNameToCoordinates(block.GetEndAxis())
		if errTop == nil && errBottom == nil {
			g.fillDown(column-1, top, bottom)
		}
	}
	return g, nil
}

// fillDown gives the text of merged cells to each of the lines that they span.
func (g *grid) fillDown(column, top, bottom int) {
	first, found := slices.BinarySearchFunc(g.rows, top, func(row Row, line int) int { return row.Line - line })
	if !found || g.rows[first].Cell(column) == "" {
		return
	}
	for i := first + 1; i < len(g.rows) && g.rows[i].Line <= bottom; i++ {
		row := &g.rows[i]
		for len(row.Cells) <= column {
			row.Cells = append(row.Cells, "")
		}
		row.Cells[column] = g.rows[first].Cells[column]
	}
}
