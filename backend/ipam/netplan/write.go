package netplan

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// write emits the file. Approvals name the hash of these bytes, so they are
// made here and not by a YAML library, whose next version may wrap or quote
// differently and so put a change in front of every host.
func write(root *value) []byte {
	return appendValue(append(make([]byte, 0, 2048), "network:"...), root, 1, false)
}

// appendValue writes v after its key's colon or, with inList, after its dash.
func appendValue(out []byte, v *value, depth int, inList bool) []byte {
	switch {
	case v.kind == scalar && v.literal:
		return append(append(append(out, ' '), v.text...), '\n')
	case v.kind == scalar:
		return append(appendText(append(out, ' '), v.text), '\n')
	case v.kind == list && len(v.children) == 0:
		return append(out, " []\n"...)
	case len(v.children) == 0:
		return append(out, " {}\n"...)
	}
	if !inList {
		out = append(out, '\n')
	}
	for i, child := range v.children {
		if inList && i == 0 {
			out = append(out, ' ')
		} else {
			for range depth {
				out = append(out, "  "...)
			}
		}
		if v.kind == list {
			out = append(out, '-')
		} else {
			out = append(appendText(out, child.key), ':')
		}
		out = appendValue(out, child, depth+1, v.kind == list)
	}
	return out
}

func appendText(out []byte, text string) []byte {
	if isPlain(text) {
		return append(out, text...)
	}
	return strconv.AppendQuote(out, text) // Go's escapes are a subset of YAML's
}

var yamlWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

// isPlain reports whether every YAML parser reads text as a string when it has
// no quotes. Nothing with a colon passes: cloud-init's reads 52:54:00:12:34:56
// as a number.
func isPlain(text string) bool {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-_./+", r) }) {
		return false
	}
	if isLetter(rune(text[0])) {
		return !slices.ContainsFunc(yamlWords, func(word string) bool { return strings.EqualFold(word, text) })
	}
	host, _, _ := strings.Cut(text, "/")
	_, err := netip.ParseAddr(host)
	return err == nil
}
