// Package fault is the error that reaches a user: a stable code, a message that
// names the cause and the way out, and the places in their files that it is about.
// Any other error is internal; it is logged, and the user learns only that it happened.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Code classifies an error. The values are part of the public API.
type Code string

// The codes that an answer can carry.
const (
	InvalidArgument Code = "INVALID_ARGUMENT"
	Unauthorized    Code = "UNAUTHORIZED"
	Forbidden       Code = "FORBIDDEN"
	NotFound        Code = "NOT_FOUND"
	Conflict        Code = "CONFLICT"
	// ApplyInProgress is a conflict that ends by itself, when the change under way does.
	ApplyInProgress Code = "APPLY_IN_PROGRESS"
	// Failed means that something beyond the node, such as a registry, did not do as it was asked.
	Failed Code = "FAILED"
	// Refused means that the request is well formed, and a safety rule stands in its way.
	Refused Code = "REFUSED"
	// RateLimited means that the caller has asked too often, and must wait.
	RateLimited Code = "RATE_LIMITED"
	// Unavailable means that nothing was changed, and the same request may work later.
	Unavailable Code = "UNAVAILABLE"
	// OutcomeUnknown means that a write may or may not have been committed.
	OutcomeUnknown Code = "OUTCOME_UNKNOWN"
	Internal       Code = "INTERNAL"
)

// Error is an error whose text is safe and useful to show.
type Error struct {
	Code     Code      `json:"code"`
	Message  string    `json:"message"`
	Problems []Problem `json:"problems,omitempty"`
}

// New returns an Error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	lines := make([]string, 0, len(e.Problems)+1)
	lines = append(lines, e.Message)
	for _, problem := range e.Problems {
		lines = append(lines, problem.String())
	}
	return strings.Join(lines, "\n")
}

// Public returns what a user may see of err.
func Public(err error) *Error {
	if public, ok := errors.AsType[*Error](err); ok {
		return public
	}
	return New(Internal, "something failed inside the node; its log has the details")
}

// Is reports whether err carries the code.
func Is(err error, code Code) bool {
	return err != nil && Public(err).Code == code
}
