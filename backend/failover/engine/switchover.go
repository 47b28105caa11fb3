package engine

import (
	"math"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// leastCatchUp is how long a switchover's target has to catch up, unless the verify timeout is longer.
// The plan takes no writes meanwhile.
const leastCatchUp = 10 * time.Second

func (s *step) catchUpTime() time.Duration { return max(leastCatchUp, s.plan.Fencing.VerifyTimeout) }

// keepingUp refuses a switchover that could only be abandoned, or that could not finish.
func (s *step) keepingUp(site Site) verdict {
	near := allOf(site.With(driver.RoleReadiness), func(b Binding) verdict { return s.isNear(site, b) })
	near = thenIfHolds(near, s.hasFollowed(site))
	following := all(near, s.seenStandby(site)).as(NotReady, site, "site %s is not keeping up: %s")
	return s.endIfFailed(all(
		s.dependenciesMet(site),
		following,
		s.promotable(site),
		s.canServe(site),
		s.quiet(site),
		s.quiet(s.owner()),
		s.synchronyIsChecked(),
		s.wouldStayAt(site),
		allOf(s.owner().With(driver.RoleSwitchover), s.couldBeDemoted),
		allOf(s.bystanders(site), s.seenStopped),
	))
}

// wouldStayAt fails for a site that an automatic failover would fence as soon as it owns the plan.
func (s *step) wouldStayAt(site Site) verdict {
	if s.plan.Automatic.Failover && s.gateForOwner(&s.Status) == "" && s.silenceOf(site.Name) > 0 {
		silent := failed(CannotPromote, "start one, or pause the plan")
		return silent.as(CannotPromote, site, "no node answers at site %s, so the plan would fail over from it; %s")
	}
	return done
}

// couldBeDemoted fails for a server that has stopped by itself and needs no lease. Nothing could show that a demotion
// has had any effect on it, and it might start in its active role again.
func (s *step) couldBeDemoted(role Binding) verdict {
	if s.look(role).is(driver.Stopped) && !s.plan.Fencing.BootsFenced {
		const message = "%s has stopped, and might start as active again; use `holdfast plan failover`, which fences it"
		return failedAt(role, UnexpectedState, message, role.ID)
	}
	return s.answers(role)
}

// isNear holds if the site could catch up in time.
func (s *step) isNear(site Site, b Binding) verdict {
	if v := s.sees(b, driver.Ready); !v.holds {
		return v
	}
	if doubt := s.doubtAbout(site); doubt != "" {
		return failedAt(b, LagUnknown, "%s does not know its lag, as %s", b.ID, doubt)
	}
	lag := s.lagOf(b, s.look(b), s.now.Elapsed)
	if math.IsNaN(lag) || lag > max(b.MaxLagSeconds, s.catchUpTime().Seconds()) {
		return failedAt(b, LagExceeded, "%s lags too far, or does not know its lag", b.ID)
	}
	isParted := s.tracker(b.ID).givesOwnerSign && s.look(b).OwnerSign != driver.OwnerAnswers
	if isParted && s.look(b).LagUntilNow && lag > roundedLag.Seconds() {
		return failedAt(b, LagExceeded, "%s lags, and does not hear from the owner", b.ID)
	}
	return done
}

// demoted undoes the promotions last first, as each may rest on the one before: a database on its disk.
func (s *step) demoted(owner Site) verdict {
	roles := slices.Clone(owner.With(driver.RoleSwitchover))
	slices.Reverse(roles)
	return all(all(inTurn(roles, s.driving(driver.Demote))...), s.quiet(owner))
}

// catchUp holds once the site has all that the demoted owner wrote.
func (s *step) catchUp(site Site) verdict {
	waiting := timer{what: "catching up", number: s.Status.Operations}
	if stopped := s.othersStopped(); !stopped.holds {
		s.keep(waiting)
		return stopped
	}
	s.sinceStopped()
	var written *uint64
	if roles := s.owner().With(driver.RoleSwitchover); len(roles) == 1 {
		written = s.look(roles[0]).Position
	}
	since := s.since(waiting)
	tellers := site.With(driver.RoleReadiness)
	if roles := site.With(driver.RoleSwitchover); len(tellers) == 0 && len(roles) == 1 {
		tellers = roles
	}
	v := allOf(tellers, func(b Binding) verdict {
		if s.holdsAll(b, s.lookEvery(b, s.eagerly(since)), written) {
			return done
		}
		return pending
	})
	if !v.holds && s.reached(since+s.catchUpTime()) {
		late := failed(NotReady, "within %s", s.catchUpTime())
		return late.as(NotReady, site, "site %s did not catch up %s")
	}
	return s.withProof(all(v, s.seenStandby(site)), noLoss(site))
}

// holdsAll compares positions in the log where both are known, and else wants no lag of a binding that measures one.
func (s *step) holdsAll(b Binding, seen *observation, written *uint64) bool {
	if b.Role == driver.RoleSwitchover {
		return seen != nil && (written == nil || seen.Position == nil || *seen.Position >= *written)
	}
	if !seen.is(driver.Ready) {
		return false
	}
	if s.reportsLog(b) && written != nil && seen.Position != nil {
		return *seen.Position >= *written
	}
	return s.lagOf(b, seen, s.now.Elapsed) == 0
}

// abandon turns a switchover or a failover that has not changed the owner into that owner's restoration.
func (s *step) abandon(cause verdict) {
	op := s.Status.Operation
	s.trouble("Giving up, and restoring site %s: %s", op.From, cause.message())
	if op.Kind == Failover {
		op.WasFailover, op.Unfence, op.Override = true, true, nil
		s.Status.Attestations = nil
		s.Status.reinstate(op.From)
		if s.Status.Breaker.Cooling == op.Number { // nothing has moved
			s.Status.Breaker.Cooling = 0
		}
	}
	op.Kind, op.Site, op.Stage, op.Abandons = Abort, op.From, stagesOf[Abort][0], true
	op.Failure, op.Cause = cause.message()+"; site "+op.From+" stays the owner", cause.reason
	s.Status.unblock()
	s.Status.beginEpoch()
	s.enterContext()
	s.Wait = 0
}

// untouched is the proof for restoring the owner of an abandoned move, during which that owner has served or been
// demoted, and which has activated no other site.
// So a target that has died halfway must not keep the owner down; only one that runs does.
func (s *step) untouched(site Site) verdict {
	if gone := s.staysGone(site); !gone.failed() {
		return gone
	}
	return all(s.inPlace(site).as(SiteUnproven, site, "site %s does not own the plan, and %s"), s.quiet(site))
}

func (s *step) rejoinOld(Site) verdict {
	op := s.Status.Operation
	old := s.site(op.From)
	v := all(inTurn(old.With(driver.RoleSwitchover), s.driving(driver.Rejoin))...)
	if v.holds {
		v = s.rejoined(old)
	}
	message := "site " + op.Site + " is active, but site %s has not rejoined it: %s; " +
		"mend that, and run `holdfast plan standby`"
	return s.endIfFailed(v.as(ActionNotVerified, old, message))
}
