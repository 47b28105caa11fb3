package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// verdict says whether something holds: it does, it is too early to say, or it does not and why.
// The zero value is pending, so nothing holds by accident.
type verdict struct {
	holds   bool
	failure string
}

var (
	done    = verdict{holds: true}
	pending = verdict{}
)

// silently is the failure of an alternative that is not worth a mention beside the others'.
const silently = "it does not apply"

func failed(format string, args ...any) verdict {
	return verdict{failure: fmt.Sprintf(format, args...)}
}

func (v verdict) failed() bool  { return v.failure != "" }
func (v verdict) pending() bool { return v == pending }

// all holds if each does. It fails only once none is pending, so that it can give every reason.
func all(verdicts ...verdict) verdict {
	if slices.Contains(verdicts, pending) {
		return pending
	}
	if slices.ContainsFunc(verdicts, verdict.failed) {
		return verdict{failure: cmp.Or(reasons(verdicts), silently)}
	}
	return done
}

// anyOf holds as soon as one does. With none to choose from, it fails.
func anyOf(verdicts ...verdict) verdict {
	switch {
	case slices.Contains(verdicts, done):
		return done
	case len(verdicts) == 0:
		return failed("no binding can show it")
	}
	return all(verdicts...)
}

func reasons(verdicts []verdict) string {
	var failures []string
	for _, v := range verdicts {
		if v.failed() && v.failure != silently && !slices.Contains(failures, v.failure) {
			failures = append(failures, v.failure)
		}
	}
	return strings.Join(failures, "; ")
}

// atOnce judges every item.
func atOnce[T any](items []T, judge func(T) verdict) []verdict {
	verdicts := make([]verdict, len(items))
	for i, item := range items {
		verdicts[i] = judge(item)
	}
	return verdicts
}

// inTurn judges each item once those before it hold or have failed. The rest are pending.
func inTurn[T any](items []T, judge func(T) verdict) []verdict {
	verdicts := make([]verdict, len(items))
	for i, item := range items {
		if verdicts[i] = judge(item); verdicts[i].pending() {
			break
		}
	}
	return verdicts
}

// untilFailure judges each item once those before it hold, and returns the first verdict that does not.
func untilFailure[T any](items []T, judge func(T) verdict) verdict {
	for _, item := range items {
		if v := judge(item); !v.holds {
			return v
		}
	}
	return done
}

func each[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
