package engine

import (
	"math"
	"time"

	"holdfast/backend/failover/driver"
)

// leastCatchUp is how long a switchover's target has to catch up, unless the verify timeout is longer. The plan takes no writes meanwhile.
const leastCatchUp = 10 * time.Second

func (s *step) catchUpTime() time.Duration { return max(leastCatchUp, s.plan.Fencing.VerifyTimeout) }

// keepingUp refuses a switchover that could only be abandoned.
func (s *step) keepingUp(site Site) verdict {
	owner := s.site(s.Status.Owner)
	others := where(s.plan.sitesBut(site.Name), func(other Site) bool { return other.Name != owner.Name && !s.isGone(other) })
	near := atOnce(site.With(driver.RoleReadiness), func(b Binding) verdict {
		v := s.sees(b, driver.Ready)
		if v.holds {
			if lag := s.lagOf(site, s.look(b), s.now.Elapsed); math.IsNaN(lag) || lag > max(b.MaxLagSeconds, s.catchUpTime().Seconds()) {
				v = failed("%s lags too far, or does not know its lag", b.ID)
			}
		}
		return v
	})
	following := all(append(near, s.seenStandby(site))...)
	if following.failed() {
		following = failed("site %s is not keeping up: %s", site.Name, following.failure)
	}
	return s.endIfFailed(all(
		s.dependenciesMet(site), following, s.promotable(site), s.quiet(site),
		all(atOnce(owner.With(driver.RoleSwitchover), s.answers)...), all(atOnce(others, s.seenStopped)...),
	))
}

func (s *step) demoted(owner Site) verdict {
	return all(all(inTurn(owner.With(driver.RoleSwitchover), func(b Binding) verdict { return s.drive(b, driver.Demote) })...), s.quiet(owner))
}

// catchUp holds once the site has all that the demoted owner wrote.
func (s *step) catchUp(site Site) verdict {
	waiting := timer{what: "catching up", number: s.Status.Epoch}
	if stopped := s.othersStopped(); !stopped.holds {
		s.keep(waiting)
		s.forget(site.Name, driver.RoleReadiness)
		return stopped
	}
	var written *uint64
	if roles := s.site(s.Status.Owner).With(driver.RoleSwitchover); len(roles) == 1 {
		written = s.look(roles[0]).Position
	}
	since := s.since(waiting)
	v := all(atOnce(site.With(driver.RoleReadiness), func(b Binding) verdict {
		switch seen := s.lookEvery(b, s.eagerly(since)); {
		case seen == nil || seen.State != driver.Ready:
		case written != nil && seen.Position != nil && *seen.Position >= *written:
			return done
		case (written == nil || seen.Position == nil) && s.lagOf(site, seen, s.now.Elapsed) == 0:
			return done
		}
		return pending
	})...)
	if !v.holds && s.reached(since+s.catchUpTime()) {
		return failed("site %s did not catch up within %s", site.Name, s.catchUpTime())
	}
	return s.testify(all(v, s.seenStandby(site)), noLoss(site))
}

// abandon turns a switchover that has not changed the owner into that owner's restoration.
func (s *step) abandon(cause verdict) {
	op := s.Status.Operation
	s.trouble("Giving up, and restoring site %s: %s", op.From, cause.failure)
	op.Kind, op.Site, op.Stage, op.Abandons = Abort, op.From, stagesOf[Abort][0], true
	op.Failure = cause.failure + "; site " + op.From + " stays the owner"
	s.Status.beginEpoch()
	s.Wait = 0
}

// untouched is the proof for restoring the owner of an abandoned switchover. That began by verifying the site, and
// asked nothing of it since. So a target that has died halfway must not keep the owner down; only one that is seen running does.
func (s *step) untouched(site Site) verdict {
	v := s.inPlace(site)
	if v.failed() {
		v = failed("site %s does not own the plan, and %s", site.Name, v.failure)
	}
	return all(v, s.quiet(site))
}

func (s *step) rejoinOld(Site) verdict {
	op := s.Status.Operation
	v := all(inTurn(s.site(op.From).With(driver.RoleSwitchover), func(b Binding) verdict { return s.drive(b, driver.Rejoin) })...)
	if v.failed() {
		return s.end(failed("site %s is active, but site %s has not rejoined it: %s; mend that, and run `holdfast plan standby`", op.Site, op.From, v.failure))
	}
	return v
}
