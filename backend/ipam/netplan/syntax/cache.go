package syntax

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v4"
)

// Parsing YAML is most of a render, and a template's hosts differ in little but their MACs and addresses.
// The cache puts a marker in the place of each of those, so one parse serves them all. YAML treats a
// marker as it does the original: both are letters and digits at the edges, and hold no space or quote.

const marker = "HoldfastWord"

// parsedText is a parsed text. Its nodes are shared, and never changed.
type parsedText struct {
	text string
	root *yaml.Node
}

// hostValues are a host's MACs and addresses.
type hostValues []string

func markerOf(i int) string { return marker + strconv.Itoa(i) + "x" }

// hide replaces only a value that starts a scalar or follows a space, and so is no part of an escape.
func (own hostValues) hide(text string) string {
	var hidden strings.Builder
	hidden.Grow(len(text) + len(own)*len(marker))
	copied := 0
	for at := 1; at < len(text); at++ {
		before := text[at-1]
		if before != ' ' && before != '"' && before != '[' || !isAlphanumeric(rune(text[at])) {
			continue
		}
		i := slices.IndexFunc(own, func(value string) bool { return value != "" && strings.HasPrefix(text[at:], value) })
		if i >= 0 {
			hidden.WriteString(text[copied:at])
			hidden.WriteString(markerOf(i))
			copied = at + len(own[i])
			at = copied
		}
	}
	hidden.WriteString(text[copied:])
	return hidden.String()
}

func (own hostValues) restore(text string) string {
	for i := 0; i < len(own) && strings.Contains(text, marker); i++ {
		text = strings.ReplaceAll(text, markerOf(i), own[i])
	}
	return text
}

// Cache remembers the last text that it parsed. Its zero value is ready, and it is safe for concurrent use.
type Cache struct{ last atomic.Pointer[parsedText] }

// Read is the package's Read for a text that differs from the last one only in the host's own MACs and addresses.
func (c *Cache) Read(text []byte, own []string, r *Report) *Value {
	node, hidden, err := c.parse(text, own)
	return readParsed(node, hidden, err, r)
}

// parse returns the text's nodes, and the strings that their markers stand for.
func (c *Cache) parse(text []byte, own hostValues) (*yaml.Node, hostValues, error) {
	if !bytes.Contains(text, []byte(marker)) {
		hidden := own.hide(string(text))
		last := c.last.Load()
		if last != nil && last.text == hidden {
			return last.root, own, nil
		}
		if root, err := parseYAML([]byte(hidden)); err == nil {
			c.last.Store(&parsedText{hidden, root})
			return root, own, nil
		}
	}
	root, err := parseYAML(text)
	return root, nil, err
}
