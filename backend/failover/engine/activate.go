package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// This file makes the operation's site the active one.

// awaitFences keeps a fence or a demotion that is still on its way from stopping the site after it is restored.
func (s *step) awaitFences(site Site) verdict {
	stopping := s.settled(askedOf(site.Name, driver.Fence, driver.Demote, driver.Rejoin, driver.Rebuild))
	return all(stopping, s.neighboursDone(site, driver.Fence))
}

func (s *step) unfence(site Site) verdict {
	if !s.Status.Operation.Unfence {
		return done
	}
	allowed := s.othersStopped()
	return all(inTurn(site.With(driver.RoleFence), func(b Binding) verdict {
		s.allowForBoot(b)
		// While it is being lifted there is no observation, and the last one stands.
		seen, lifting := s.look(b), s.tracker(b.ID).attempt != nil
		if seen.is(driver.Unknown) || seen == nil && lifting && s.Status.binding(b).State == Unknown {
			if v := s.presumedLifted(site, b); !v.failed() {
				return v
			}
		}
		return s.ensure(b, driver.Unfence, all(allowed, s.neighboursRelease(b)))
	})...)
}

// allowForBoot keeps an automatic failover from undoing an operator's command while the host that it started boots.
func (s *step) allowForBoot(fence Binding) {
	t := s.tracker(fence.ID)
	switchedOn := isCompute(fence) && t.attempts(driver.Unfence) && t.seen.is(driver.Unfenced)
	if switchedOn && s.Status.Operation.Alarm.Trigger == "" {
		s.silenceCountsFrom = t.seen.since + bootTime
	}
}

// presumedLifted judges a fence that cannot be observed. A dead BMC must not keep a site that runs from serving.
func (s *step) presumedLifted(site Site, b Binding) verdict {
	held := s.Status.binding(b).Held
	switch {
	case b.Class == driver.Compute && (held || b.Required):
		running := anyOf(each(site.With(driver.RoleSwitchover), s.seeing(driver.Active, driver.Standby))...)
		if running == no {
			return failedAt(b, Unobservable, "%s cannot be observed, and no binding shows the site running", b.ID)
		}
		return running
	case held:
		return failedAt(b, Unobservable, "%s cannot be observed, and was last seen fenced", b.ID)
	}
	return done
}

// arm opens the site's dead-men, which boot closed.
func (s *step) arm(site Site) verdict {
	deadMen := site.With(driver.RoleDeadMan)
	if len(deadMen) == 0 {
		return done
	}
	allowed := s.othersStopped()
	return allOf(deadMen, func(b Binding) verdict {
		action, mayOpen := s.wantedOf(b), all(allowed, s.neighboursLetOpen(b))
		if action == driver.Arm && mayOpen.holds && s.mayBeRunningOut(b) {
			return s.drive(b, action)
		}
		return s.ensure(b, action, mayOpen)
	})
}

// mayBeRunningOut reports whether a dead-man that reads armed may be so from a feed of long ago.
// It could then trip before the next feed arrives, with its site just promoted.
func (s *step) mayBeRunningOut(deadMan Binding) bool {
	t := s.tracker(deadMan.ID)
	return t.attempts(driver.Arm) || s.look(deadMan).is(driver.Armed) && !s.Status.Operation.Abandons
}

func (s *step) promote(site Site) verdict {
	allowed, roles := s.othersStopped(), site.With(driver.RoleSwitchover)
	if s.Status.Operation.Kind == Abort {
		allowed = all(allowed, s.ownerIsReady(nil))
	}
	v := untilFailure(roles, func(b Binding) verdict { // each may rest on the one before
		return s.ensure(b, driver.Promote, all(allowed, s.inSightOfPromotion(b), s.restsIfStuck(b)))
	})
	asked := slices.ContainsFunc(roles, func(b Binding) bool { return s.tracker(b.ID).attempts(driver.Promote) })
	if asked && s.Status.Handover.From != "" {
		s.Status.Handover.MayHaveServed = true
	}
	if v.holds {
		s.endHandover()
	}
	return v
}

// restsIfStuck lets each call of a blocked promotion run out before the next, if the plan may fail over from its site.
// While one is open the site may yet serve, so no other can be found ready to take its place.
func (s *step) restsIfStuck(b Binding) verdict {
	mayMoveOn := s.Status.Blocked != "" && s.gate(&s.Status) == "" && s.isStuck()
	if mayMoveOn && s.settled(askedThrough(b, driver.Promote)).pending() {
		return pending
	}
	return done
}

// inSightOfPromotion keeps a site that has just died from being asked: the other standbys would
// then have to be taken to lack its writes, and none could take over without an override.
func (s *step) inSightOfPromotion(b Binding) verdict {
	seen, outOfSight := s.look(b), timer{what: "out of sight", of: b.ID}
	if !seen.is(driver.Unknown) || s.tracker(b.ID).attempts(driver.Promote) {
		s.keep(outOfSight)
		return done
	}
	if s.lasted(outOfSight, s.plan.Fencing.VerifyTimeout) {
		return notVerified(b, driver.Promote, seen, "")
	}
	s.lookEvery(b, s.eagerly(s.since(outOfSight)))
	return pending
}

func (s *step) point(Site) verdict {
	s.othersStopped() // a service may take hours to mend, and the fences must hold meanwhile
	v := allOf(s.plan.Services, s.driving(driver.Point))
	s.Serving = v.holds
	if !v.holds {
		return v
	}
	return s.standbysFollow()
}
