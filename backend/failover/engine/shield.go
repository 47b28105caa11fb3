package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// wantsShield reports whether a shield should be up: at the site that is or will be active,
// always or while another site may still run, as one that owes a fence or is only cut off may.
func (s *Status) wantsShield(plan *Plan, b Binding) bool {
	if b.Site != s.claimant() {
		return false
	}
	return b.Always || len(s.Debts) > 0 || plan.Fencing.NetworkOnly && slices.ContainsFunc(plan.sitesBut(b.Site), func(other Site) bool {
		known := s.Site(other.Name)
		return known != nil && !known.Demoted && !known.Retired && !slices.ContainsFunc(other.Bindings, s.holdsOff)
	})
}

// shielded raises the site's shields that are wanted, and holds once the required ones are verified.
func (s *step) shielded(site Site) verdict {
	return all(atOnce(site.With(driver.RoleShield), func(b Binding) verdict {
		if !s.Status.wantsShield(s.plan, b) {
			return done
		}
		raised := s.ensure(b, driver.Raise, done)
		if !b.Required {
			return done
		}
		lowering := s.settled(func(i Intent) bool { return i.Binding == b.ID && i.Action == driver.Lower })
		return all(raised, lowering, s.neighboursDone(site, driver.Lower))
	})...)
}

func (s *step) watchShield(b Binding) {
	switch seen := s.look(b); {
	case s.Status.wantsShield(s.plan, b):
		s.maintain(b, driver.Raise, seen != nil && seen.State == driver.Lowered)
	case !s.neighboursWantShield(b):
		s.maintain(b, driver.Lower, seen != nil && seen.State == driver.Raised)
	}
}
