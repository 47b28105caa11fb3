package docker

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPullsProgressAndItsLateError(t *testing.T) {
	answer := `{"status": "Pulling from controller", "id": "1"}
		{"status": "Pulling fs layer", "id": "a"} {"status": "Pulling fs layer", "id": "b"}
		{"status": "Downloading", "id": "a", "progressDetail": {"current": 5, "total": 10}}
		{"status": "Pull complete", "id": "a"}
		{"status": "Download complete", "id": "b"}
		{"errorDetail": {"message": "no space left on device"}}`
	var percents []int
	done := layers{}
	err := readMessages(io.NopCloser(strings.NewReader(answer)), func(m message) {
		done.note(m)
		percents = append(percents, done.percent())
	})
	require.EqualError(t, err, "no space left on device")
	assert.Equal(t, []int{0, 0, 0, 20, 50, 90}, percents)
}
