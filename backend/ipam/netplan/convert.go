package netplan

import (
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplan/topology"
)

// JSON returns what lies under `network` in a rendered file, with its keys in the same order.
func JSON(content string) ([]byte, error) {
	var r syntax.Report
	root := syntax.Read([]byte(content), &r)
	if r.Failed() {
		return nil, r.Errors
	}
	return syntax.AppendJSON(nil, root), nil
}

// CloudInit returns a rendered file as cloud-init's network-config. That is the same
// without the top key, a form that every version with netplan support reads.
func CloudInit(content string) string {
	if strings.Contains(content, "default") || !strings.HasPrefix(content, "network:\n  version") {
		if root, n := readSorted(content); root != nil {
			spellOutDefaults(n)
			content = string(syntax.Write(root))
		}
	}
	var out strings.Builder
	for line := range strings.Lines(content) {
		if inner, indented := strings.CutPrefix(line, "  "); indented {
			out.WriteString(inner)
		}
	}
	return out.String()
}

// spellOutDefaults replaces `to: default`, which cloud-init's eni and networkd renderers cannot read.
func spellOutDefaults(n *topology.Network) {
	for _, d := range n.Devices {
		for _, route := range d.Get("routes").All() {
			switch {
			case route.Str("to") != "default":
			case strings.Contains(route.Str("via")+route.Str("from"), ":"):
				route.Get("to").Text = "::/0"
			default:
				route.Get("to").Text = "0.0.0.0/0"
			}
		}
	}
}

// Reformat writes a file from elsewhere as Render would, so that a diff against it shows only
// what differs in meaning. A file that it cannot read stays as it is.
func Reformat(content string) string {
	root, _ := readSorted(content)
	if root == nil {
		return content
	}
	return string(syntax.Write(root))
}

// Placements says where a file's addresses are. Of a file with mistakes it gives those that can still be read.
func Placements(content string) []Placement {
	root, n := readSorted(content)
	if root == nil {
		var r syntax.Report
		n = topology.New(syntax.Read([]byte(content), &r), &r)
	}
	return placements(n)
}

// readSorted reads a file, with its sections in the order that Render gives them. It returns nil if it cannot.
func readSorted(content string) (*syntax.Value, *topology.Network) {
	var r syntax.Report
	root := syntax.Read([]byte(content), &r)
	if r.Failed() {
		return nil, nil
	}
	n := topology.New(root, &r)
	if !r.Failed() {
		n.SortSections(root)
	}
	return root, n
}
