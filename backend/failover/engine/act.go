package engine

import (
	"slices"
	"time"

	"holdfast/backend/driver"
)

const (
	firstRetry   = 250 * time.Millisecond
	slowestRetry = 15 * time.Second
	// leastPromoteTimeout allows for a database that must replay its log first.
	leastPromoteTimeout = 30 * time.Second
)

// outcomes says what each action must be observed to have brought about.
var outcomes = map[driver.Action]driver.State{
	driver.Fence:   driver.Fenced,
	driver.Unfence: driver.Unfenced,
	driver.Promote: driver.Active,
	driver.Point:   driver.Pointed,
}

// attempt is the effort to bring about one action's outcome, over any number of calls.
type attempt struct {
	call      *Call // the latest
	startedAt time.Duration
	// failsAt is when the verdict turns from pending to failed. It is 0 until the first call ends.
	failsAt, retryAt time.Duration
	backoff          time.Duration
	// complaint is how the latest call failed.
	complaint string
	verdict   verdict
}

func (a *attempt) answered(now Now, result Result) {
	refused := result.Failure != "" && !result.Unanswered
	a.complaint = result.Failure
	a.backoff = min(max(2*a.backoff, firstRetry), slowestRetry)
	a.retryAt = now.Elapsed + a.backoff
	if !refused {
		a.retryAt += a.call.verify
	}
	switch {
	case a.failsAt != 0:
	case refused && a.call.Action == driver.Fence:
		// Nothing is on its way, so one observation decides, and the next fence gets its turn.
		a.failsAt = max(now.Elapsed, 1)
	default:
		a.failsAt = now.Elapsed + a.call.verify
	}
}

func (s *step) achieves(seen *sighting, action driver.Action) bool {
	return seen != nil && seen.State == outcomes[action] && (action != driver.Point || seen.Site == s.Status.Owner)
}

// drive asks for an action, and holds once a separate observation shows its outcome. What the
// action itself answered decides nothing. After it has failed, drive keeps trying.
func (s *step) drive(b Binding, action driver.Action) verdict {
	t := s.target(b.ID)
	a := t.attempt
	if a == nil || a.call.Action != action {
		return s.act(b, action, &attempt{startedAt: s.now.Elapsed})
	}
	pause := refreshEvery
	if a.verdict.pending() {
		pause = verifyEvery
	}
	seen := s.lookEvery(b, pause)
	switch {
	case s.achieves(seen, action):
		a.verdict = done
		return done
	case seen == nil && a.verdict.holds:
		return pending
	case seen == nil:
		return a.verdict
	case a.verdict.holds: // it has come undone
		return s.act(b, action, &attempt{startedAt: s.now.Elapsed})
	case s.reached(a.failsAt):
		a.verdict = failed("%s %s not verified: it is %s", action, b.ID, seen)
		if a.complaint != "" && a.complaint != seen.Detail {
			a.verdict.failure += ", and the call failed (" + a.complaint + ")"
		}
	}
	if s.reached(a.retryAt) {
		s.act(b, action, a)
	}
	return a.verdict
}

// ensure is drive for an action that activates: it looks first, and acts only while leave holds.
func (s *step) ensure(b Binding, action driver.Action, leave verdict) verdict {
	seen, t := s.look(b), s.target(b.ID)
	begun := t.attempt != nil && t.attempt.call.Action == action
	switch {
	case s.achieves(seen, action):
		return done
	case seen == nil && !begun:
		return pending
	case !leave.holds:
		return leave
	}
	return s.drive(b, action)
}

// act makes the attempt's next call, unless an opposite action could still overtake it.
func (s *step) act(b Binding, action driver.Action, a *attempt) verdict {
	t := s.target(b.ID)
	if v := s.settled(func(i Intent) bool { return i.Binding == b.ID && i.Action != action }); !v.holds {
		return v
	}
	if t.acting != nil {
		return pending
	}
	timeout := s.plan.Fencing.FenceTimeout
	if action == driver.Promote {
		timeout = max(timeout, leastPromoteTimeout)
	}
	a.call = s.call(b, action, timeout)
	a.call.intent = Intent{Binding: b.ID, Site: b.Site, Action: action, Node: s.node, Timeout: timeout}
	if !slices.Contains(s.Status.Unsettled, a.call.intent) {
		s.Status.Unsettled = append(s.Status.Unsettled, a.call.intent)
		s.settles[a.call.intent] = s.now.Elapsed
	}
	*t = target{acting: a.call, attempt: a}
	return pending
}
