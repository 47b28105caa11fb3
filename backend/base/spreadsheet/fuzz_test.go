package spreadsheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func startsWithHost(cells []string) bool { return cells[0] == "host" && len(cells) > 1 }

// FuzzRead checks that rows come in order, each with its line and some text,
// and that Windows's line ends change nothing.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"host,mac\na,b\n", "Rack 7\n\nhost;mac;\n# note\n\"a;\n\";=\"01\"\n;;\nhost;mac\n", "host|mac\r'a|\xe9\x1a",
		"\xff\xfeh\x00o\x00s\x00t\x00\t\x00a\x00\n\x00b\x00", "host,a\n\"b\nc,d,e\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		tables, err := Read(content, startsWithHost)
		if _, explained := errors.AsType[*Error](err); err != nil {
			require.True(t, explained || errors.Is(err, ErrNoHeader), "%v", err)
			return
		}
		line, rows := tables[0].Header.Line, tables[0].Rows
		for _, row := range rows {
			require.Greater(t, row.Line, line)
			require.NotEmpty(t, row.Cells[len(row.Cells)-1])
			require.True(t, utf8.ValidString(strings.Join(row.Cells, ",")))
			line = row.Line
		}
		if utf8.Valid(content) && !bytes.ContainsAny(content, "\r\x00") {
			again, err := Read(bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n")), startsWithHost)
			require.NoError(t, err)
			require.Equal(t, rows, again[0].Rows)
		}
	})
}

// FuzzWrite checks that no cell is written as a formula, and that one line of text reads back as itself.
// Read refuses a zero byte, as the sign of UTF-16.
func FuzzWrite(f *testing.F) {
	for _, seed := range []string{
		"plain", "=1+1", " @cmd", "\t-1", "＝1", `="01"`, `a,"b";c`, "'tis", "\u200b=1", "two\nlines",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var file bytes.Buffer
		out := NewWriter(&file)
		require.NoError(t, errors.Join(out.Row("host", "note", "end"), out.Row("a", text, "z"), out.Flush()))
		records, err := csv.NewReader(bytes.NewReader(file.Bytes())).ReadAll()
		require.NoError(t, err)
		require.NotRegexp(t, `^\s*[=+@-]`, records[1][1])

		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\n\x00\x1a") &&
			text == strings.TrimFunc(text, isBlank) && len(text) < longestRow/4 {
			tables, err := Read(file.Bytes(), startsWithHost)
			require.NoError(t, err)
			require.Equal(t, []string{"a", text, "z"}, tables[0].Rows[0].Cells)
		}
	})
}
