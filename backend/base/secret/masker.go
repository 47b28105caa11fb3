package secret

import (
	"cmp"
	"slices"
	"strings"
)

// Masker hides secrets in text that another program wrote.
type Masker struct{ *strings.Replacer }

var jsonEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// NewMasker returns a masker for some plain texts.
func NewMasker(secrets []string) Masker {
	var lines []string
	for _, plain := range secrets {
		// A secret of many lines, such as a key, is logged line by line. Many programs log JSON.
		for line := range strings.Lines(plain) {
			line = strings.TrimSpace(line)
			if line != "" && line != "{" && line != "}" {
				lines = append(lines, line, jsonEscapes.Replace(line))
			}
		}
	}
	// Longest first, since one secret may begin with another.
	slices.SortFunc(lines, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, line := range lines {
		pairs = append(pairs, line, Mask)
	}
	return Masker{strings.NewReplacer(pairs...)}
}
