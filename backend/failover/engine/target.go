package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// This file foresees whether a site could be promoted, and made to serve.
//
// An observation may say that an action would fail: a BMC does not allow ForceOff, or a proxy has no server for a
// site. A failover heeds such an obstacle before it stops anything. It still makes the call once it is under way.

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
	v := allOf(roles, s.couldLeave(driver.Standby, driver.Stopped))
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
func (s *step) isShutOff(site Site) verdict { return s.isShutOffBy(site, site.With(driver.RoleFence)) }

// hostIsShutOff is isShutOff for the fences that explain the silence of a whole host.
func (s *step) hostIsShutOff(site Site) verdict {
	silences := func(b Binding) bool { return b.Class == driver.Compute || b.Class == driver.Network }
	return s.isShutOffBy(site, where(site.With(driver.RoleFence), silences))
}

func (s *step) isShutOffBy(site Site, fences []Binding) verdict {
	return anyOf(each(fences, func(b Binding) verdict {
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

// canServe holds if all that follows the change of owner answers: the site's dead-men and shields, and the services.
func (s *step) canServe(site Site) verdict {
	v := s.canBeOpened(site)
	if !s.liftsFencesOf(site) {
		v = all(v, s.staysUnfenced(site))
	}
	owes := func(other Site) bool { return s.Status.Owes(other.Name) }
	if slices.ContainsFunc(s.bystanders(site), owes) || s.plan.Fencing.NetworkOnly {
		v = all(v, s.shieldsAnswer(site))
	}
	services := allOf(s.plan.Services, func(b Binding) verdict {
		return s.couldPoint(b).as(ServiceNotPointed, site, "a service could not be pointed at site %s: %s")
	})
	return all(v.as(CannotPromote, site, "site %s cannot be promoted: %s"), services)
}

// canBeOpened holds if no fence and no dead-man would keep the site from its clients.
func (s *step) canBeOpened(site Site) verdict {
	v := allOf(site.With(driver.RoleDeadMan), s.couldLeave(driver.Tripped))
	if s.liftsFencesOf(site) {
		v = all(v, allOf(site.With(driver.RoleFence), s.couldBeLifted))
		v = all(anyOf(v, s.hostIsShutOff(site)), s.powerIsWired(site))
	} else {
		v = all(v, allOf(where(site.Bindings, cutsClientsOff), s.notFenced))
	}
	return all(v, s.neighboursWouldAllow(site))
}

// couldBeLifted fails for a fence that reports an obstacle, or that is out of sight and cannot be presumed lifted.
func (s *step) couldBeLifted(fence Binding) verdict {
	if !s.look(fence).is(driver.Unknown) {
		return s.couldLeave(driver.Fenced)(fence)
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

// ServedBy lists the sites that a service may have to point at. It returns nil for any other binding.
func (p *Plan) ServedBy(b Binding) (sites []string) {
	if b.Role != driver.RoleService {
		return nil
	}
	for _, site := range p.Sites {
		if !site.NeverPromote {
			sites = append(sites, site.Name)
		}
	}
	return sites
}

// couldLeave holds if a binding answers, unless it is in a state that it says it could not be brought out of.
func (s *step) couldLeave(states ...driver.State) func(Binding) verdict {
	return func(b Binding) verdict {
		if seen := s.look(b); seen != nil && seen.Obstacle != "" && slices.Contains(states, seen.State) {
			return failedAt(b, Unobservable, "%s would stay %s: %s", b.ID, seen.State, seen.Obstacle)
		}
		return s.answers(b)
	}
}

func (s *step) couldPoint(service Binding) verdict {
	if seen := s.look(service); seen != nil && seen.Obstacle != "" {
		return failedAt(service, ServiceNotPointed, "%s: %s", service.ID, seen.Obstacle)
	}
	return s.answers(service)
}

// servicesKnow fails if a service has no way to a site. It waits for none that has not said so before,
// as a proxy that is silent must not hold up the failover of an owner that is down.
func (s *step) servicesKnow(site Site) verdict {
	return allOf(s.plan.Services, func(b Binding) verdict {
		last := s.tracker(b.ID).last
		switch {
		case last == nil || last.Unservable[site.Name] == "":
			return done
		case s.look(b) == nil:
			return pending
		}
		return failedAt(b, ServiceNotPointed, "%s cannot point at it: %s", b.ID, last.Unservable[site.Name])
	})
}
