package controlplane

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/secret"
)

const longestLogLine = 1000

// redact makes the container's output fit for a status, which any viewer may read on a terminal:
// no secret of the release, no control character, and no endless line.
func (r *release) redact(lines []string) []string {
	var secrets []string
	for _, plain := range r.Secrets {
		// A secret of many lines, such as a key, is logged line by line.
		for line := range strings.Lines(plain) {
			if line = strings.TrimSpace(line); line != "" {
				secrets = append(secrets, line)
			}
		}
	}
	// Longest first, since one secret may begin with another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, plain := range secrets {
		pairs = append(pairs, plain, secret.Mask)
	}
	masker := strings.NewReplacer(pairs...)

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
