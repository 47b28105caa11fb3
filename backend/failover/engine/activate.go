package engine

import "holdfast/backend/failover/driver"

// This file makes the operation's site the active one.

// promotable holds unless the site is seen to be in no state to take over.
func (s *step) promotable(site Site) verdict {
	switchover, fences := site.With(driver.RoleSwitchover), site.Required(driver.RoleFence)
	v := all(atOnce(switchover, s.answers)...)
	switch {
	case !s.Status.Operation.Unfence:
		v = all(append(atOnce(fences, s.notFenced), v)...)
	case len(switchover) == 0:
		v = all(atOnce(fences, s.answers)...)
	default: // it runs already, or it can be switched on
		v = anyOf(v, all(atOnce(fences, s.answers)...))
	}
	rewinding := s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action == driver.Rejoin })
	v = all(v, all(atOnce(where(site.Bindings, needed), s.answers)...), rewinding)
	if v.failed() {
		return failed("site %s cannot be promoted: %s", site.Name, v.failure)
	}
	return v
}

// needed reports whether no site can be activated without the binding.
func needed(b Binding) bool { return b.Role == driver.RoleShield && b.Required && b.Always }

func (s *step) answers(b Binding) verdict {
	switch seen := s.look(b); {
	case seen == nil:
		return pending
	case seen.State == driver.Unknown:
		return failed("%s is %s", b.ID, seen)
	}
	return done
}

func (s *step) notFenced(b Binding) verdict {
	switch seen := s.look(b); {
	case seen == nil:
		return pending
	case seen.State == driver.Fenced:
		return failed("%s is fenced, and the plan does not set unfence_on_promote", b.ID)
	case seen.State == driver.Unknown && s.Status.binding(b).Held:
		return s.presumedLifted(s.site(b.Site), b)
	}
	return done
}

// awaitFences keeps a fence or a demotion that is still on its way from stopping the site after it is restored.
func (s *step) awaitFences(site Site) verdict {
	stopping := s.settled(func(i Intent) bool {
		return i.Site == site.Name && (i.Action == driver.Fence || i.Action == driver.Demote || i.Action == driver.Rejoin)
	})
	return all(stopping, s.neighboursDone(site, driver.Fence))
}

func (s *step) unfence(site Site) verdict {
	if !s.Status.Operation.Unfence {
		return done
	}
	leave := s.othersStopped()
	return all(inTurn(site.With(driver.RoleFence), func(b Binding) verdict {
		// While it is being lifted there is no observation, and the last one stands.
		seen, lifting := s.look(b), s.target(b.ID).attempt != nil
		if seen != nil && seen.State == driver.Unknown || seen == nil && lifting && s.Status.binding(b).State == Unknown {
			if v := s.presumedLifted(site, b); !v.failed() {
				return v
			}
		}
		return s.ensure(b, driver.Unfence, all(leave, s.neighboursRelease(b)))
	})...)
}

// presumedLifted judges a fence that cannot be observed. A dead BMC must not keep a site that plainly runs from serving.
func (s *step) presumedLifted(site Site, b Binding) verdict {
	switch held := s.Status.binding(b).Held; {
	case b.Class == driver.Compute && (held || b.Required):
		return s.seenRunning(site)
	case held:
		return failed("%s cannot be observed, and was last seen fenced", b.ID)
	}
	return done
}

func (s *step) seenRunning(site Site) verdict {
	return anyOf(atOnce(site.With(driver.RoleSwitchover), func(b Binding) verdict {
		return anyOf(s.sees(b, driver.Active), s.sees(b, driver.Standby))
	})...)
}

func (s *step) promote(site Site) verdict {
	leave := s.othersStopped()
	return all(inTurn(site.With(driver.RoleSwitchover), func(b Binding) verdict { return s.ensure(b, driver.Promote, leave) })...)
}

func (s *step) point(Site) verdict {
	s.othersStopped() // a service may take hours to mend, and the fences must hold meanwhile
	v := all(atOnce(s.plan.Services, func(b Binding) verdict { return s.drive(b, driver.Point) })...)
	s.Serving = v.holds
	return v
}
