package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
)

// The command line's own error codes.
const (
	NotReconciled fault.Code = "NOT_RECONCILED"
	unreachable   fault.Code = "UNREACHABLE"
)

// ErrDiffers ends a comparison that has found a difference: with exit code 1, and no message.
var ErrDiffers = errors.New("something would change")

// comparisonFailed takes the place of exit code 1 for a command that keeps that for ErrDiffers.
const comparisonFailed = 9

// exitCodes are public: scripts depend on them. Any other error exits with 1.
var exitCodes = map[fault.Code]int{
	fault.InvalidArgument: 2,
	fault.Unauthorized:    3,
	fault.Forbidden:       3,
	fault.NotFound:        4,
	fault.Conflict:        5,
	fault.ApplyInProgress: 5,
	fault.Refused:         7,
	fault.RateLimited:     7,
	fault.Unavailable:     7,
	NotReconciled:         8,
	unreachable:           10,
}

// ExitCode is the failure of a program that a command has run, and that has said what is wrong itself.
type ExitCode int

func (code ExitCode) Error() string { return fmt.Sprint("exit code ", int(code)) }

// Report prints an error, and returns the exit code for it.
func (c *CLI) Report(err error) int {
	if err == nil {
		return 0
	}
	if errors.Is(err, ErrDiffers) {
		return 1
	}
	if code, ok := errors.AsType[ExitCode](err); ok {
		return int(code)
	}
	public, ok := errors.AsType[*fault.Error](err)
	switch {
	case ok:
	case errors.Is(err, client.ErrUnreachable):
		public = fault.New(unreachable, "%v", err)
	case errors.Is(err, context.DeadlineExceeded) && c.timeout > 0:
		public = fault.New(NotReconciled, "not done within %s; what the node had already accepted goes on", c.timeout)
	case errors.Is(err, context.Canceled):
		public = fault.New(fault.Failed, "interrupted; what the node had already accepted goes on")
	default:
		public = fault.New(fault.Failed, "%v", err)
	}
	switch {
	case c.errorLog != nil:
		c.errorLog.Error("the command has failed", "code", public.Code, "error", public.Error())
	case c.Output == "json":
		_ = WriteJSON(c.Stderr, map[string]any{"error": public}) // there is nowhere left to report a failure
	default:
		for _, problem := range public.Problems {
			c.Remark("%s", problem)
		}
		c.Remark("error: %s", public.Message)
	}
	if c.Compares {
		return cmp.Or(exitCodes[public.Code], comparisonFailed)
	}
	return max(exitCodes[public.Code], 1)
}
