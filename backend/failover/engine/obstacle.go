package engine

import "holdfast/backend/failover/driver"

// An observation may say that an action would fail: a BMC does not allow ForceOff, or a proxy has no server for a
// site. A failover heeds that before it stops anything. It still makes the call once it is under way.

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
func (s *step) couldLeave(state driver.State) func(Binding) verdict {
	return func(b Binding) verdict {
		if seen := s.look(b); seen.is(state) && seen.Obstacle != "" {
			return failedAt(b, Unobservable, "%s would stay %s: %s", b.ID, state, seen.Obstacle)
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
