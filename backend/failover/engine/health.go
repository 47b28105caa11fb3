package engine

import (
	"cmp"
	"slices"

	"holdfast/backend/failover/driver"
)

func (s *step) healthy(site Site) verdict {
	return all(atOnce(site.With(driver.RoleHealth), func(b Binding) verdict { return s.sees(b, driver.Healthy) })...)
}

// watchHealth tries the owner's recovery bindings in turn, each after a spell of bad health. It names the binding that they have not mended.
func (s *step) watchHealth(owner Site) (ailing string) {
	health := s.plan.Automatic.Health
	if health == nil || s.Status.OwnerFenced {
		s.Status.Ailing = ""
		return ""
	}
	recoveries := owner.With(driver.RoleRecovery)
	if slices.ContainsFunc(recoveries, func(b Binding) bool { return s.target(b.ID).acting != nil }) {
		return "" // the next spell begins when it has answered
	}
	well := true
	for _, b := range owner.With(driver.RoleHealth) {
		spell := timer{"unhealthy", b.ID, uint64(s.Status.Recoveries)}
		switch seen := s.lookEvery(b, health.Interval); {
		case seen == nil:
			s.keep(spell)
		case seen.State == driver.Unhealthy && (seen.at-s.since(spell) >= health.UnhealthyFor || s.Status.Ailing == b.ID):
			ailing = cmp.Or(ailing, b.ID)
		}
		well = well && s.Status.binding(b).State == capitals(driver.Healthy)
	}
	if well && s.Status.Ailing != "" {
		s.Status.Ailing = ""
		s.note("Site %s is healthy again", owner.Name)
	}
	if well && s.Status.Recoveries > 0 && s.lasted(timer{what: "healthy"}, health.UnhealthyFor) {
		s.Status.Recoveries = 0
	}
	if ailing != "" && s.Status.Recoveries < len(recoveries) {
		s.recover(recoveries[s.Status.Recoveries], ailing)
		return ""
	}
	if ailing != "" && s.Status.Ailing == "" {
		s.Status.Ailing = ailing
		s.alert("%s at site %s is unhealthy, and no recovery is left to try", ailing, owner.Name)
	}
	return ailing
}

func (s *step) recover(b Binding, ailing string) {
	if s.Status.Pause != nil || s.Status.Operation != nil {
		return
	}
	if s.act(b, driver.Recover, &attempt{}); s.target(b.ID).acting != nil {
		s.Status.Recoveries++
		s.trouble("%s at site %s is unhealthy; trying %s", ailing, b.Site, b.ID)
		s.forget(b.Site)
	}
}
