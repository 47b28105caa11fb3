package netplan

import (
	"regexp"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
)

// Merge writes the files of an /etc/netplan as the one file that Render would give, so that a diff against
// it shows only what differs in meaning. As in netplan, a later file's scalars win, and its lists are
// appended. If one of the files cannot be read, they come back as they are, one after the other.
func Merge(files []string) string {
	var r syntax.Report
	var root *syntax.Value
	for _, content := range files {
		if hasOnlyComments(content) {
			continue
		}
		file := syntax.Read([]byte(content), &r)
		if r.Failed() {
			break
		}
		root = syntax.Merge(root, file)
	}
	if r.Failed() || root == nil {
		return strings.Join(files, "---\n")
	}
	return Reformat(string(syntax.Write(root)))
}

func hasOnlyComments(content string) bool {
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			return false
		}
	}
	return true
}

// MaskFile hides the secrets of a file from elsewhere. One that can be read is reported as Render would write it.
func MaskFile(content string) string {
	if root, _ := readSorted(content); root != nil {
		return Mask(string(syntax.Write(root)))
	}
	return MaskSecrets(content)
}

// secretKey matches the keys under which netplan keeps passwords, PINs and tunnel keys,
// and NetworkManager's passthrough keys that end in one of those.
var secretKey = regexp.MustCompile(
	`(?i)(^|[^a-z0-9])(password(-raw)?|pin|psk|key[s\d]?|private|shared|input|output|secret)["']?\s*:`)

// MaskSecrets hides the values that may be secret in a text that
// may not be YAML at all: it drops the rest of such a line, and all that is indented beneath it.
func MaskSecrets(content string) string {
	var out strings.Builder
	hideBelow := -1
	for line := range strings.Lines(content) {
		text := strings.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		// A comment may stand anywhere, so it does not end a value.
		if hideBelow >= 0 && (indent > hideBelow || strings.TrimSpace(text) == "" || text[0] == '#') {
			continue
		}
		hideBelow = -1
		if at := secretKey.FindStringIndex(line); at != nil {
			hideBelow = len(line) - len(strings.TrimLeft(line, " \t-"))
			line = line[:at[1]] + ` "***"` + "\n"
		}
		out.WriteString(line)
	}
	return out.String()
}
