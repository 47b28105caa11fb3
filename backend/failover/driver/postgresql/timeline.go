package postgresql

import (
	"fmt"
	"math"
	"strings"
)

// position is a place in the write-ahead log.
type position uint64

const endless position = math.MaxUint64

func positionOf(text string) position {
	var high, low uint32
	_, _ = fmt.Sscanf(text, "%X/%X", &high, &low) // anything else is the start
	return position(high)<<32 | position(low)
}

func (p position) String() string { return fmt.Sprintf("%X/%X", uint32(p>>32), uint32(p)) }

// segment returns the name of the file that holds a position, without its timeline. Such names sort in order.
func (p position) segment(size position) string {
	return fmt.Sprintf("%08X%08X", uint32(p>>32), uint32(p)/uint32(size))
}

// stretch is the part of a history that one timeline wrote.
type stretch struct {
	timeline   uint64
	begin, end position
}

// historyOf reads a timeline's history file, and adds that timeline itself.
func historyOf(file string, timeline uint64) (history []stretch) {
	var begin position
	for line := range strings.Lines(file) {
		var parent uint64
		var end string
		if _, err := fmt.Sscan(line, &parent, &end); err == nil {
			history = append(history, stretch{parent, begin, positionOf(end)})
			begin = positionOf(end)
		}
	}
	return append(history, stretch{timeline, begin, endless})
}

// apart returns the stretches of one history that another does not share.
// Whatever was written in them, the other lacks.
func apart(own, theirs []stretch) []stretch {
	for i, mine := range own {
		switch {
		case i >= len(theirs) || mine.timeline != theirs[i].timeline:
			return own[i:]
		case mine.end > theirs[i].end:
			return append([]stretch{{mine.timeline, theirs[i].end, mine.end}}, own[i+1:]...)
		case mine.end < theirs[i].end:
			return own[i+1:]
		}
	}
	return nil
}
