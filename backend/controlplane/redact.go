package controlplane

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"holdfast/backend/base/secret"
)

const longestLogLine = 1000

// masker replaces the release's secrets in what the container or the engine writes.
func (r *release) masker() secret.Masker {
	return secret.NewMasker(slices.Collect(maps.Values(secret.Collect(r))))
}

func (r *release) redact(text string) string { return forStatus(r.masker().Replace(text)) }

// forStatus makes a line fit for a status, which is read on terminals: no control character, and not endless.
func forStatus(line string) string {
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

// secretVariables names the variables that hold secrets: those that are masks when the spec is.
func (r *release) secretVariables() map[string]bool {
	var masked Spec
	text, _ := json.Marshal(r.Spec) // a Spec always marshals, and reads back
	_ = json.Unmarshal(text, &masked)
	names := map[string]bool{}
	for name, value := range environment(deploymentID{}, masked, false) {
		names[name] = value == secret.Mask
	}
	return names
}
