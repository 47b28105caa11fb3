package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// meter shows what a command waits for. On a terminal a percentage is a bar that
// moves; everything else is a line for each change, at most once a second.
type meter struct {
	cli     *cli
	shown   string
	shownAt time.Time
	drawn   bool
}

const barWidth = 24

func (c *cli) newMeter() *meter { return &meter{cli: c, shownAt: time.Now()} }

// show takes nil for a percentage that is not known.
func (m *meter) show(line string, percent *int) {
	if !m.cli.forPeople() {
		return
	}
	columns := m.columns()
	if percent != nil && columns > 0 {
		filled := barWidth * min(max(*percent, 0), 100) / 100
		gauge := strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled)
		bar := []rune(fmt.Sprintf("[%s] %3d%% %s", gauge, *percent, line))
		fmt.Fprint(m.cli.stderr, "\r", printable(string(bar[:min(len(bar), columns-1)])), "\x1b[K")
		m.drawn = true
		return
	}
	m.clear()
	if percent != nil {
		line += fmt.Sprintf(" (%d%%)", *percent)
	}
	if line != m.shown && time.Since(m.shownAt) > time.Second {
		m.cli.remark("%s", line)
		m.shown = line
		m.shownAt = time.Now()
	}
}

// clear takes the bar off the screen.
func (m *meter) clear() {
	if m.drawn {
		fmt.Fprint(m.cli.stderr, "\r\x1b[K")
		m.drawn = false
	}
}

// columns is 0 unless progress goes to a terminal that can draw.
func (m *meter) columns() int {
	file, ok := m.cli.stderr.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return columns
}
