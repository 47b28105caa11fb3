package syntax

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Write emits the file. Approvals name the hash of these bytes, so they are
// made here and not by a YAML library, whose next version may wrap or quote
// differently and so put a change in front of every host.
func Write(root *Value) []byte {
	return appendValue(append(make([]byte, 0, 2048), "network:"...), root, 1, false)
}

// appendValue writes v after its key's colon or, with inList, after its dash.
func appendValue(out []byte, v *Value, depth int, inList bool) []byte {
	switch {
	case v.Kind == Scalar && v.literal:
		return append(append(append(out, ' '), v.Text...), '\n')
	case v.Kind == Scalar:
		return append(appendText(append(out, ' '), v.Text), '\n')
	case v.Kind == List && len(v.Children) == 0:
		return append(out, " []\n"...)
	case len(v.Children) == 0:
		return append(out, " {}\n"...)
	}
	if !inList {
		out = append(out, '\n')
	}
	for i, child := range v.Children {
		if inList && i == 0 {
			out = append(out, ' ')
		} else {
			for range depth {
				out = append(out, "  "...)
			}
		}
		if v.Kind == List {
			out = append(out, '-')
		} else {
			out = append(appendText(out, child.Key), ':')
		}
		out = appendValue(out, child, depth+1, v.Kind == List)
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
	special := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-_./+", r) }
	if text == "" || strings.ContainsFunc(text, special) {
		return false
	}
	if isLetter(rune(text[0])) {
		return !slices.ContainsFunc(yamlWords, func(word string) bool { return strings.EqualFold(word, text) })
	}
	host, _, _ := strings.Cut(text, "/")
	_, err := netip.ParseAddr(host)
	return err == nil
}

// AppendJSON appends v as JSON, with its keys in the same order.
func AppendJSON(out []byte, v *Value) []byte {
	switch {
	case v.Kind == Scalar && v.literal:
		return append(out, v.Text...)
	case v.Kind == Scalar:
		return appendJSONString(out, v.Text)
	}
	opening := byte('[')
	closing := byte(']')
	if v.Kind == Mapping {
		opening = '{'
		closing = '}'
	}
	out = append(out, opening)
	for i, child := range v.Children {
		if i > 0 {
			out = append(out, ',')
		}
		if v.Kind == Mapping {
			out = append(appendJSONString(out, child.Key), ':')
		}
		out = AppendJSON(out, child)
	}
	return append(out, closing)
}

func appendJSONString(out []byte, text string) []byte {
	quoted, err := json.Marshal(text)
	if err != nil {
		panic(err) // JSON can hold every string
	}
	return append(out, quoted...)
}
