package netplan

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"holdfast/backend/ipam/netplan/syntax"
)

// Template is a parsed npTemplate.
type Template struct {
	// Secrets holds the names of the stored secrets that the text asks for.
	Secrets []string
	// Newer holds the functions in the text that the first release lacks.
	Newer []string

	parsed *template.Template
	idle   sync.Pool // of *execution: binding the functions costs more than a render

	cache syntax.Cache
}

// Parse reads an npTemplate.
func Parse(text string) (*Template, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("the template is larger than %d KiB; use range for what repeats", maxTemplateBytes>>10)
	}
	parsed, err := template.New("npTemplate").Option("missingkey=error").Funcs(new(execution).functions()).Parse(text)
	if err != nil {
		return nil, explain(err)
	}
	result := &Template{parsed: parsed}
	for _, t := range parsed.Templates() {
		new(commentScanner).dropActions(t.Root)
		if err := result.noteCalls(t.Root); err != nil {
			return nil, err
		}
		meter(t.Root)
	}
	return result, nil
}

// execution is the state behind the template functions during one render.
type execution struct {
	bound *template.Template
	budget
	nics   []NIC
	source Source
	answers
}

// answers is what the functions gave during one render.
type answers struct {
	issued  []netip.Addr
	secrets map[string]Secret // by placeholder
	texts   []string          // of labels and values
}

// execute returns the template's text and what its functions gave.
func (t *Template) execute(nics []NIC, source Source) ([]byte, answers, error) {
	e, ok := t.idle.Get().(*execution)
	if !ok {
		clone, err := t.parsed.Clone()
		if err != nil {
			return nil, answers{}, err
		}
		e = new(execution)
		e.bound = clone.Funcs(e.functions()).Funcs(e.budget.functions()).Option("missingkey=error")
	}
	e.output = make([]byte, 0, usualOutputBytes)
	e.nics = nics
	e.source = source
	defer func() {
		*e = execution{bound: e.bound}
		t.idle.Put(e)
	}()

	if err := e.bound.Execute(&e.budget, map[string]string{}); err != nil {
		return nil, answers{}, explain(err)
	}
	return e.output, e.answers, nil
}

var (
	templateError = regexp.MustCompile(`(?s)^template: [^:]*:(\d+)(?::\d+)?: ` +
		`(?:executing ".*?" at <(.*?)>: )?(?:error calling \w+: )?(.*)$`)
	functionNames = strings.Join(slices.Sorted(maps.Keys(new(execution).functions())), ", ")
)

// TemplateError is a mistake at one line of a template's text.
type TemplateError struct {
	Line  int
	Cause string
}

func (e *TemplateError) Error() string { return fmt.Sprintf("template line %d: %s", e.Line, e.Cause) }

// explain rewrites text/template's errors for the template's author.
func explain(err error) error {
	var limit limitError
	if errors.As(err, &limit) {
		return limit
	}
	parts := templateError.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	line, action, cause := parts[1], parts[2], parts[3]
	switch {
	case strings.HasPrefix(cause, "function ") && strings.HasSuffix(cause, "not defined"):
		cause += "; the functions are " + functionNames
	case strings.HasPrefix(cause, "map has no entry"):
		cause = "a template has no fields; use the functions " + functionNames
	}
	if action != "" {
		cause = "{{" + action + "}}: " + cause
	}
	number, errNumber := strconv.Atoi(line)
	if errNumber != nil {
		return err
	}
	return &TemplateError{Line: number, Cause: cause}
}
