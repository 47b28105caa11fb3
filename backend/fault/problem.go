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

// mostProblems bounds an answer: one mistake in a generated file can repeat 10,000 times.
const mostProblems = 200

// Invalid reports the problems as one error, in reading order. It returns nil when there are none.
func Invalid(problems []Problem) error {
	if len(problems) == 0 {
		return nil
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	err := New(InvalidArgument, "found %d problems; nothing was stored", len(problems))
	switch {
	case len(problems) == 1:
		err.Message = "found 1 problem; nothing was stored"
	case len(problems) > mostProblems:
		err.Message += fmt.Sprintf(" (the first %d follow)", mostProblems)
		problems = problems[:mostProblems]
	}
	err.Problems = problems
	return err
}
