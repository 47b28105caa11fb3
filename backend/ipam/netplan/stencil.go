package netplan

import (
	"net/netip"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Parsing YAML is most of a render, and a template's hosts differ in little but their MACs and addresses.
// A stencil is the text with a marker for each of those, so one parse serves them all. YAML treats a
// marker as it does the word: both are letters and digits at the edges, and hold no space or quote.

const marker = "HoldfastWord"

// stencil is a parsed text. Its nodes are shared, and never changed.
type stencil struct {
	text string
	root *yaml.Node
}

// words are a host's MACs and addresses.
type words []string

func wordsOf(nics []NIC, issued []netip.Addr) (own words) {
	for _, nic := range nics {
		own = append(own, nic.MAC)
	}
	for _, addr := range issued {
		own = append(own, addr.String()+"/")
	}
	return own
}

func markerOf(i int) string { return marker + strconv.Itoa(i) + "x" }

// hide replaces only a word that starts a scalar or follows a space, and so is no part of an escape.
func (own words) hide(text string) string {
	for i, word := range own {
		if word != "" && isAlphanumeric(rune(word[0])) {
			for _, before := range []string{" ", `"`, "["} {
				text = strings.ReplaceAll(text, before+word, before+markerOf(i))
			}
		}
	}
	return text
}

func (own words) restore(text string) string {
	for i := 0; i < len(own) && strings.Contains(text, marker); i++ {
		text = strings.ReplaceAll(text, markerOf(i), own[i])
	}
	return text
}

// parse returns the text's nodes, and the words that their markers stand for.
func (t *Template) parse(text []byte, own words) (*yaml.Node, words, error) {
	if !strings.Contains(string(text), marker) {
		hidden := own.hide(string(text))
		if last := t.lastStencil.Load(); last != nil && last.text == hidden {
			return last.root, own, nil
		}
		if root, err := parseYAML([]byte(hidden)); err == nil {
			t.lastStencil.Store(&stencil{hidden, root})
			return root, own, nil
		}
	}
	root, err := parseYAML(text)
	return root, nil, err
}
