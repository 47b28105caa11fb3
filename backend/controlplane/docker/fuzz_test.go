package docker

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
)

func FuzzPullProgress(f *testing.F) {
	f.Add(
		`{"status": "Downloading", "id": "a", "progressDetail": {"current": 5, "total": 10}} {"status": "Pull complete", ` +
			`"id": "a"}`)
	f.Add(
		`{"status": "Extracting", "id": "a", "progressDetail": {"current": 50, "total": 10}} {"status": "Downloading", ` +
			`"id": "a", "progressDetail": {"current": -5, "total": 1}}`)
	f.Add(`{"status": "Already exists", "id": "a"} {"errorDetail": {}}`)
	f.Fuzz(func(t *testing.T, answer string) {
		done, known, last := layers{}, 0, 0
		err := readMessages(io.NopCloser(strings.NewReader(answer)), func(m message) {
			done.note(m)
			percent := done.percent()
			require.True(t, 0 <= percent && percent <= 100, percent)
			if len(done) == known { // only a new layer sets it back, but for the rounding of a sum
				require.GreaterOrEqual(t, percent, last-1)
			}
			known = len(done)
			last = percent
		})
		if err == nil {
			for _, end := range []string{`{"errorDetail": {"message": "late"}}`, `{"status": "Pull`} {
				require.Error(t, readMessages(io.NopCloser(strings.NewReader(answer+"\n"+end)), func(message) {}))
			}
		}
	})
}

func FuzzLogLines(f *testing.F) {
	f.Add("a secret with spaces\nand a second line\r\n\nthe end", uint8(4))
	f.Fuzz(func(t *testing.T, log string, size uint8) {
		var want, got []string
		w := &lineWriter{each: func(line wire.LogLine) error { got = append(got, line.Text); return nil }}
		for line := range strings.Lines(log) {
			want = append(want, strings.TrimRight(line, "\r\n"))
			for piece := range slices.Chunk([]byte(line), int(size)+1) {
				_, err := w.Write(append([]byte("2030-01-01T00:00:00Z "), piece...))
				require.NoError(t, err)
			}
		}
		require.NoError(t, w.flush())
		require.Equal(t, want, got)
	})
}
