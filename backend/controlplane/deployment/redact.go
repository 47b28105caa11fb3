package deployment

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/base/secret"
)

const longestLogLine = 1000

// Masker replaces the release's secrets in what the container or the engine writes.
func (r *Release) Masker() secret.Masker {
	return secret.NewMasker(slices.Collect(maps.Values(secret.Collect(r))))
}

// Redact masks the release's secrets in a text, and makes it fit for a status.
func (r *Release) Redact(text string) string { return ForStatus(r.Masker().Replace(text)) }

// ForStatus makes a line fit for a status, which is read on terminals: no control character, and not endless.
func ForStatus(line string) string {
	runes := []rune(strings.Map(spaceForControl, line))
	if len(runes) > longestLogLine {
		runes = append(runes[:longestLogLine], '…')
	}
	return string(runes)
}

func spaceForControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

// IsSecret reports whether a variable's value is one of the release's secrets.
func (r *Release) IsSecret(value string) bool {
	for _, plain := range secret.Collect(r) {
		if strings.TrimSpace(plain) == value {
			return true
		}
	}
	return false
}
