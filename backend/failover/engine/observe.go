package engine

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

const (
	// refreshEvery is the pause between observations of what an operation rests on.
	refreshEvery = 2 * time.Second
	// proofLife is how long an observation counts, unless the next is already under way.
	proofLife = 5 * time.Second
)

// observation is one answer to observe.
type observation struct {
	driver.Answer
	// It was made after asked and before at, through the node by.
	asked, at, goodUntil time.Duration
	by                   string
	// owner is the site that owned the plan then.
	owner string
	// since is when the binding was first seen in this state.
	since time.Duration
}

// Observed returns what an observation of a binding with the role has shown. A failure and nonsense both show nothing.
func (r Result) Observed(role driver.Role) driver.Answer {
	switch {
	case r.Failure != "":
		return driver.Answer{State: driver.Unknown, Detail: r.Failure}
	case !role.Answers(r.State):
		detail := fmt.Sprintf("%.40q is no state of a %s binding", r.State, role)
		return driver.Answer{State: driver.Unknown, Detail: detail}
	}
	return r.Answer
}

func newObservation(now Now, call *Call, result Result, earlier *observation) *observation {
	answer := result.Observed(call.Binding.Role)
	// A node that was frozen while the answer waited must not take it for a fresh one.
	at := min(now.Elapsed, call.Deadline)
	seen := &observation{
		Answer: answer, by: call.Node, owner: call.Owner, asked: call.decided, at: at, goodUntil: at + proofLife, since: at,
	}
	if earlier != nil && earlier.State == seen.State && earlier.Site == seen.Site {
		seen.since = earlier.since
	}
	return seen
}

func (o *observation) String() string {
	said := string(o.State)
	switch {
	case o.State == driver.Pointed && o.Site == "":
		said += " at no site"
	case o.State == driver.Pointed:
		said += " at site " + o.Site
	}
	if o.Detail != "" {
		said += " (" + o.Detail + ")"
	}
	return said
}

// figures matches a number, with its unit.
var figures = regexp.MustCompile(`\d[\pL\d.]*`)

// sameWords reports whether two texts differ in their figures at most. A figure may change at every look.
func sameWords(a, b string) bool {
	return a == b || figures.ReplaceAllString(a, "") == figures.ReplaceAllString(b, "")
}

// is is false while there is no observation.
func (o *observation) is(state driver.State) bool { return o != nil && o.State == state }

// needsFreshProof is true for the part of a step that may activate a site.
func (s *step) needsFreshProof() bool { return s.context.running && !s.watching }

// look returns a binding's latest observation, and keeps it fresh. It returns nil while there is none to trust.
func (s *step) look(b Binding) *observation {
	if s.needsFreshProof() {
		return s.lookEvery(b, refreshEvery)
	}
	return s.lookEvery(b, s.plan.Fencing.Recheck)
}

func (s *step) lookEvery(b Binding, pause time.Duration) *observation {
	t := s.tracker(b.ID)
	if b.Role == driver.RoleRecovery { // that role has no states
		return nil
	}
	// A rejoin can take minutes, and activates nothing. It must not hide its site from a failover.
	if t.acting != nil && !rewrites(t.acting.Action) {
		return nil
	}
	expired := t.seen != nil && s.now.Elapsed > t.seen.goodUntil
	if expired && s.needsFreshProof() {
		t.seen = nil
	}
	if t.looking == nil && (t.seen == nil || s.reached(t.seen.at+pause)) {
		t.looking = s.call(b, driver.Observe, s.plan.Fencing.VerifyTimeout)
		if t.seen != nil && !expired {
			// Otherwise two slow controllers might never both be fresh at one moment.
			t.seen.goodUntil = max(t.seen.goodUntil, t.looking.Deadline)
		}
	}
	return t.seen
}

// sees holds if a binding is observed in one of the states.
func (s *step) sees(b Binding, states ...driver.State) verdict {
	seen := s.look(b)
	switch {
	case seen == nil:
		return pending
	case slices.Contains(states, seen.State):
		return done
	case seen.State == driver.Unknown:
		return failedAt(b, Unobservable, "%s is %s", b.ID, seen)
	}
	return failedAt(b, UnexpectedState, "%s is %s", b.ID, seen)
}

// seeing is sees for a list of bindings.
func (s *step) seeing(states ...driver.State) func(Binding) verdict {
	return func(b Binding) verdict { return s.sees(b, states...) }
}

// answers holds if a binding is observed in any state but unknown.
func (s *step) answers(b Binding) verdict {
	seen := s.look(b)
	switch {
	case seen == nil:
		return pending
	case seen.State == driver.Unknown:
		return failedAt(b, Unobservable, "%s is %s", b.ID, seen)
	}
	return done
}

// shows tests the observation at hand. It asks for none.
func (s *step) shows(b Binding, state driver.State) bool { return s.tracker(b.ID).seen.is(state) }

// showing is shows for a list of bindings.
func (s *step) showing(state driver.State) func(Binding) bool {
	return func(b Binding) bool { return s.shows(b, state) }
}

// forget drops the observations of a site, those under way included. With roles, it drops only theirs.
func (s *step) forget(name string, roles ...driver.Role) {
	for _, b := range s.site(name).Bindings {
		if len(roles) == 0 || slices.Contains(roles, b.Role) {
			t := s.tracker(b.ID)
			t.seen, t.looking = nil, nil
		}
	}
}

// eagerly is the pause between observations of something that has been awaited since a moment.
// It is short at first, as most actions are quick.
func (s *step) eagerly(since time.Duration) time.Duration {
	return min(max((s.now.Elapsed-since)/4, 5*time.Millisecond), 250*time.Millisecond)
}

// seenStandby holds if every switchover binding of the site, and at least one, says that it is a standby.
func (s *step) seenStandby(site Site) verdict {
	bindings := site.With(driver.RoleSwitchover)
	if len(bindings) == 0 {
		return failed(UnexpectedState, "it has no switchover binding")
	}
	return allOf(bindings, s.seeing(driver.Standby))
}

// seenFenced holds if the site's fences are observed to confirm it.
func (s *step) seenFenced(site Site) verdict {
	return s.confirmed(site, each(site.Required(driver.RoleFence), s.verified))
}
