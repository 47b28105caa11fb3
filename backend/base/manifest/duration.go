package manifest

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	day             = 24 * time.Hour
	longestDuration = 100 * 365 * day
)

// ParseDuration reads a positive length of time, as Go writes one or in whole days.
func ParseDuration(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		length = time.Duration(days) * day
	}
	if err != nil || length <= 0 || length > longestDuration {
		return 0, errors.New("must be a length of time with its unit, such as 30m, 12h or 90d")
	}
	return length, nil
}

// Duration is a length of time in a document. Its zero value is "not set".
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	length, err := ParseDuration(string(text))
	*d = Duration(length)
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	length := time.Duration(d)
	if length > day && length%day == 0 {
		return strconv.Itoa(int(length/day)) + "d"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())
}
