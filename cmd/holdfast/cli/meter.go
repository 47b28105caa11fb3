package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// Meter shows what a command waits for. On a terminal a percentage is a bar that
// moves; everything else is a line for each change, at most once a second.
type Meter struct {
	cli     *CLI
	shown   string
	shownAt time.Time
	drawn   bool
}

const barWidth = 24

// NewMeter returns a meter that shows nothing yet.
func (c *CLI) NewMeter() *Meter { return &Meter{cli: c, shownAt: time.Now()} }

// Show takes nil for a percentage that is not known.
func (m *Meter) Show(line string, percent *int) {
	if !m.cli.ForPeople() || m.cli.quiet {
		return
	}
	columns := m.columns()
	if percent != nil && columns > 0 {
		filled := barWidth * min(max(*percent, 0), 100) / 100
		gauge := strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled)
		bar := []rune(fmt.Sprintf("[%s] %3d%% %s", gauge, *percent, line))
		fmt.Fprint(m.cli.Stderr, "\r", printable(string(bar[:min(len(bar), columns-1)])), "\x1b[K")
		m.drawn = true
		return
	}
	m.Clear()
	if percent != nil {
		line += fmt.Sprintf(" (%d%%)", *percent)
	}
	if line != m.shown && time.Since(m.shownAt) > time.Second {
		m.cli.Remark("%s", line)
		m.shown = line
		m.shownAt = time.Now()
	}
}

// Clear takes the bar off the screen.
func (m *Meter) Clear() {
	if m.drawn {
		fmt.Fprint(m.cli.Stderr, "\r\x1b[K")
		m.drawn = false
	}
}

// columns is 0 unless progress goes to a terminal that can draw.
func (m *Meter) columns() int {
	file, ok := m.cli.Stderr.(*os.File)
	if !ok || m.cli.noColor || os.Getenv("TERM") == "dumb" {
		return 0
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return columns
}
