package engine

import (
	"slices"

	"holdfast/backend/driver"
)

// watch is what a plan does between operations: it observes everything now and then, collects the
// fences that are owed, and keeps the services at the owner. It activates nothing.
func (s *step) watch() {
	for _, site := range s.plan.Sites {
		if s.Status.Owner != "" && site.Name != s.Status.Owner {
			s.watchForDrift(site)
		}
		if s.Status.Owes(site.Name) && s.collect(site).holds {
			s.dropAttempts(site.Bindings...)
		}
	}
	for _, b := range s.plan.Services {
		s.watchService(b)
	}
	for _, b := range s.plan.Bindings() {
		s.look(b)
	}
}

func (s *step) watchForDrift(site Site) {
	v, known := s.inPlace(site), s.Status.Site(site.Name)
	if v.pending() {
		return
	}
	if v.failed() && known.Drift == "" {
		s.trouble("Site %s does not own the plan, and %s", site.Name, v.failure)
	}
	known.Drift = v.failure
	if v.failed() && s.plan.Fencing.FenceOnDrift {
		s.owe(site)
	}
}

// inPlace fails if a site that is not the owner is seen running as if it were. Silence is not drift:
// a site that cannot be observed is unproven, and the next failover has to fence it.
func (s *step) inPlace(site Site) verdict {
	fenced := s.confirmed(site, atOnce(site.RequiredFences(), func(b Binding) verdict {
		if seen := s.look(b); seen != nil && seen.State == driver.Unknown {
			return done
		}
		return s.sees(b, driver.Fenced)
	}))
	active := anyOf(atOnce(site.With(driver.RoleSwitchover), func(b Binding) verdict { return s.sees(b, driver.Active) })...)
	standby := s.seenStandby(site)
	switch {
	case slices.Contains([]verdict{fenced, active, standby}, pending):
		return pending
	case standby.holds || s.seenFenced(site).holds:
		return done
	case active.holds:
		return failed("it is active")
	case fenced.failed() && !s.Status.Site(site.Name).Demoted:
		return failed("it is not fenced")
	}
	return done
}

// watchService points a service back at the owner. A proxy that restarts may forget where it was pointed.
func (s *step) watchService(b Binding) {
	seen := s.look(b)
	astray := s.Status.Owner != "" && seen != nil && seen.State == driver.Pointed && seen.Site != s.Status.Owner
	if (astray || s.target(b.ID).attempt != nil) && s.drive(b, driver.Point).holds {
		s.dropAttempts(b)
	}
}

func (s *step) dropAttempts(bindings ...Binding) {
	for _, b := range bindings {
		s.target(b.ID).attempt = nil
	}
}
