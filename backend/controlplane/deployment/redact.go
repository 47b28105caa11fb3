package deployment

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/spec"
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

// SecretVariables names the variables that hold one of the release's secrets.
func (r *Release) SecretVariables() map[string]bool {
	secrets := map[string]bool{}
	for _, value := range secret.Collect(r) {
		secrets[strings.TrimSpace(value)] = true
	}
	names := map[string]bool{}
	for name, value := range spec.Environment(spec.Identity{}, r.Spec, false) {
		names[name] = secrets[value]
	}
	return names
}
