package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"holdfast/backend/base/fault"
)

// slip is a mistake that editors and pasting make, and that the parser's own words do not name.
type slip struct {
	line          *regexp.Regexp
	cause, remedy string
}

var slips = []slip{
	{regexp.MustCompile(`^ *\t`), "the line is indented with a tab", "indent with spaces"},
	{regexp.MustCompile("^ *```"), "the line is a Markdown code fence", "remove it, and the one that closes it"},
	{
		regexp.MustCompile(`^ *\x{a0}|[:-]\x{a0}`),
		"the line holds a no-break space, as text copied from a page may",
		"type an ordinary space",
	},
	{regexp.MustCompile(`^\s*(//|/\*)`), "neither JSON nor YAML has such comments", "remove it, or start it with #"},
}

// slipNear also looks at the lines before, since the parser notices some mistakes late.
func slipNear(content []byte, line int) (*slip, int) {
	for _, number := range []int{line, line - 1, line - 2} {
		for i := range slips {
			if slips[i].line.Match(lineOf(content, number)) {
				return &slips[i], number
			}
		}
	}
	return nil, 0
}

func syntaxProblem(file string, content []byte, err error) fault.Problem {
	problem := fault.Problem{File: file, Message: "this is neither YAML nor JSON"}
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return problem
	}
	problem.Line = syntax.Mark.Line
	problem.Column = syntax.Mark.Column
	cause, remedy := syntax.Message, "check the indentation, and put quotes around values that hold punctuation"
	slip, line := slipNear(content, problem.Line)
	switch {
	case strings.Contains(cause, "max depth"):
		problem.Message = tooDeep
		return problem
	case strings.Contains(cause, "anchor"):
		// The library would repeat the alias's name, which may be a password that starts with *.
		cause = "a value that starts with * or & is read as an alias or anchor, and this one is not valid"
		remedy = "put quotes around it"
	case strings.Contains(cause, "UTF") || strings.Contains(cause, "control characters"):
		cause = "the file holds bytes that are not text"
		remedy = "save it as UTF-8"
	case slip != nil:
		problem.Line = line
		problem.Column = 0
		cause = slip.cause
		remedy = slip.remedy
	case syntax.ContextMark.Line > 0 && syntax.ContextMark.Line != problem.Line:
		cause += fmt.Sprintf(" (%s that starts on line %d)", syntax.ContextMsg, syntax.ContextMark.Line)
	}
	problem.Message = fmt.Sprintf("not valid YAML: %s; %s", cause, remedy)
	return problem
}

func lineOf(content []byte, number int) []byte {
	for line := range bytes.Lines(content) {
		number--
		if number == 0 {
			return line
		}
	}
	return nil
}
