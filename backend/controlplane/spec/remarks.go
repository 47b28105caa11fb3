package spec

import (
	"fmt"

	"holdfast/backend/base/fault"
)

// Remarks takes what the checks find. A manifest.Document is one, and gives each remark its line.
type Remarks interface {
	Problem(path, format string, args ...any)
	Warn(path, format string, args ...any)
}

// Findings are remarks on a spec that has no document. They travel between nodes, so their JSON names are fixed.
type Findings struct {
	Problems []fault.Problem `json:"Problems"`
	Warnings []fault.Problem `json:"Warnings"`
}

// Problem implements Remarks.
func (f *Findings) Problem(path, format string, args ...any) {
	f.Problems = append(f.Problems, fault.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Warn implements Remarks.
func (f *Findings) Warn(path, format string, args ...any) {
	f.Warnings = append(f.Warnings, fault.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Tell passes the findings on.
func (f *Findings) Tell(r Remarks) {
	for _, problem := range f.Problems {
		r.Problem(problem.Path, "%s", problem.Message)
	}
	for _, warning := range f.Warnings {
		r.Warn(warning.Path, "%s", warning.Message)
	}
}

// Err returns the first problem, or nil.
func (f *Findings) Err() error {
	if len(f.Problems) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", f.Problems[0].Path, f.Problems[0].Message)
}
