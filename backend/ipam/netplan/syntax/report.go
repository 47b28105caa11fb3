package syntax

import (
	"fmt"
	"strings"

	"holdfast/backend/base/fault"
)

// Problems lists what is wrong with a file. Each names a place and a remedy.
type Problems []string

func (p Problems) Error() string { return strings.Join(p, "\n") }

// maxFindings keeps a template that is wrong in a loop from filling the status.
const maxFindings = 20

// Report collects the errors and warnings about one file.
type Report struct {
	Errors   Problems
	Warnings []string
	// values counts what has been read.
	values int
}

// Failed reports whether there is an error.
func (r *Report) Failed() bool { return len(r.Errors) > 0 }

// Failf adds an error at a place in the file.
func (r *Report) Failf(place, format string, args ...any) {
	r.Errors = addFinding(r.Errors, place, format, args)
}

// Warnf adds a warning at a place in the file.
func (r *Report) Warnf(place, format string, args ...any) {
	r.Warnings = addFinding(r.Warnings, place, format, args)
}

func addFinding(findings []string, place, format string, args []any) []string {
	switch {
	case len(findings) < maxFindings:
		return append(findings, fault.Shorten(place+": "+fmt.Sprintf(format, args...)))
	case len(findings) == maxFindings:
		return append(findings, "and more; fix these first")
	default:
		return findings
	}
}
