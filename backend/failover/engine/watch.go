package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// watch is what a plan does between operations: it observes everything now and then, collects the fences that are
// owed, and keeps the shields, dead-men and services as they should be. It promotes nothing. With no owner it only observes.
func (s *step) watch() {
	for _, site := range s.plan.Sites {
		switch {
		case s.Status.Owner == "":
			if s.Status.Owes(site.Name) && all(s.seenFenced(site), s.quiet(site)).holds {
				s.Status.forgive(site.Name)
			}
		case site.Name == s.Status.Owner:
			s.watchDeadMen(site)
			s.watchSelfFence(site)
			s.watchReplication(site)
		default:
			s.watchForDrift(site)
			s.watchDebt(site)
		}
	}
	for _, b := range s.plan.Bindings() {
		switch seen := s.look(b); {
		case s.Status.Owner == "":
		case b.Role == driver.RoleShield:
			s.watchShield(b)
		case b.Role == driver.RoleService: // a proxy that restarts may forget where it was pointed
			s.maintain(b, driver.Point, seen != nil && seen.State == driver.Pointed && seen.Site != s.Status.Owner)
		}
	}
}

func (s *step) watchDebt(site Site) {
	if s.Status.Owes(site.Name) && !s.collect(site).holds {
		return
	}
	for _, b := range site.With(driver.RoleFence) {
		s.target(b.ID).attempt = nil
	}
}

func (s *step) watchForDrift(site Site) {
	v, known := s.inPlace(site), s.Status.Site(site.Name)
	if v.pending() || known.Retired && !known.lastSeen(driver.Active) {
		return
	}
	if v.failed() && known.Drift == "" {
		s.trouble("Site %s does not own the plan, and %s", site.Name, v.failure)
	}
	known.Drift, known.Retired = v.failure, false
	if v.failed() && s.plan.Fencing.FenceOnDrift && s.Status.Pause == nil {
		s.owe(site)
	}
}

// inPlace fails if a site that is not the owner is seen running as if it were. Silence is not drift:
// a site that cannot be observed is unproven, and the next failover has to fence it.
func (s *step) inPlace(site Site) verdict {
	fenced := s.confirmed(site, atOnce(site.Required(driver.RoleFence), func(b Binding) verdict {
		if seen := s.look(b); seen != nil && seen.State == driver.Unknown {
			return done
		}
		return s.sees(b, driver.Fenced)
	}))
	roles := site.With(driver.RoleSwitchover)
	active := anyOf(atOnce(roles, func(b Binding) verdict { return s.sees(b, driver.Active) })...)
	standby := s.seenStandby(site)
	switch {
	case slices.Contains([]verdict{fenced, active, standby}, pending):
		s.keep(timer{what: "unfenced", of: site.Name})
		return pending
	case standby.holds || s.seenFenced(site).holds:
		return done
	case active.holds:
		return failed("it is active")
	case !fenced.failed() || s.Status.Site(site.Name).Demoted:
		return done
	case s.since(timer{what: "unfenced", of: site.Name}) == s.now.Elapsed && len(roles) > 0:
		// Its role may have been asked for while it was still off.
		for _, b := range roles {
			s.target(b.ID).seen = nil
			s.look(b)
		}
		return pending
	}
	return failed("it is not fenced")
}
