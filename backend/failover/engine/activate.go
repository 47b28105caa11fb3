package engine

import "holdfast/backend/driver"

// This file makes the operation's site the active one.

// promotable holds unless the site is seen to be in no state to take over.
func (s *step) promotable(site Site) verdict {
	switchover, fences := site.With(driver.RoleSwitchover), site.RequiredFences()
	v := all(atOnce(switchover, s.answers)...)
	switch {
	case !s.Status.Operation.Unfence:
		v = all(append(atOnce(fences, s.notFenced), v)...)
	case len(switchover) == 0:
		v = all(atOnce(fences, s.answers)...)
	default: // it runs already, or it can be switched on
		v = anyOf(v, all(atOnce(fences, s.answers)...))
	}
	if v.failed() {
		return failed("site %s cannot be promoted: %s", site.Name, v.failure)
	}
	return v
}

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
		site, _ := s.plan.Site(b.Site)
		return s.presumedLifted(site, b)
	}
	return done
}

// awaitFences keeps a fence that is still on its way from stopping the site after it is restored.
func (s *step) awaitFences(site Site) verdict {
	return s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action == driver.Fence })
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
		return s.ensure(b, driver.Unfence, leave)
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
	return all(atOnce(s.plan.Services, func(b Binding) verdict { return s.drive(b, driver.Point) })...)
}
