package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// This file orders the moves of plans that depend on each other.

// dependenciesMet waits quietly for a dependency that is on its way, and fails on one that needs somebody.
func (s *step) dependenciesMet(site Site) verdict {
	return allOf(s.plan.DependsOn, func(d Dependency) verdict {
		n := s.neighbour(d.ID)
		if n == nil {
			return failed(DependencyNotMet, "it depends on plan %s, which does not exist", d.ID)
		}
		state, op := n.Status.State, n.Status.Operation
		if op != nil && n.keepsItsOwner() {
			state, op = Active, nil
		}
		hasStandby := slices.ContainsFunc(n.Plan.sitesBut(n.Status.Owner), func(site Site) bool {
			known := n.Status.Site(site.Name)
			return !site.NeverPromote && known != nil && !known.Retired
		})
		automatic := n.Plan.Automatic.Failover && hasStandby && s.gate(&n.Status) == ""
		switch {
		case d.State == Active && s.awaitsThisPlan(n, site):
			return done
		case state == Active && automatic && s.silenceOf(n.Status.Owner) > 0: // it is about to move
			return pending
		case state == d.State && (!d.SameSite || n.Status.Owner == site.Name):
			return done
		case op != nil && state != Blocked:
			return pending
		case state == d.State:
			return failed(DependencyNotMet, "it waits for plan %s to be %s at site %s", d.ID, d.State, site.Name)
		}
		return failed(DependencyNotMet, "it waits for plan %s to be %s", d.ID, d.State)
	})
}

// keepsItsOwner reports whether the plan's owner serves on through its operation.
// That is so too of a failover that somebody asked for, and that cannot get past its own check.
func (n *Neighbour) keepsItsOwner() bool {
	status, op := &n.Status, n.Status.Operation
	if status.Owner == "" || status.OwnerFenced {
		return false
	}
	stuck := op.Kind == Failover && op.harmless() && status.Blocked != "" && op.Alarm.Trigger == "" && !op.Willing
	owner := status.Site(status.Owner)
	return op.aside() || stuck && owner.lastSeen(driver.Active, driver.Healthy) && !owner.lastSeen(driver.Unhealthy)
}

// awaitsThisPlan reports whether another plan has moved to a site, and cannot start there until this one has moved too.
// Were this one to wait for it, both would stay down.
func (s *step) awaitsThisPlan(n *Neighbour, site Site) bool {
	op, reason := n.Status.Operation, n.Status.BlockReason()
	if op == nil || reason == nil || reason.Code != SharedTarget || op.Site != site.Name || !op.past(takeOver) {
		return false
	}
	own := &Neighbour{s.plan, s.Status}
	return slices.ContainsFunc(site.Bindings, func(b Binding) bool {
		keepsClosed := b.Role == driver.RoleFence && own.holds(b) || b.Role == driver.RoleDeadMan && own.reliesOn(b)
		return keepsClosed && s.objector(b, func(other *Neighbour, _ Binding) bool { return other == n }) != nil
	})
}

// followed returns a followed dependency that is active at another of the plan's sites, and that site.
func (s *step) followed() (id, site string) {
	for _, d := range s.configured.DependsOn {
		n := s.neighbour(d.ID)
		if !d.Follow || n == nil || n.Status.State != Active && !s.awaitsThisPlan(n, s.site(n.Status.Owner)) {
			continue
		}
		if slices.ContainsFunc(s.candidates(), func(site Site) bool { return site.Name == n.Status.Owner }) {
			return d.ID, n.Status.Owner
		}
	}
	return "", ""
}
