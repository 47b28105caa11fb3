package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// This file is a failover's first stage, which leaves the owner as it is. An owner that serves is stopped only
// when all that must follow has just been checked. One that is down has nothing to lose, so fewer checks apply.

func (s *step) check(site Site) verdict {
	op := s.Status.Operation
	s.checked = moment{op.Number, s.now.Elapsed}
	if why := s.calledOff(); why != "" {
		return s.end(failed(CalledOff, "it was called off before anything was fenced, as %s", why))
	}
	site, chosen := s.chooseSite(site)
	promotable := s.promotableAfterFence(site)
	if promotable.failed() && !op.Supersedes && op.Alarm.Trigger == "" && s.Status.Blocked == "" {
		return s.end(promotable)
	}
	dependencies := s.dependenciesMet(site)
	if site.Name == op.From {
		restorable := all(promotable, s.neighboursWouldAllow(site))
		op.noteWilling(restorable)
		return all(chosen, dependencies, restorable, s.ownerIsReady(nil), s.nobodyStandsIn())
	}
	able := all(chosen, promotable, s.ready(site, s.sinceFencedByAnother(), nil), s.synchronyIsChecked())
	down := s.ownerIsDown()
	able = thenIfHolds(able, anyOf(down, all(s.wouldFinish(site), s.wouldNotBeUndone(site))))
	s.tellNeighbours(site, able, down)
	v := all(dependencies, able)
	if v.holds {
		v = thenIfHolds(s.fencesFor(site, s.mayFence), anyOf(down, s.feedersWouldLeave()))
	}
	if able.holds && !v.holds && len(s.Neighbours) > 0 {
		s.fenceThirdSitesEarly(site)
	}
	if !v.holds || down.holds {
		return v
	}
	return anyOf(down, s.bystandersSettled(site, s.fenceSite))
}

// tellNeighbours records how far the failover could get, were it not for other plans.
func (s *step) tellNeighbours(site Site, able, down verdict) {
	op := s.Status.Operation
	butForNeighbours := all(s.bystandersSettled(site, s.canBeFenced), s.fencesFor(site, s.keepsQuorum))
	op.noteWilling(thenIfHolds(able, anyOf(down, butForNeighbours)))
	if len(s.Neighbours) == 0 {
		return
	}
	op.ThirdSiteRuns = op.Willing && !anyOf(down, s.bystandersSettled(site, s.seenFenced)).holds
	s.noteOwnerGone()
}

// fenceThirdSitesEarly is for a failover that waits for other plans, which may be waiting for just that.
// A fence that has failed makes it unwilling, and is tried on all the same.
func (s *step) fenceThirdSitesEarly(site Site) {
	hasBegun := slices.ContainsFunc(s.bystanders(site), func(other Site) bool {
		return slices.ContainsFunc(other.Bindings, s.fencing)
	})
	if hasBegun || s.Status.Operation.ThirdSiteRuns && s.willMove(s.asNeighbour(), &company{}) {
		s.bystandersSettled(site, s.fenceSite)
	}
}

// nobodyStandsIn keeps an automatic recovery of the owner from fencing a site that somebody has made active meanwhile.
func (s *step) nobodyStandsIn() verdict {
	if s.Status.Operation.Alarm.Trigger != Recovery {
		return done
	}
	return allOf(s.plan.sitesBut(s.Status.Owner), func(site Site) verdict {
		active := anyOf(each(site.With(driver.RoleSwitchover), s.seeing(driver.Active))...)
		fenced := s.seenFenced(site)
		switch {
		case active.failed() || fenced.holds || s.Status.Owes(site.Name):
			return done
		case active.pending() || fenced.pending():
			return pending
		}
		standsIn := failed(SiteAlive, "may have newer data; fail over by hand to the site that is to stay")
		return standsIn.as(SiteAlive, site, "site %s has been made active, and %s")
	})
}

// stillChecked repeats the check for an owner that has served on since, as when its fence failed at first.
func (s *step) stillChecked() verdict {
	op := s.Status.Operation
	stopsOwner := op != nil && op.Kind == Failover && op.Stage == stopOthers && op.Site != op.From
	if !stopsOwner || s.isSince(s.checked, s.now.Elapsed-proofLife) {
		return done
	}
	site := s.site(op.Site)
	able := all(s.promotable(site), s.ready(site, s.now.Elapsed, nil), s.canServe(site))
	if s.deadManIsRunningOut() { // so it would cost an outage to wait for a fence that cannot work
		able = all(able, s.wouldFinish(site), s.fencesFor(site, s.mayFence))
	}
	able = anyOf(s.ownerIsDown(), all(able, s.bystandersSettled(site, s.canBeFenced)))
	return thenIfHolds(able, s.synchronyIsChecked())
}

// deadManIsRunningOut reports whether an owner that is no longer fed has a dead-man that may yet close it.
func (s *step) deadManIsRunningOut() bool {
	mayBeArmed := func(b Binding) bool {
		s.look(b)
		state := s.tracker(b.ID).lastKnown
		return state != driver.Disarmed && state != driver.Tripped
	}
	return s.plan.Fencing.SelfFence.Enabled && slices.ContainsFunc(s.owner().With(driver.RoleDeadMan), mayBeArmed)
}

// stopOthers holds back once the check no longer holds. It gives the failover up if to wait would close the owner,
// or if nobody has asked for it: another site may do, or it may be needed no more.
func (s *step) stopOthers(Site) verdict {
	s.sinceFencedByAnother()
	v := s.othersStopped()
	checked := s.stillChecked()
	s.Status.Operation.noteWilling(checked)
	if len(s.Neighbours) > 0 {
		s.noteOwnerGone()
	}
	if v.failed() && !checked.failed() && s.servesOn() {
		if why := s.calledOff(); why != "" {
			s.abandon(failed(CalledOff, "it was called off, as %s", why))
			return pending
		}
	}
	switch {
	case v.holds || !checked.failed():
		return v
	case s.Status.Operation.Alarm.Trigger == "" && !s.deadManIsRunningOut():
		return checked
	}
	s.abandon(checked)
	return pending
}

// servesOn reports whether the owner that a failover is leaving is seen to serve, and could be kept open.
func (s *step) servesOn() bool {
	op := s.Status.Operation
	if op.Site == op.From || !s.ownerIsDown().failed() {
		return false
	}
	return !s.deadManIsRunningOut() || allOf(s.owner().With(driver.RoleDeadMan), s.answers).holds
}

// thenIfHolds gives a failure at once. Both verdicts have been judged, so their observations are made side by side.
func thenIfHolds(first, then verdict) verdict {
	if !first.holds {
		return first
	}
	return then
}

func (o *Operation) noteWilling(v verdict) {
	if !v.pending() {
		o.Willing = v.holds
	}
}

// wouldFinish holds if the owner can be proved stopped, and the site can then be made to serve.
func (s *step) wouldFinish(site Site) verdict {
	owner := s.owner()
	callable := s.callableAfter(s.Status.sitesToFence(s.plan, site.Name))
	fences := s.confirmed(owner, each(owner.Required(driver.RoleFence), func(b Binding) verdict {
		return all(s.usable(b), callable(b))
	}))
	deadMan := all(s.deadManWouldClose(owner), s.shieldsAnswer(site))
	quiet := s.settled(func(i Intent) bool {
		return i.Site == owner.Name && i.Action.Activates() && !s.goesDownWith(owner, i.Node)
	})
	return all(anyOf(fences, deadMan), quiet, s.canServe(site), s.keepsItsCallers(site, callable), s.replicationIsKnown())
}

// wouldNotBeUndone is wouldStayAt for an operator's failover. The nodes of a site that it opens may come with that.
func (s *step) wouldNotBeUndone(site Site) verdict {
	stays := s.wouldStayAt(site)
	if stays.holds || s.Status.Operation.Alarm.Trigger != "" {
		return done
	}
	if !s.liftsFencesOf(site) {
		return stays
	}
	return anyOf(stays, anyOf(each(site.With(driver.RoleFence), s.seeing(driver.Fenced))...).quietly())
}

// usable holds if a fence answers, and is not broken.
func (s *step) usable(fence Binding) verdict {
	seen := s.look(fence)
	switch {
	case seen == nil:
		return pending
	case seen.State == driver.Unknown:
		return notVerified(fence, driver.Fence, seen, "")
	case seen.State == driver.Fenced && (s.shouldHaveStopped(s.site(fence.Site)) || s.isBroken(fence)):
		return s.believed(fence)
	case seen.State == driver.Unfenced && seen.Obstacle != "":
		return failedAt(fence, FenceNotVerified, "fence %s would fail: %s", fence.ID, seen.Obstacle)
	case seen.State == driver.Unfenced && s.hasFailed(fence):
		return s.tracker(fence.ID).attempt.verdict
	}
	return done
}

// hasFailed reports whether a fence has been tried in vain. The owner's gets half of its dead-man's time for that.
func (s *step) hasFailed(fence Binding) bool {
	a := s.tracker(fence.ID).attempt
	if !s.fencing(fence) || !a.verdict.failed() {
		return false
	}
	unfedSince := a.startedAt
	if s.isSince(s.checked, 0) {
		unfedSince = s.checked.at
	}
	return fence.Site != s.Status.Owner || s.reached(unfedSince+s.plan.Fencing.SelfFence.After/2)
}

// bystanders lists the sites that neither own the plan nor are to.
func (s *step) bystanders(site Site) []Site {
	return where(s.plan.sitesBut(site.Name), func(other Site) bool { return other.Name != s.Status.Owner })
}

// bystandersSettled is othersStopped for those sites alone, with a given way to fence one.
func (s *step) bystandersSettled(site Site, fence func(Site) verdict) verdict {
	return allOf(s.bystanders(site), func(other Site) verdict {
		v, verified := s.stopWith(other, fence)
		if v.holds && !verified {
			return s.shieldsAnswer(site)
		}
		return v
	})
}

// canBeFenced foresees fenceSite.
func (s *step) canBeFenced(site Site) verdict {
	return s.confirmed(site, each(site.Required(driver.RoleFence), s.usable))
}

// sitesToFence lists those that the failover is sure to fence.
func (s *Status) sitesToFence(plan *Plan, target string) []Site {
	return where(plan.sitesBut(target), func(other Site) bool {
		return other.Name == s.Owner || plan.Fencing.UnfenceOnPromote && !s.isGone(plan, other)
	})
}

// fencesFor holds if enough fences pass a test, used together, to confirm all that a failover to a site must fence.
func (s *step) fencesFor(target Site, passes func(b Binding, with []Binding) verdict) verdict {
	sites := s.Status.sitesToFence(s.plan, target.Name)
	isUnproven := func(site Site) bool { return !s.isGone(site) && s.seenStandby(site).failed() }
	var together []Binding
	for _, site := range slices.Concat(sites, where(s.bystanders(target), isUnproven)) {
		together = append(together, s.sureFences(site)...)
	}
	may := func(b Binding) verdict { return passes(b, together) }
	return allOf(sites, func(site Site) verdict { return s.confirmed(site, each(site.Required(driver.RoleFence), may)) })
}
