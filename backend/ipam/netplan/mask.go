package netplan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/secret"
)

// This file hides the passwords and keys in a template or a file, and leaves every other byte as it is.
// It works on the text, since a template is not YAML until it is rendered.

const (
	masked        = `"` + secret.Mask + `"`
	maskedChanged = masked + " # changed"
)

// span is where the value of a secret key is written.
type span struct {
	key        string
	start, end int
}

var (
	// secretField matches netplan's keys for passwords, PINs and tunnel keys, and NetworkManager's that end in one.
	secretField = regexp.MustCompile(`(?i)(?:^|[^\w-])((?:[\w-]+-)?` +
		`(?:password(?:-raw)?|pin|psk|keys?|key\d|private|shared|input|output|secret))(?:["'][ \t]*:|[ \t]*:(?:\s|$))`)
	// pathFields end like a secret, and hold the path of a file.
	pathFields = []string{"client-key"}

	blankLines  = regexp.MustCompile(`^(?:\s|#.*\n)*`)
	properties  = regexp.MustCompile(`^(?:[&!]\S*\s+)*`)
	mappingLine = regexp.MustCompile(`^(?:\{\{.*?\}\}|[\w."'-])+[ \t]*:(?:\s|$)`)
	controlLine = regexp.MustCompile(`^(?:\{\{-?\s*(?:if|range|with)\b.*\}\}\s*\n\s*)+`)
	quotedText  = regexp.MustCompile(`(?s)^(?:"(?:\{\{.*?\}\}|[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	flowText    = regexp.MustCompile(`^(?:\{\{.*?\}\}|[^,}\]\n])*`)
	// reference matches a value that only points at a secret.
	reference = regexp.MustCompile(`^["']?(?:\{\{-?\s*(?:secret\s+"[^"]*"|\$\w+)\s*-?\}\}|secret\([^()\s"]+\))["']?$`)
	variable  = regexp.MustCompile(`\$\w+`)
	constant  = regexp.MustCompile("(\\$\\w+)\\s*:?=\\s*(\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`)")
)

func isMask(text string) bool { return strings.Trim(text, `"'`) == secret.Mask }

// mostSecretKeys bounds the search, whose time grows with the square of their number. All after that many is hidden.
const mostSecretKeys = 1000

// secretSpans returns the values of a text's secret keys, in order.
func secretSpans(text string) []span {
	if !mayHoldSecrets(text) {
		return nil
	}
	var spans []span
	for from, keys := 0, 0; ; keys++ {
		if keys == mostSecretKeys {
			return append(spans, span{"secret", from, len(text)})
		}
		at := secretField.FindStringSubmatchIndex(text[from:])
		if at == nil {
			return spans
		}
		keyStart, keyEnd := from+at[2], from+at[3]
		from = keyEnd + strings.IndexByte(text[keyEnd:], ':') + 1
		s := span{key: text[keyStart:keyEnd]}
		s.start, s.end = valueAfter(text, keyStart, from)
		if s.end > s.start && !slices.Contains(pathFields, s.key) {
			spans = append(spans, s)
			from = s.end
		}
	}
}

// mayHoldSecrets spares nearly every file the search, which is slow beside a render.
func mayHoldSecrets(text string) bool {
	lower := strings.ToLower(text)
	words := []string{"password", "pin", "psk", "key", "private", "shared", "input", "output", "secret"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

// valueAfter finds the single value that follows a key's colon. It finds none where a mapping follows, as it does
// after the name of a bridge that is called private.
func valueAfter(text string, keyStart, from int) (start, end int) {
	column := keyStart - (strings.LastIndexByte(text[:keyStart], '\n') + 1)
	if column > 0 && strings.IndexByte(`"'`, text[keyStart-1]) >= 0 {
		column--
	}
	start = from + len(blankLines.FindString(text[from:]))
	start += len(properties.FindString(text[start:]))
	rest := text[start:]
	below := strings.Contains(text[from:start], "\n")
	inFlow := isInFlow(text[:keyStart])
	switch {
	case strings.HasPrefix(rest, "{") && (!strings.HasPrefix(rest, "{{") || strings.HasPrefix(rest, "{{{")):
		return start, start
	case below && mappingLine.MatchString(rest[len(controlLine.FindString(rest)):]):
		return start, start
	case below && !inFlow && start-(strings.LastIndexByte(text[:start], '\n')+1) <= column:
		return start, start
	case quotedText.MatchString(rest):
		return start, start + len(quotedText.FindString(rest))
	case inFlow:
		return start, start + len(strings.TrimRight(flowText.FindString(rest), " \t\r"))
	}
	return start, start + blockLength(rest, column)
}

// isInFlow reports whether the text ends inside braces. A template's actions open as many as they close.
func isInFlow(before string) bool { return strings.Count(before, "{") > strings.Count(before, "}") }

// blockLength measures a value without quotes: the rest of its line, and the lines that are indented beneath its key.
func blockLength(rest string, column int) int {
	length, offset := 0, 0
	for line := range strings.Lines(rest) {
		content := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if offset > 0 && content != "" && indent <= column {
			break
		}
		if offset == 0 && !strings.Contains(content, "{{") {
			content, _, _ = strings.Cut(content, " #")
		}
		if content != "" {
			length = offset + indent + len(strings.TrimSpace(content))
		}
		offset += len(line)
	}
	return length
}

// hiddenSpans returns what Mask hides: each secret that is spelled out, be it after its key or in a variable.
func hiddenSpans(text string) []span {
	var hidden []span
	var variables []string
	for _, s := range secretSpans(text) {
		variables = append(variables, variable.FindAllString(text[s.start:s.end], -1)...)
		if !reference.MatchString(text[s.start:s.end]) {
			hidden = append(hidden, s)
		}
	}
	if len(variables) == 0 {
		return hidden
	}
	for _, at := range constant.FindAllStringSubmatchIndex(text, -1) {
		set := span{text[at[2]:at[3]], at[4], at[5]}
		overlaps := func(s span) bool { return s.start < set.end && set.start < s.end }
		if slices.Contains(variables, set.key) && !slices.ContainsFunc(hidden, overlaps) {
			hidden = append(hidden, set)
		}
	}
	slices.SortFunc(hidden, func(a, b span) int { return a.start - b.start })
	return hidden
}

// place names a secret by its key and the lines that it is nested in, which stay the same when others are edited.
func (s span) place(text string) string {
	lines := strings.Split(text[:s.start], "\n")
	place := s.key
	indent := len(text)
	for i, line := range slices.Backward(lines) {
		content := strings.TrimLeft(line, " \t")
		if content != "" && (content[0] != '#' || i == len(lines)-1) && len(line)-len(content) < indent {
			indent = len(line) - len(content)
			name, _, _ := strings.Cut(content, ": ")
			place += "\n" + strings.TrimSpace(name)
		}
	}
	return place
}

// byPlace returns the secrets of a text. Several have one place when they are on one line, or in one list.
func byPlace(text string) map[string][]string {
	values := map[string][]string{}
	for _, s := range hiddenSpans(text) {
		place := s.place(text)
		values[place] = append(values[place], text[s.start:s.end])
	}
	return values
}

// rewrite replaces each hidden value. It tells replace what the earlier text had in that place, or "" if that is not
// sure.
func rewrite(text, earlier string, replace func(s span, value, was string) string) string {
	spans := hiddenSpans(text)
	if len(spans) == 0 {
		return text
	}
	var before, after map[string][]string
	if earlier != "" {
		before, after = byPlace(earlier), byPlace(text)
	}
	seen := map[string]int{}
	var out strings.Builder
	from := 0
	for _, s := range spans {
		was := ""
		if len(before) > 0 {
			place := s.place(text)
			if len(before[place]) == len(after[place]) {
				was = before[place][seen[place]]
			}
			seen[place]++
		}
		out.WriteString(text[from:s.start] + replace(s, text[s.start:s.end], was))
		from = s.end
	}
	return out.String() + text[from:]
}

// Mask hides the passwords and keys of a template or a file.
func Mask(text string) string { return MaskChanged("", text) }

// MaskAll is Mask for a rendered file, and also hides the placeholders of stored secrets.
func MaskAll(content string) string { return quotedPlaceholder.ReplaceAllString(Mask(content), masked) }

// MaskChanged is Mask for the second side of a diff. It marks each secret that differs from the first side's.
func MaskChanged(before, after string) string {
	return rewrite(after, before, func(_ span, value, was string) string {
		if was != "" && was != value && !isMask(was) && !isMask(value) {
			return maskedChanged
		}
		return masked
	})
}

// HasMask reports whether a text has the mask in the place of a secret.
func HasMask(text string) bool {
	return slices.ContainsFunc(hiddenSpans(text), func(s span) bool { return isMask(text[s.start:s.end]) })
}

// Unmask puts the secrets of a stored template back into an edited one, where that has the mask.
func Unmask(edited, stored string) (text string, err error) {
	text = rewrite(edited, stored, func(s span, value, was string) string {
		if !isMask(value) {
			return value
		}
		if was == "" {
			err = fmt.Errorf("line %d: %s stands for the stored %s, and there is none in that place; write the value itself",
				1+strings.Count(edited[:s.start], "\n"), secret.Mask, s.key)
		}
		return was
	})
	return text, err
}
