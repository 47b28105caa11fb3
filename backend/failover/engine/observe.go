package engine

import (
	"fmt"
	"time"

	"holdfast/backend/driver"
)

const (
	// verifyEvery is the pause between observations while an action is being verified.
	verifyEvery = 100 * time.Millisecond
	// refreshEvery is that pause for whatever else an operation rests on.
	refreshEvery = 2 * time.Second
	// proofLife is how long an observation counts, unless the next is already under way.
	proofLife = 5 * time.Second
)

// sighting is the answer to one observation.
type sighting struct {
	driver.Answer
	at, goodUntil time.Duration
}

func newSighting(now Now, call *Call, result Result) *sighting {
	answer := result.Answer
	if result.Failure != "" {
		answer = driver.Answer{State: driver.Unknown, Detail: result.Failure}
	} else if !call.Binding.Role.Answers(answer.State) {
		answer = driver.Answer{State: driver.Unknown, Detail: fmt.Sprintf("%.40q is no state of a %s binding", answer.State, call.Binding.Role)}
	}
	// A node that was frozen while the answer waited must not take it for a fresh one.
	at := min(now.Elapsed, call.Deadline)
	return &sighting{Answer: answer, at: at, goodUntil: at + proofLife}
}

func (s *sighting) String() string {
	said := string(s.State)
	if s.State == driver.Pointed {
		said += " at site " + s.Site
	}
	if s.Detail != "" {
		said += " (" + s.Detail + ")"
	}
	return said
}

// look returns a binding's latest observation, and keeps it fresh. It returns nil while there is none to trust.
func (s *step) look(b Binding) *sighting {
	if s.running {
		return s.lookEvery(b, refreshEvery)
	}
	return s.lookEvery(b, s.plan.Fencing.Recheck)
}

func (s *step) lookEvery(b Binding, pause time.Duration) *sighting {
	t := s.target(b.ID)
	if t.acting != nil {
		return nil
	}
	// Outside an operation nothing is activated, so nothing needs proof.
	if s.running && t.seen != nil && s.now.Elapsed > t.seen.goodUntil {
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

// forget drops the observations of a site, those under way included.
func (s *step) forget(name string) {
	site, _ := s.plan.Site(name)
	for _, b := range site.Bindings {
		t := s.target(b.ID)
		t.seen, t.looking = nil, nil
	}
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
	return s.confirmed(site, atOnce(site.RequiredFences(), func(b Binding) verdict { return s.sees(b, driver.Fenced) }))
}

// seenReady holds if the site lacks no more data than each of its readiness bindings accepts.
func (s *step) seenReady(site Site) verdict {
	return all(atOnce(site.With(driver.RoleReadiness), func(b Binding) verdict {
		switch seen := s.look(b); {
		case seen == nil:
			return pending
		case seen.State != driver.Ready:
			return failed("site %s is not ready: %s is %s", site.Name, b.ID, seen)
		case seen.LagSeconds == nil || *seen.LagSeconds < 0:
			return failed("site %s is not ready: %s does not know its lag", site.Name, b.ID)
		case *seen.LagSeconds > b.MaxLagSeconds:
			// Not the lag itself: it grows, and each new reason is a write.
			return failed("site %s is not ready: %s lags by more than the accepted %g s", site.Name, b.ID, b.MaxLagSeconds)
		}
		return done
	})...)
}
