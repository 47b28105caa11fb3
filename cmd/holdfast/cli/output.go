package cli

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
	"holdfast/backend/base/text"
)

// CLI is what all commands share. Results go to Stdout; progress, warnings and errors go to Stderr.
type CLI struct {
	Stdin *os.File
	// Lines reads Stdin as text.
	Lines          *bufio.Reader
	Stdout, Stderr io.Writer
	// Output is the format that -o names.
	Output string
	// Compares is set by a command whose exit code 1 means that something differs.
	Compares bool
	globals
	// errorLog, if set, takes the error that ends the command.
	errorLog *slog.Logger
}

// New returns the CLI of this process.
func New() *CLI {
	lines := bufio.NewReader(text.NewReader(os.Stdin))
	return &CLI{Stdin: os.Stdin, Lines: lines, Stdout: os.Stdout, Stderr: os.Stderr}
}

// CheckOutput refuses a value of -o that no command knows.
func (c *CLI) CheckOutput(cmd *cobra.Command, _ []string) error {
	if c.Output == "human" { // Edgelet's word
		c.Output = "table"
	}
	if !slices.Contains([]string{"table", "json", "yaml"}, c.Output) {
		return Usage(cmd, "-o takes table, json or yaml")
	}
	return nil
}

// ForPeople reports whether the output is for a person, and not JSON or YAML.
func (c *CLI) ForPeople() bool { return c.Output == "table" }

// Print writes data in the format that -o names, or else calls forPeople.
func (c *CLI) Print(data any, forPeople func()) error {
	switch c.Output {
	case "json":
		return WriteJSON(c.Stdout, data)
	case "yaml":
		text, err := manifest.YAML(data)
		fmt.Fprint(c.Stdout, text)
		return err
	}
	forPeople()
	return nil
}

// WriteJSON writes indented JSON.
func WriteJSON(w io.Writer, data any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(data)
}

// Say writes a line of the result.
func (c *CLI) Say(format string, args ...any) { writeLine(c.Stdout, format, args...) }

// Remark writes a line that is not part of the result.
func (c *CLI) Remark(format string, args ...any) { writeLine(c.Stderr, format, args...) }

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

// Table writes rows in aligned columns.
func (c *CLI) Table(rows ...[]string) {
	aligned := tabwriter.NewWriter(c.Stdout, 0, 0, 3, ' ', 0)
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

// Fields writes names and values in turn as `name: value` lines, and leaves out the empty values.
func (c *CLI) Fields(namesAndValues ...string) {
	for i := 0; i < len(namesAndValues); i += 2 {
		if value := namesAndValues[i+1]; value != "" {
			c.Say("%s: %s", namesAndValues[i], value)
		}
	}
}

// ShowDiff prints a diff, and its risks.
func (c *CLI) ShowDiff(diff string, risks []string) {
	c.Say("%s", diff)
	for _, risk := range risks {
		c.Say("High risk: %s.", risk)
	}
}
