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
	able := all(chosen, promotable, s.ready(site, s.now.Elapsed, nil))
	down := s.ownerIsDown()
	able = thenIfHolds(able, anyOf(down, s.wouldFinish(site)))
	butForNeighbours := all(s.bystandersSettled(site, s.canBeFenced), s.fencesFor(site, s.keepsQuorum))
	op.noteWilling(thenIfHolds(able, anyOf(down, butForNeighbours)))
	if v := all(dependencies, able); !v.holds {
		return v
	}
	if v := s.fencesFor(site, s.mayFence); !v.holds || down.holds {
		return v
	}
	return anyOf(down, s.bystandersSettled(site, s.fenceSite))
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
	return anyOf(s.ownerIsDown(), all(able, s.bystandersSettled(site, s.canBeFenced)))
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

// stopOthers holds back once the check no longer holds. It gives the failover up if
// to wait would close the owner, or if nobody has asked for it: another site may do.
func (s *step) stopOthers(Site) verdict {
	v := s.othersStopped()
	checked := s.stillChecked()
	s.Status.Operation.noteWilling(checked)
	switch {
	case v.holds || !checked.failed():
		return v
	case s.Status.Operation.Alarm.Trigger == "" && !s.deadManIsRunningOut():
		return checked
	}
	s.abandon(checked)
	return pending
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

// liftsFencesOf reports whether the operation would take a site's fences off before it promotes it.
func (s *step) liftsFencesOf(site Site) bool {
	if op := s.Status.Operation; site.Name == op.Site {
		return op.Unfence
	}
	return s.plan.Fencing.UnfenceOnPromote || site.Name == s.Status.Owner
}

// promotable holds unless the site is seen to be in no state to take over.
func (s *step) promotable(site Site) verdict { return all(s.fitToPromote(site), s.notRewinding(site)) }

// promotableAfterFence does not wait for a rejoin that only the fence of an owner that is down can end.
func (s *step) promotableAfterFence(site Site) verdict {
	settled := s.notRewinding(site)
	outlastsFence := func(i Intent) bool {
		return i.Site == site.Name && rewrites(i.Action) && !s.goesDownWith(s.owner(), i.Node)
	}
	if !settled.holds && site.Name != s.Status.Owner && !slices.ContainsFunc(s.Status.Unsettled, outlastsFence) {
		settled = anyOf(settled, s.ownerIsDown())
	}
	return all(s.fitToPromote(site), settled)
}

func (s *step) notRewinding(site Site) verdict {
	v := s.settled(askedOf(site.Name, driver.Rejoin, driver.Rebuild))
	return v.as(CannotPromote, site, "site %s cannot be promoted: %s")
}

func (s *step) fitToPromote(site Site) verdict {
	roles, fences := site.With(driver.RoleSwitchover), site.Required(driver.RoleFence)
	v := allOf(roles, s.couldLeave(driver.Standby))
	switch {
	case !s.liftsFencesOf(site):
		v = all(allOf(fences, s.notFenced), v)
	case len(roles) == 0:
		v = allOf(fences, s.couldLeave(driver.Fenced))
	default: // it runs already, or it can be switched on
		v = anyOf(v, all(allOf(fences, s.couldLeave(driver.Fenced)), s.isShutOff(site)))
	}
	walls := where(site.Required(driver.RoleShield), func(b Binding) bool { return b.Always })
	v = all(v, s.hasData(site), allOf(walls, s.couldLeave(driver.Lowered)), s.servicesKnow(site))
	return v.as(CannotPromote, site, "site %s cannot be promoted: %s")
}

// hasData fails for a site that was asked to set its data aside, unless it is a ready standby all the same.
func (s *step) hasData(site Site) verdict {
	if !s.Status.Site(site.Name).Emptied {
		return done
	}
	ready := all(holdsIf(site.Has(driver.RoleReadiness)), allOf(site.With(driver.RoleReadiness), s.seeing(driver.Ready)))
	v := all(s.seenStandby(site), ready, s.settled(askedOf(site.Name, driver.Rebuild)))
	if v.failed() {
		return failed(CannotPromote, "it has not rejoined since its rebuild began")
	}
	return v
}

// isShutOff holds if one of the site's fences is on, which explains why its other bindings do not answer. A host that
// is silent behind a network fence may just as well hang. That chance is taken only if no owner is stopped for it.
func (s *step) isShutOff(site Site) verdict {
	return anyOf(each(site.With(driver.RoleFence), func(b Binding) verdict {
		fenced := s.sees(b, driver.Fenced)
		if b.Class == driver.Network && s.Status.Owner != "" && s.Status.Owner != site.Name {
			return thenIfHolds(fenced, s.ownerHasStopped())
		}
		return fenced
	})...).quietly()
}

func (s *step) notFenced(b Binding) verdict {
	seen := s.look(b)
	switch {
	case seen == nil:
		return pending
	case seen.State == driver.Fenced:
		return failedAt(b, CannotPromote, "%s is fenced, and the plan does not set unfence_on_promote", b.ID)
	case seen.State == driver.Unknown && s.Status.binding(b).Held:
		return s.presumedLifted(s.site(b.Site), b)
	}
	return done
}

// wouldFinish holds if the owner can be proved stopped, and the site can then be made to serve.
func (s *step) wouldFinish(site Site) verdict {
	owner := s.owner()
	callable := s.callableAfter(s.sitesToFence(site))
	fences := s.confirmed(owner, each(owner.Required(driver.RoleFence), func(b Binding) verdict {
		return all(s.usable(b), callable(b))
	}))
	deadMan := all(s.deadManWouldClose(owner), s.shieldsAnswer(site))
	quiet := s.settled(func(i Intent) bool {
		return i.Site == owner.Name && i.Action.Activates() && !s.goesDownWith(owner, i.Node)
	})
	return all(anyOf(fences, deadMan), quiet, s.canServe(site), s.keepsItsCallers(site, callable), s.replicationIsKnown())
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
	}
	return done
}

// canServe holds if all that follows the change of owner answers: the site's dead-men and shields, and the services.
func (s *step) canServe(site Site) verdict {
	v := allOf(site.With(driver.RoleDeadMan), s.answers)
	if s.liftsFencesOf(site) {
		v = all(v, allOf(site.With(driver.RoleFence), s.couldBeLifted))
		v = all(anyOf(v, s.isShutOff(site)), s.powerIsWired(site))
	} else {
		v = all(v, allOf(where(site.Bindings, cutsClientsOff), s.notFenced), s.staysUnfenced(site))
	}
	v = all(v, s.neighboursWouldAllow(site))
	owes := func(other Site) bool { return s.Status.Owes(other.Name) }
	if slices.ContainsFunc(s.bystanders(site), owes) || s.plan.Fencing.NetworkOnly {
		v = all(v, s.shieldsAnswer(site))
	}
	services := allOf(s.plan.Services, func(b Binding) verdict {
		return s.couldPoint(b).as(ServiceNotPointed, site, "a service could not be pointed at site %s: %s")
	})
	return all(v.as(CannotPromote, site, "site %s cannot be promoted: %s"), services)
}

// couldBeLifted fails for a fence that is out of sight, and cannot be presumed lifted.
func (s *step) couldBeLifted(fence Binding) verdict {
	if v := s.answers(fence); !v.failed() {
		return v
	}
	return s.presumedLifted(s.site(fence.Site), fence)
}

// powerIsWired fails for a site that answers while its power reads off. Such a fence would never read lifted.
func (s *step) powerIsWired(site Site) verdict {
	running := anyOf(each(site.With(driver.RoleSwitchover), s.seeing(driver.Active, driver.Standby))...)
	return allOf(where(site.Required(driver.RoleFence), isCompute), func(b Binding) verdict {
		switch {
		case running.failed() || !s.look(b).is(driver.Fenced) || !s.shouldHaveStopped(site):
			return done
		case running.pending():
			return pending
		}
		return failedAt(b, FenceBroken, "%s reads fenced, though the site answers", b.ID)
	})
}

// staysUnfenced holds once no fence is on its way to the site, and the watch will send none.
func (s *step) staysUnfenced(site Site) verdict {
	if s.Status.Owes(site.Name) {
		if v := s.seenPassive(site); v.failed() {
			return failed(CannotPromote, "it owes a fence, and is no verified standby")
		}
	}
	awaited := timer{what: "fence on its way", of: site.Name}
	v := all(s.settled(askedOf(site.Name, driver.Fence)), s.neighboursDone(site, driver.Fence))
	switch {
	case !v.holds:
		s.since(awaited)
	case s.timers[awaited] != nil: // it may have landed since the site was last seen
		delete(s.timers, awaited)
		s.forget(site.Name)
		s.Wait = 0
		return pending
	}
	return v
}

// neighboursWouldAllow holds unless another plan would keep one of the site's fences on, or its dead-man closed.
func (s *step) neighboursWouldAllow(site Site) verdict {
	v := allOf(site.With(driver.RoleDeadMan), s.neighboursWouldLetOpen)
	if s.liftsFencesOf(site) {
		v = all(allOf(site.With(driver.RoleFence), s.neighboursWouldRelease), v)
	}
	return v
}

// cutsClientsOff is true of the secondary fences that a promotion does not undo.
func cutsClientsOff(b Binding) bool {
	return b.Role == driver.RoleFence && !b.Required && b.Class != driver.Application
}

func (s *step) shieldsAnswer(site Site) verdict {
	return allOf(site.Required(driver.RoleShield), func(b Binding) verdict {
		return all(s.couldLeave(driver.Lowered)(b), s.settled(askedThrough(b, driver.Lower)))
	})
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
func (s *step) sitesToFence(site Site) []Site {
	return where(s.plan.sitesBut(site.Name), func(other Site) bool {
		return other.Name == s.Status.Owner || s.plan.Fencing.UnfenceOnPromote && !s.isGone(other)
	})
}

// fencesFor holds if enough fences pass a test, used together, to confirm all that a failover to a site must fence.
func (s *step) fencesFor(target Site, passes func(b Binding, with []Binding) verdict) verdict {
	sites := s.sitesToFence(target)
	var together []Binding
	for _, site := range sites {
		together = append(together, s.sureFences(site)...)
	}
	may := func(b Binding) verdict { return passes(b, together) }
	return allOf(sites, func(site Site) verdict { return s.confirmed(site, each(site.Required(driver.RoleFence), may)) })
}
