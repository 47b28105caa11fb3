package controlplane

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/secret"
)

const longestLogLine = 1000

// redact makes the container's output fit for a status, which any viewer may read on a terminal:
// no secret of the release, no control character, and no endless line.
func (r *release) redact(lines []string) []string {
	masker := secret.NewMasker(slices.Collect(maps.Values(r.Secrets)))
	redacted := make([]string, len(lines))
	for i, line := range lines {
		runes := []rune(strings.Map(spaceForControl, masker.Replace(line)))
		if len(runes) > longestLogLine {
			runes = append(runes[:longestLogLine], '…')
		}
		redacted[i] = string(runes)
	}
	return redacted
}

func spaceForControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
