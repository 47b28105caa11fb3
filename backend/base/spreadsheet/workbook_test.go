package spreadsheet

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

// The file was written by Python's xlwt. Its strings fill several records, and are of both widths.
func TestAnOldWorkbookIsReadWhole(t *testing.T) {
	content, err := os.ReadFile("testdata/long.xls")
	require.NoError(t, err)
	tables, err := Read(content, startsWithHost)
	require.NoError(t, err)
	require.Len(t, tables, 1, "the hidden sheet is left out")
	require.Len(t, tables[0].Rows, 300)
	for i, row := range tables[0].Rows {
		name := []string{"höst", "хост"}[i%2]
		want := fmt.Sprintf("%s-%d-%s|%[2]d|9000|%[2]d.123", name, i+1, strings.Repeat("x", 30))
		require.Equal(t, want, strings.Join(row.Cells, "|"))
		require.Equal(t, i+2, row.Line)
	}
	for end := 8; end < len(content); end += 997 {
		damaged := slices.Concat(content[:end], bytes.Repeat([]byte{0xff}, 64), content[min(end+64, len(content)):])
		require.NotPanics(t, func() { _, _ = Read(damaged, startsWithHost) })
		require.NotPanics(t, func() { _, _ = Read(content[:end], startsWithHost) })
	}
}

func TestMergedCellsGiveTheirTextToEachRow(t *testing.T) {
	book := excelize.NewFile()
	for cell, row := range map[string][]any{
		"A1": {"Rack 7"}, "A3": {"host", "nic"}, "A4": {"web-1", "eno1"}, "B5": {"eno2"}, "B6": {"eno3"},
	} {
		require.NoError(t, book.SetSheetRow("Sheet1", cell, &row))
	}
	require.NoError(t, book.MergeCell("Sheet1", "A4", "A5"))
	content, err := book.WriteToBuffer()
	require.NoError(t, err)

	tables, err := Read(content.Bytes(), startsWithHost)
	require.NoError(t, err)
	var rows []string
	for _, row := range tables[0].Rows {
		rows = append(rows, fmt.Sprint(row.Line, row.Cells))
	}
	assert.Equal(t, []string{"4 [web-1 eno1]", "5 [web-1 eno2]", "6 [ eno3]"}, rows)

	_, err = Read(content.Bytes()[:500], startsWithHost)
	assert.ErrorContains(t, err, "this workbook cannot be read")
}

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	_, err := Read([]byte("h\x00o\x00s\x00t\x00\n\x00"), startsWithHost)
	assert.ErrorContains(t, err, "UTF-16 without a byte order mark")
}
