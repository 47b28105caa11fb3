package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// This file orders the moves of plans that depend on each other.

// dependenciesMet waits quietly for a dependency that is on its way, and fails on one that needs somebody.
func (s *step) dependenciesMet(site Site) verdict {
	return allOf(s.plan.DependsOn, func(d Dependency) verdict { return s.dependencyMet(d, site) })
}

// dependenciesWillBeMet takes one that is willing to fail over to be where it is going.
func (s *step) dependenciesWillBeMet(site Site) verdict {
	return allOf(s.plan.DependsOn, func(d Dependency) verdict {
		n := s.neighbour(d.ID)
		if n == nil || d.State != Active || !n.isLeaving(n.Status.Owner) || !n.Status.Operation.Willing {
			return s.dependencyMet(d, site)
		}
		return holdsIf(!d.SameSite || n.Status.Operation.Site == site.Name)
	})
}

func (s *step) dependencyMet(d Dependency, site Site) verdict {
	n := s.neighbour(d.ID)
	if n == nil {
		return failed(DependencyNotMet, "it depends on plan %s, which does not exist", d.ID)
	}
	state, op := n.Status.State, n.Status.Operation
	if op != nil && n.keepsItsOwner() {
		state, op = Active, nil
	}
	switch {
	case d.State == Active && (s.awaitsThisPlan(n, site, len(s.Neighbours)) || s.awaitsThisDeadMan(n, d, site)):
		return done
	case state == Active && s.isAboutToMove(n):
		return pending
	case state == d.State && (!d.SameSite || n.Status.Owner == site.Name):
		return done
	case op != nil && state != Blocked:
		return pending
	case state == d.State:
		return failed(DependencyNotMet, "it waits for plan %s to be %s at site %s", d.ID, d.State, site.Name)
	}
	return failed(DependencyNotMet, "it waits for plan %s to be %s", d.ID, d.State)
}

// isAboutToMove reports whether another plan's owner is silent, and nothing keeps it from failing over for that.
func (s *step) isAboutToMove(n *Neighbour) bool {
	hasStandby := slices.ContainsFunc(n.Plan.sitesBut(n.Status.Owner), func(site Site) bool {
		known := n.Status.Site(site.Name)
		return !site.NeverPromote && known != nil && !known.Retired
	})
	op := n.Status.Operation
	isFree := s.gate(&n.Status) == "" && (op == nil || op.aside())
	return n.Plan.Automatic.Failover && hasStandby && isFree && s.silenceOf(n.Status.Owner) > 0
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
// Were this one to wait for it, both would stay down. The same holds through a number of that plan's dependencies.
func (s *step) awaitsThisPlan(n *Neighbour, site Site, most int) bool {
	op, reason := n.Status.Operation, n.Status.BlockReason()
	if op == nil || reason == nil || op.Site != site.Name || most == 0 {
		return false
	}
	if reason.Code == DependencyNotMet {
		return slices.ContainsFunc(n.Plan.DependsOn, func(d Dependency) bool {
			next := s.neighbour(d.ID)
			return next != nil && s.awaitsThisPlan(next, site, most-1)
		})
	}
	own := s.asNeighbour()
	return reason.Code == SharedTarget && op.past(takeOver) && slices.ContainsFunc(site.Bindings, func(b Binding) bool {
		keepsClosed := b.Role == driver.RoleFence && own.holds(b) || b.Role == driver.RoleDeadMan && own.reliesOn(b)
		return keepsClosed && s.objector(b, func(other *Neighbour, _ Binding) bool { return other == n }) != nil
	})
}

// awaitsThisDeadMan reports whether a dependency cannot fence its owner, and so needs this plan to stop feeding
// the dead-man that they share. This one then goes first, but only as far as its recheck.
func (s *step) awaitsThisDeadMan(n *Neighbour, d Dependency, site Site) bool {
	op, owner := n.Status.Operation, s.owner()
	if !n.isLeaving(owner.Name) || op.Stage != stopOthers || d.SameSite && op.Site != site.Name {
		return false
	}
	reliesOnIt := n.Plan.Fencing.SelfFence.BacksFailover && n.Status.Owes(owner.Name) && n.Status.Blocked != ""
	return reliesOnIt && s.Status.isFed(s.plan, owner.Name) && s.shares(n, owner, driver.RoleDeadMan)
}

// overtakenDependenciesMet is dependenciesMet for those that the check may have let this plan go ahead of.
func (s *step) overtakenDependenciesMet(site Site) verdict {
	return allOf(s.plan.DependsOn, func(d Dependency) verdict {
		n := s.neighbour(d.ID)
		if n == nil || !s.shares(n, s.owner(), driver.RoleDeadMan) {
			return done
		}
		return s.dependencyMet(d, site)
	})
}

// followed returns a followed dependency that has gone to another of the plan's sites, and that site.
func (s *step) followed() (id, site string) {
	for _, d := range s.configured.DependsOn {
		n := s.neighbour(d.ID)
		if !d.Follow || n == nil {
			continue
		}
		to := s.destinationOf(n)
		if slices.ContainsFunc(s.candidates(), func(site Site) bool { return site.Name == to }) {
			return d.ID, to
		}
	}
	return "", ""
}

// destinationOf returns the site that a plan is to be followed to, or "". One whose failover would stop this plan's
// owner is followed from its check on, so that this plan makes its own check before anything is stopped.
func (s *step) destinationOf(n *Neighbour) string {
	owner, own := s.owner(), s.Status.Operation
	if n.Status.State == Active || s.awaitsThisPlan(n, s.site(n.Status.Owner), len(s.Neighbours)) {
		return n.Status.Owner
	}
	if !n.isLeaving(owner.Name) || !s.shares(n, owner, driver.RoleFence) && !s.shares(n, owner, driver.RoleDeadMan) {
		return ""
	}
	op := n.Status.Operation
	if op.Willing && op.From == owner.Name || own != nil && own.Alarm.Trigger == Following {
		return op.Site
	}
	return ""
}

func (s *step) howItMoves(id string) string {
	if n := s.neighbour(id); n.isLeaving(n.Status.Owner) {
		return "is moving"
	}
	return "has moved"
}
