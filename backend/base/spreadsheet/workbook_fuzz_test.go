package spreadsheet

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

func requireReadOrExplained(t *testing.T, content []byte) {
	_, err := Read(content, startsWithHost)
	_, explained := errors.AsType[*Error](err)
	require.True(t, err == nil || explained || errors.Is(err, ErrNoHeader), "%v", err)
}

// FuzzOldWorkbook overwrites a part of a file, since the whole is too large to mutate well.
func FuzzOldWorkbook(f *testing.F) {
	whole, err := os.ReadFile("testdata/long.xls")
	require.NoError(f, err)
	f.Add(uint16(0), []byte{})
	f.Add(uint16(44), []byte{0xff, 0xff, 0xff, 0x0f})
	f.Add(uint16(1600), binary.LittleEndian.AppendUint16(nil, recordSharedStrings))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		content := bytes.Clone(whole)
		copy(content[int(at)%len(content):], patch)
		requireReadOrExplained(t, content)
	})
}

// FuzzWorksheet changes the XML within a workbook, which the archive's checksums would otherwise shield.
func FuzzWorksheet(f *testing.F) {
	empty, err := excelize.NewFile().WriteToBuffer()
	require.NoError(f, err)
	parts, err := zip.NewReader(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	require.NoError(f, err)
	f.Add(`<worksheet><sheetData><row r="1"><c r="A1" t="str"><v>host</v></c><c r="B1" t="s"><v>0</v></c></row>` +
		`<row r="2"><c r="A2" s="0"><v>7</v></c></row><row><c r="B3" t="b"><v>1</v></c></row></sheetData>` +
		`<mergeCells><mergeCell ref="A2:A3"/></mergeCells></worksheet>`)
	f.Fuzz(func(t *testing.T, sheet string) {
		var content bytes.Buffer
		book := zip.NewWriter(&content)
		for _, part := range parts.File {
			if part.Name != "xl/worksheets/sheet1.xml" {
				require.NoError(t, book.Copy(part))
				continue
			}
			w, err := book.CreateHeader(&zip.FileHeader{Name: part.Name})
			require.NoError(t, err)
			_, err = io.WriteString(w, sheet)
			require.NoError(t, err)
		}
		require.NoError(t, book.Close())
		requireReadOrExplained(t, content.Bytes())
	})
}
