package netplan

import (
	"encoding/json"
	"strings"
)

// JSON returns what lies under `network` in a rendered file, with its keys in the same order.
func JSON(content string) ([]byte, error) {
	var r report
	root := read([]byte(content), &r)
	if r.failed() {
		return nil, r.errors
	}
	return appendJSON(nil, root), nil
}

func appendJSON(out []byte, v *value) []byte {
	quote := func(text string) []byte {
		quoted, _ := json.Marshal(text) // a string cannot fail
		return quoted
	}
	switch {
	case v.kind == scalar && v.literal:
		return append(out, v.text...)
	case v.kind == scalar:
		return append(out, quote(v.text)...)
	}
	brackets := map[kind]string{list: "[]", mapping: "{}"}[v.kind]
	out = append(out, brackets[0])
	for i, child := range v.children {
		if i > 0 {
			out = append(out, ',')
		}
		if v.kind == mapping {
			out = append(append(out, quote(child.key)...), ':')
		}
		out = appendJSON(out, child)
	}
	return append(out, brackets[1])
}

// CloudInit returns a rendered file as cloud-init's network-config. That is the same
// without the top key, a form that every version with netplan support reads.
func CloudInit(content string) string {
	var out strings.Builder
	for line := range strings.Lines(content) {
		if inner, indented := strings.CutPrefix(line, "  "); indented {
			out.WriteString(inner)
		}
	}
	return out.String()
}

// Reformat writes a file from elsewhere as Render would, so that a diff against it shows only
// what differs in meaning, and says where its addresses are. A file that it cannot read stays as it is.
func Reformat(content string) (string, []Placement) {
	var r report
	root := read([]byte(content), &r)
	if r.failed() {
		return content, nil
	}
	c := checker{report: &r, network: newNetwork(root, &r)}
	if !r.failed() {
		c.sortSections(root)
	}
	return string(write(root)), c.placements()
}
