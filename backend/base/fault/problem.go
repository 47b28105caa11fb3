package fault

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Problem is one remark about one place in a user's input.
type Problem struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Object names the document, such as "Subnet default/lcm".
	Object string `json:"object,omitempty"`
	// Path names the field, such as "spec.includeRanges[0]".
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	// Temporary says that the cause lies outside the input, so that the same input may pass later.
	Temporary bool `json:"-"`
}

// String gives the form "rack.yaml:41: Subnet default/lcm: spec.cidr: message".
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	parts := []string{place, p.Object, p.Path, p.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Brief shortens each part that is too long to read, as one that repeats a huge name is.
// It keeps both ends, since the remedy comes last.
func (p Problem) Brief() Problem {
	p.File = Shorten(p.File)
	p.Object = Shorten(p.Object)
	p.Path = Shorten(p.Path)
	p.Message = Shorten(p.Message)
	return p
}

// Shorten takes the middle out of a text of more than 2,000 bytes.
func Shorten(text string) string {
	const kept = 1000
	if len(text) <= 2*kept+len("…") {
		return text
	}
	return strings.ToValidUTF8(text[:kept]+"…"+text[len(text)-kept:], "")
}

// MostProblems bounds an answer: one mistake in a generated file can repeat 10,000 times.
const MostProblems = 200

// Invalid reports the problems as one error, in reading order. One with no message only says that there are more.
// It returns nil when there are none.
func Invalid(problems []Problem) error {
	if len(problems) == 0 {
		return nil
	}
	var shown []Problem
	for _, problem := range problems {
		if problem.Message != "" {
			shown = append(shown, problem.Brief())
		}
	}
	slices.SortStableFunc(shown, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	err := New(InvalidArgument, "found %d problems; nothing was stored", len(problems))
	switch {
	case len(problems) == 1:
		err.Message = "found 1 problem; nothing was stored"
	case len(problems) > len(shown):
		err.Message = fmt.Sprintf("found more than %d problems; nothing was stored", len(shown))
	}
	err.Problems = shown[:min(len(shown), MostProblems)]
	if len(shown) > MostProblems {
		err.Message += fmt.Sprintf(" (%d are shown)", MostProblems)
	}
	return err
}
