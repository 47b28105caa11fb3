package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"holdfast/backend/base/manifest"
)

// cli is what all commands share. Results go to stdout; progress, warnings and errors go to stderr.
type cli struct {
	stdin          *os.File
	lines          *bufio.Reader // of stdin
	stdout, stderr io.Writer
	output         string
	// errorLog, if set, takes the error that ends the command.
	errorLog *slog.Logger
}

func (c *cli) checkOutput(cmd *cobra.Command, _ []string) error {
	if c.output == "human" { // Edgelet's word
		c.output = "table"
	}
	if !slices.Contains([]string{"table", "json", "yaml"}, c.output) {
		return usage(cmd, "-o takes table, json or yaml")
	}
	return nil
}

func (c *cli) forPeople() bool { return c.output == "table" }

// print writes data in the format that -o names, or else calls forPeople.
func (c *cli) print(data any, forPeople func()) error {
	switch c.output {
	case "json":
		return writeJSON(c.stdout, data)
	case "yaml":
		text, err := manifest.YAML(data)
		fmt.Fprint(c.stdout, text)
		return err
	}
	forPeople()
	return nil
}

func writeJSON(w io.Writer, data any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(data)
}

// say writes a line of the result.
func (c *cli) say(format string, args ...any) { writeLine(c.stdout, format, args...) }

// remark writes a line that is not part of the result.
func (c *cli) remark(format string, args ...any) { writeLine(c.stderr, format, args...) }

func writeLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n")))
}

// printable keeps the control characters in users' text from reaching the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// table writes rows in aligned columns.
func (c *cli) table(rows ...[]string) {
	aligned := tabwriter.NewWriter(c.stdout, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Join(strings.Fields(cell), " ")
			if cells[i] == "" {
				cells[i] = "-"
			}
		}
		writeLine(aligned, "%s", strings.Join(cells, "\t"))
	}
	_ = aligned.Flush() // as with every line of a result, a closed pipe is no error
}
