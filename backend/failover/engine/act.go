package engine

import (
	"cmp"
	"time"

	"holdfast/backend/failover/driver"
)

const (
	firstRetry   = 250 * time.Millisecond
	slowestRetry = 15 * time.Second
)

// leastTimeouts allow for a database that must write a checkpoint, replay its log or be rewound.
// Any other action gets the fence timeout.
var leastTimeouts = map[driver.Action]time.Duration{
	driver.Demote:  10 * time.Second,
	driver.Promote: 30 * time.Second,
	driver.Recover: 30 * time.Second,
	driver.Rejoin:  5 * time.Minute,
	driver.Rebuild: time.Minute,
}

// outcomes says what each action must be observed to have brought about.
var outcomes = map[driver.Action]driver.State{
	driver.Fence: driver.Fenced, driver.Unfence: driver.Unfenced,
	driver.Raise: driver.Raised, driver.Lower: driver.Lowered,
	driver.Promote: driver.Active, driver.Demote: driver.Standby, driver.Rejoin: driver.Standby,
	driver.Arm: driver.Armed, driver.Disarm: driver.Disarmed,
	driver.Point: driver.Pointed,
}

// failureCodes has the actions whose failure has a code of its own.
var failureCodes = map[driver.Action]Code{
	driver.Fence: FenceNotVerified, driver.Raise: ShieldNotRaised, driver.Point: ServiceNotPointed,
}

// attempt is the effort to bring about one action's outcome, over any number of calls.
type attempt struct {
	call      *Call // the latest
	startedAt time.Duration
	verify    time.Duration
	// failsAt is when the verdict turns from pending to failed. It is 0 until the first call ends.
	failsAt, retryAt time.Duration
	backoff          time.Duration
	// accepted says that a call was answered, and refused that the latest has failed and is over.
	accepted, refused bool
	// complaint is how the latest call failed, and remark what it said, until that is noted.
	complaint, remark string
	verdict           verdict
}

func (t *tracker) acted(now Now, result Result) {
	call, a := t.acting, t.attempt
	t.acting, t.seen, t.looking = nil, nil, nil
	if t.last != nil {
		t.last.since = now.Elapsed // whatever it shows next, the action may have brought about
	}
	switch {
	case a == nil || a.call != call:
	case result.Withdrawn && a.failsAt == 0:
		t.attempt = nil
	default:
		a.answered(now, result)
	}
}

func (a *attempt) answered(now Now, result Result) {
	refused := result.Failure != "" && !result.Unanswered && !result.Lost
	a.complaint, a.remark, a.refused = result.Failure, result.Detail, refused
	a.accepted = a.accepted || result.accepted()
	a.backoff = min(max(2*a.backoff, firstRetry), slowestRetry)
	a.retryAt = now.Elapsed + a.backoff
	if !refused {
		a.retryAt += a.verify
	}
	switch {
	case a.failsAt != 0:
	case refused && a.call.Action == driver.Fence:
		// Nothing is on its way, so one observation decides, and the next fence gets its turn.
		a.failsAt = max(now.Elapsed, 1)
	default:
		a.failsAt = now.Elapsed + a.verify
	}
}

func (s *step) achieves(b Binding, seen *observation, action driver.Action) bool {
	t := s.tracker(b.ID)
	accepted := t.attempts(action) && t.attempt.accepted
	switch {
	case seen == nil:
		return false
	case action == driver.Point:
		return seen.State == driver.Pointed && seen.Site == s.Status.Owner
	case action == driver.Relax:
		return seen.Replication == driver.Relaxed
	case action == driver.Tighten:
		return seen.Replication == driver.Synchronous || seen.Replication == driver.Stalled
	case action == driver.Demote && seen.State == driver.Stopped:
		return accepted // one that has only crashed would start as the primary again
	case action == driver.Rejoin && !accepted:
		return false // a standby may follow an earlier owner
	}
	return seen.State == outcomes[action]
}

func (t *tracker) attempts(action driver.Action) bool {
	return t.attempt != nil && t.attempt.call.Action == action
}

// giveUpAllBut ends an attempt at any other action.
func (t *tracker) giveUpAllBut(action driver.Action) {
	if !t.attempts(action) {
		t.attempt = nil
	}
}

// drive asks for an action, and holds once a separate observation shows its outcome. What the
// action itself answered decides nothing. After it has failed, drive keeps trying.
func (s *step) drive(b Binding, action driver.Action) verdict {
	t := s.tracker(b.ID)
	if !t.attempts(action) {
		return s.act(b, action, &attempt{startedAt: s.now.Elapsed})
	}
	a, pause := t.attempt, refreshEvery
	if t.acting != nil {
		return a.verdict
	}
	if a.verdict.pending() {
		pause = s.eagerly(a.startedAt)
	}
	seen := s.lookEvery(b, pause)
	switch {
	case s.achieves(b, seen, action):
		a.verdict = done
		s.lookEvery(b, refreshEvery)
		return done
	case seen == nil && a.verdict.holds:
		return pending
	case seen == nil:
		return a.verdict
	case a.verdict.holds: // it has come undone
		return s.act(b, action, &attempt{startedAt: s.now.Elapsed})
	case s.reached(a.failsAt):
		a.verdict = notVerified(b, action, seen, a.complaint)
	}
	if s.reached(a.retryAt) {
		s.act(b, action, a)
	}
	return a.verdict
}

func notVerified(b Binding, action driver.Action, seen *observation, complaint string) verdict {
	code := cmp.Or(failureCodes[action], ActionNotVerified)
	v := failedAt(b, code, "%s %s not verified: it is %s", action, b.ID, seen)
	if complaint != "" && complaint != seen.Detail {
		v.reason.Message += ", and the call failed (" + complaint + ")"
	}
	return v
}

// driving is drive for a list of bindings.
func (s *step) driving(action driver.Action) func(Binding) verdict {
	return func(b Binding) verdict { return s.drive(b, action) }
}

// ensure is drive for an action that may not be needed: it looks first, and acts only while allowed holds.
func (s *step) ensure(b Binding, action driver.Action, allowed verdict) verdict {
	seen := s.look(b)
	switch {
	case s.achieves(b, seen, action):
		return done
	case seen == nil && !s.tracker(b.ID).attempts(action):
		return pending
	case !allowed.holds:
		return allowed
	}
	return s.drive(b, action)
}

// act makes the attempt's next call, unless another action could still overtake it.
func (s *step) act(b Binding, action driver.Action, a *attempt) verdict {
	t := s.tracker(b.ID)
	opposed := s.settled(func(i Intent) bool { return i.Binding == b.ID && opposes(i.Action, action) })
	if !opposed.holds {
		return opposed
	}
	if t.acting != nil || action == driver.Fence && b.Site == s.Status.Owner && !s.stillChecked().holds {
		return pending
	}
	a.call = s.call(b, action, max(s.plan.Fencing.FenceTimeout, leastTimeouts[action]))
	a.verify = s.plan.Fencing.VerifyTimeout
	var delay time.Duration
	switch action {
	case driver.Fence:
		delay = a.verify // a BMC answers first, and cuts the power seconds later
	case driver.Arm:
		a.call.OpenFor = s.openFor(b.Site)
	}
	s.intend(a.call, delay)
	t.seen, t.looking, t.acting, t.attempt = nil, nil, a.call, a
	return pending
}

// opposes reports whether an earlier action could undo a later one.
// A fence never waits: its site counts only once it is quiet.
func opposes(earlier, later driver.Action) bool {
	return earlier != later && earlier != driver.Feed && later != driver.Fence
}

// maintain is for the watch. It drives an action while that is needed, and rests once it has worked.
func (s *step) maintain(b Binding, action driver.Action, needed bool) {
	t := s.tracker(b.ID)
	if !needed && !t.attempts(action) {
		return
	}
	if s.drive(b, action).holds {
		t.attempt = nil
	}
}
