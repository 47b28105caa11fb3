package engine

import (
	"fmt"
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

// sighting is the answer to one observation.
type sighting struct {
	driver.Answer
	// It was made after asked and before at, through the node by.
	asked, at, goodUntil time.Duration
	by                   string
	// words is Detail, or an earlier one of the same state. Reasons are written down, and a detail may change at every look.
	words   string
	wordsAt time.Duration
}

// Sighted returns what an observation of a binding with the role has shown. A failure and nonsense both show nothing.
func (r Result) Sighted(role driver.Role) driver.Answer {
	switch {
	case r.Failure != "":
		return driver.Answer{State: driver.Unknown, Detail: r.Failure}
	case !role.Answers(r.State):
		return driver.Answer{State: driver.Unknown, Detail: fmt.Sprintf("%.40q is no state of a %s binding", r.State, role)}
	}
	return r.Answer
}

// wordsLife is how long the same words describe a state.
const wordsLife = time.Minute

func newSighting(now Now, call *Call, result Result, earlier *sighting) *sighting {
	answer := result.Sighted(call.Binding.Role)
	// A node that was frozen while the answer waited must not take it for a fresh one.
	at := min(now.Elapsed, call.Deadline)
	seen := &sighting{Answer: answer, by: call.Node, asked: call.decided, at: at, goodUntil: at + proofLife, words: answer.Detail, wordsAt: at}
	if earlier != nil && earlier.State == seen.State && earlier.Site == seen.Site && at < earlier.wordsAt+wordsLife {
		seen.words, seen.wordsAt = earlier.words, earlier.wordsAt
	}
	return seen
}

func (s *sighting) String() string {
	said := string(s.State)
	if s.State == driver.Pointed {
		said += map[bool]string{true: " at no site", false: " at site "}[s.Site == ""] + s.Site
	}
	if s.words != "" {
		said += " (" + s.words + ")"
	}
	return said
}

// look returns a binding's latest observation, and keeps it fresh. It returns nil while there is none to trust.
func (s *step) look(b Binding) *sighting {
	if s.context.running {
		return s.lookEvery(b, refreshEvery)
	}
	return s.lookEvery(b, s.plan.Fencing.Recheck)
}

func (s *step) lookEvery(b Binding, pause time.Duration) *sighting {
	t := s.target(b.ID)
	if t.acting != nil || b.Role == driver.RoleRecovery { // that role has no states
		return nil
	}
	// Outside an operation nothing is activated, so nothing needs proof.
	if s.context.running && t.seen != nil && s.now.Elapsed > t.seen.goodUntil {
		t.seen = nil
	}
	if t.looking == nil && (t.seen == nil || s.reached(t.seen.at+pause)) {
		t.looking = s.call(b, driver.Observe, s.plan.Fencing.VerifyTimeout)
		if t.seen != nil {
			// Otherwise two slow controllers might never both be fresh at one moment.
			t.seen.goodUntil = max(t.seen.goodUntil, t.looking.Deadline)
		}
	}
	return t.seen
}

// sees holds if a binding is observed in the state.
func (s *step) sees(b Binding, state driver.State) verdict {
	switch seen := s.look(b); {
	case seen == nil:
		return pending
	case seen.State != state:
		return failed("%s is %s", b.ID, seen)
	}
	return done
}

// showing returns a test of the observation at hand. It asks for none.
func (s *step) showing(state driver.State) func(Binding) bool {
	return func(b Binding) bool {
		seen := s.target(b.ID).seen
		return seen != nil && seen.State == state
	}
}

func (s *step) showsOff(b Binding) bool { return isCompute(b) && s.showing(driver.Fenced)(b) }

// forget drops the observations of a site, those under way included. With roles, it drops only theirs.
func (s *step) forget(name string, roles ...driver.Role) {
	for _, b := range s.site(name).Bindings {
		if t := s.target(b.ID); len(roles) == 0 || slices.Contains(roles, b.Role) {
			t.seen, t.looking = nil, nil
		}
	}
}

// eagerly is the pause between observations of something that was asked for at a moment: short at first, as most actions are quick.
func (s *step) eagerly(since time.Duration) time.Duration {
	return min(max((s.now.Elapsed-since)/4, 5*time.Millisecond), 250*time.Millisecond)
}

// seenStandby holds if every switchover binding of the site, and at least one, says that it is a standby.
func (s *step) seenStandby(site Site) verdict {
	bindings := site.With(driver.RoleSwitchover)
	if len(bindings) == 0 {
		return failed("it has no switchover binding")
	}
	return all(atOnce(bindings, func(b Binding) verdict { return s.sees(b, driver.Standby) })...)
}

// seenFenced holds if the site's fences are observed to confirm it.
func (s *step) seenFenced(site Site) verdict {
	return s.confirmed(site, atOnce(site.Required(driver.RoleFence), func(b Binding) verdict { return s.sees(b, driver.Fenced) }))
}
