package engine

import (
	"fmt"
	"slices"
	"strings"
)

// Code says what kind of thing stands in an operation's way. The codes are part of the API, and never change meaning.
type Code string

// The codes. docs/guides/blocked-failover.md gives the way out of each.
const (
	NotReady          Code = "not_ready"
	LagExceeded       Code = "lag_exceeded"
	LagUnknown        Code = "lag_unknown"
	CannotPromote     Code = "cannot_promote"
	Unobservable      Code = "unobservable"
	UnexpectedState   Code = "unexpected_state"
	FenceNotVerified  Code = "fence_not_verified"
	FenceBroken       Code = "fence_broken"
	SiteAlive         Code = "site_alive"
	SiteUnproven      Code = "site_unproven"
	ShieldNotRaised   Code = "shield_not_raised"
	ServiceNotPointed Code = "service_not_pointed"
	ActionNotVerified Code = "action_not_verified"
	CallOpen          Code = "call_open"
	DeadManWait       Code = "dead_man_wait"
	DependencyNotMet  Code = "dependency"
	SharedTarget      Code = "shared_target"
	QuorumAtRisk      Code = "quorum_at_risk"

	// These come from a drill, or end an operation. None of them blocks one.
	NoQuorum  Code = "no_quorum"
	Refused   Code = "refused"
	Waiting   Code = "waiting"
	CalledOff Code = "called_off"
	// Unspecified stands for the reason of a block that a leader of an earlier version recorded.
	Unspecified Code = "unspecified"
)

// Reason is why an operation cannot go on. Where several things stand in its way, the message names
// them all, and the other fields describe the first. Its JSON names are a stored format.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Site    string `json:"site,omitempty"`
	Binding string `json:"binding,omitempty"`
	// LagSeconds is the measured lag of a site that is not ready, if that is known.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
}

// AboutData reports whether an operator could get past the reason by accepting a loss of data.
func (r *Reason) AboutData() bool {
	return r != nil && (r.Code == NotReady || r.Code == LagExceeded || r.Code == LagUnknown)
}

// verdict says whether something holds: it does, it is too early to say, or it does not and why.
// The zero value is pending, so nothing holds by accident.
type verdict struct {
	holds  bool
	reason *Reason
}

var (
	done    = verdict{holds: true}
	pending = verdict{}
	// no is the failure of an alternative that is not worth a mention beside the others.
	no = verdict{reason: &Reason{Code: UnexpectedState, Message: "it does not apply"}}
)

func failed(code Code, format string, args ...any) verdict {
	return verdict{reason: &Reason{Code: code, Message: fmt.Sprintf(format, args...)}}
}

// failedAt is a failure that one binding is to blame for.
func failedAt(b Binding, code Code, format string, args ...any) verdict {
	v := failed(code, format, args...)
	v.reason.Site, v.reason.Binding = b.Site, b.ID
	return v
}

func (v verdict) failed() bool  { return v.reason != nil }
func (v verdict) pending() bool { return v == pending }

// message is empty unless the verdict has failed.
func (v verdict) message() string {
	if v.reason == nil {
		return ""
	}
	return v.reason.Message
}

// as turns a failure into a wider one about a site. The format gets the site's name and the failure's own message.
func (v verdict) as(code Code, site Site, format string) verdict {
	if !v.failed() {
		return v
	}
	wider := *v.reason
	wider.Code, wider.Site, wider.Message = code, site.Name, fmt.Sprintf(format, site.Name, wider.Message)
	return verdict{reason: &wider}
}

// quietly drops a failure's reason.
func (v verdict) quietly() verdict {
	if v.failed() {
		return no
	}
	return v
}

func holdsIf(condition bool) verdict {
	if condition {
		return done
	}
	return no
}

// all holds if each does. It fails only once none is pending, so that it can give every reason.
func all(verdicts ...verdict) verdict {
	if slices.Contains(verdicts, pending) {
		return pending
	}
	joined := done
	for _, v := range verdicts {
		switch {
		case v.holds:
		case joined.holds || joined == no:
			joined = v
		case v != no && !strings.Contains(joined.reason.Message, v.reason.Message):
			both := *joined.reason
			both.Message += "; " + v.reason.Message
			joined.reason = &both
		}
	}
	return joined
}

// anyOf holds as soon as one does. With none to choose from, it fails.
func anyOf(verdicts ...verdict) verdict {
	switch {
	case slices.Contains(verdicts, done):
		return done
	case len(verdicts) == 0:
		return no
	}
	return all(verdicts...)
}

// allOf judges every item, and holds if each does.
func allOf[T any](items []T, judge func(T) verdict) verdict { return all(each(items, judge)...) }

// inTurn judges each item once those before it hold or have failed. The rest are pending.
func inTurn[T any](items []T, judge func(T) verdict) []verdict {
	verdicts := make([]verdict, len(items))
	for i, item := range items {
		verdicts[i] = judge(item)
		if verdicts[i].pending() {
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

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i := range items {
		converted[i] = convert(items[i])
	}
	return converted
}

// every is false of none.
func every[T any](items []T, holds func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// where returns a new slice, or nil.
func where[T any](items []T, keep func(T) bool) (kept []T) {
	for i := range items {
		if keep(items[i]) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

// firstThose returns the items in their order, but with the chosen ones before the rest.
func firstThose[T any](items []T, chosen func(T) bool) []T {
	return append(where(items, chosen), where(items, func(item T) bool { return !chosen(item) })...)
}
