package spec

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
)

// Place is a field of a document. Problems and warnings are reported at one.
type Place struct {
	document *manifest.Document
	path     string
	// report is set for a stored plan, which has no document in the apply. The path is then within the plan.
	report func(path, message string)
}

// ForStoredPlan returns the place of a plan that is not in the apply.
// Its problems are reported at p, which is the entry that causes them.
func (p Place) ForStoredPlan(id string) Place {
	return Place{report: func(path, message string) {
		p.Problem("this apply would break plan %s, at its %s: %s", id, path, message)
	}}
}

// Key returns the place of a field below this one.
func (p Place) Key(name string) Place {
	p.path = strings.TrimPrefix(p.path+"."+name, ".")
	return p
}

// Item returns the place of an item in this list.
func (p Place) Item(i int) Place {
	p.path += fmt.Sprintf("[%d]", i)
	return p
}

// Problem refuses the document.
func (p Place) Problem(format string, args ...any) {
	if p.report != nil {
		p.report(p.path, fmt.Sprintf(format, args...))
		return
	}
	p.document.Problem(p.path, format, args...)
}

// TemporaryProblem refuses the document for a cause outside it, so that the same document may pass later.
func (p Place) TemporaryProblem(format string, args ...any) {
	before := len(p.document.Problems)
	p.Problem(format, args...)
	if len(p.document.Problems) > before {
		p.document.Problems[before].Temporary = true
	}
}

// Warn remarks on something that may well be meant.
func (p Place) Warn(format string, args ...any) {
	if p.report == nil {
		p.document.Warn(p.path, format, args...)
	}
}

// IsRefused reports whether the place's document has a problem anywhere.
func (p Place) IsRefused() bool { return len(p.document.Problems) > 0 }

func (p Place) String() string {
	if p.report != nil {
		return p.path
	}
	return p.document.Place(p.path)
}

func (p Place) checkSameID(outer, inner string) {
	if outer != "" && outer != inner {
		p.Key("id").Problem("differs from config.id; make them the same")
	}
}

func (p Place) checkChoice(value string, choices ...string) {
	if !slices.Contains(choices, value) {
		p.Problem("must be %s", strings.Join(choices, " or "))
	}
}

// unknown refuses a name that is none of the known ones.
func (p Place) unknown(what, name string, known []string) {
	nearest := manifest.Nearest(name, known)
	switch {
	case name == "":
		p.Problem("is missing; name a %s", what)
	case nearest != "":
		p.Problem("%q is not a %s; did you mean %s?", name, what, nearest)
	case len(known) == 0:
		p.Problem("%q is not a %s, as there is none", name, what)
	default:
		p.Problem("%q is not a %s; choose from %s", name, what, strings.Join(known[:min(len(known), 20)], ", "))
	}
}

func (p Place) checkName(name string) {
	if name == "" {
		p.Problem("is missing; give a name")
	} else if !manifest.IsName(name) {
		p.Problem("takes letters, digits, dots, dashes and underscores, and starts with a letter or a digit")
	}
}

// names are names that must differ.
type names map[string]Place

func (n names) claim(at Place, name string) {
	at.checkName(name)
	if first, taken := n[name]; taken && name != "" {
		at.Problem("%q is used at %s already; each must be different", name, first)
		return
	}
	n[name] = at
}
