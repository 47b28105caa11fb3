package engine

import (
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// Nodes often run on the hosts that get fenced. This file foresees what a fence would do to the cluster itself.

// survivors lists the voters that answer, and that a fence, some others, and those already asked for would not stop.
func (s *step) survivors(b Binding, with []Binding) []Voter {
	asked := slices.Concat(where(s.plan.Bindings(), s.fencing), s.Status.fencesInUse(s.plan))
	for _, n := range s.Neighbours {
		asked = append(asked, n.Status.fencesInUse(n.Plan)...)
	}
	var doomed []string
	for _, fence := range slices.Concat(with, asked, []Binding{b}) {
		doomed = append(doomed, fence.StopsVoters...)
	}
	return where(s.Voters, func(voter Voter) bool { return voter.Reached && !slices.Contains(doomed, voter.Name) })
}

// fencesInUse lists those that stop a node, and are on or on their way. That node may not have been missed yet.
func (s *Status) fencesInUse(plan *Plan) []Binding {
	return where(plan.Bindings(), func(fence Binding) bool {
		if len(fence.StopsVoters) == 0 {
			return false
		}
		return s.binding(fence).Held || slices.ContainsFunc(s.Unsettled, askedThrough(fence, driver.Fence))
	})
}

func (s *step) sparesQuorum(b Binding, with []Binding) verdict {
	// A leader that seems to reach no majority has just been held up, and does not yet know who is there.
	reached := where(s.Voters, func(voter Voter) bool { return voter.Reached })
	if len(b.StopsVoters) > 0 && len(reached) <= len(s.Voters)/2 {
		return pending
	}
	stopsOne := slices.ContainsFunc(b.StopsVoters, s.reaches)
	if !stopsOne || len(s.survivors(b, with)) > len(s.Voters)/2 {
		return done
	}
	const message = "fence %s would stop node %s, and cost the cluster its quorum"
	return failedAt(b, QuorumAtRisk, message, b.ID, strings.Join(b.StopsVoters, " and "))
}

// keepsQuorum is sparesQuorum, which a fence that is on already cannot fail.
func (s *step) keepsQuorum(b Binding, with []Binding) verdict {
	return anyOf(s.sparesQuorum(b, with), s.sees(b, driver.Fenced))
}

// sparesLeader has another node lead before this one is fenced.
func (s *step) sparesLeader(b Binding, with []Binding) verdict {
	if !slices.Contains(b.StopsVoters, s.node) {
		return done
	}
	// One that is to be fenced next would only hand the lead back.
	heirs := firstThose(s.survivors(b, with), func(voter Voter) bool { return !s.isToBeFenced(voter.Name) })
	heirs = firstThose(heirs, func(voter Voter) bool { return voter.CanLead })
	if len(heirs) > 0 {
		s.HandOverTo = heirs[0].Name
	}
	s.reached(s.now.Elapsed + time.Second) // in case that fails
	return pending
}

// isToBeFenced reports whether any plan has a fence that stops a node, at a site which it excludes or is leaving.
func (s *step) isToBeFenced(node string) bool {
	wouldStopIt := func(n *Neighbour) bool {
		op := n.Status.Operation
		return slices.ContainsFunc(n.Plan.Bindings(), func(b Binding) bool {
			known := n.Status.Site(b.Site)
			isLeft := op != nil && op.Kind == Failover && b.Site == op.From && b.Site != op.Site
			return slices.Contains(b.StopsVoters, node) && (isLeft || known != nil && known.Excluded)
		})
	}
	return wouldStopIt(s.asNeighbour()) || slices.ContainsFunc(s.Neighbours, wouldStopIt)
}

// goesDownWith reports whether a node is sure to be stopped when a site is fenced.
func (s *step) goesDownWith(site Site, node string) bool {
	return slices.ContainsFunc(s.sureFences(site), func(b Binding) bool { return slices.Contains(b.StopsVoters, node) })
}

// sureFences lists the fences whose harm cannot be avoided if a site is fenced. Where any one confirms it,
// that is the one which stops the fewest nodes.
func (s *step) sureFences(site Site) []Binding {
	fences := site.Required(driver.RoleFence)
	confirming := where(fences, s.plan.Confirms)
	if !s.plan.Fencing.Any || len(confirming) == 0 {
		return fences
	}
	return []Binding{slices.MinFunc(confirming, func(a, b Binding) int { return len(a.StopsVoters) - len(b.StopsVoters) })}
}

// callableAfter returns a judge that fails for a binding which no node could call once some sites are fenced.
func (s *step) callableAfter(fenced []Site) func(Binding) verdict {
	left := where(s.Voters, func(voter Voter) bool {
		return !slices.ContainsFunc(fenced, func(site Site) bool { return s.goesDownWith(site, voter.Name) })
	})
	return func(b Binding) verdict {
		calls := func(voter Voter) bool { return voter.Reached && s.MayCall(b.Controller, voter) }
		if slices.ContainsFunc(s.Voters, calls) && !slices.ContainsFunc(left, calls) {
			return failedAt(b, Unobservable, "the fences would stop every node that can call %s", b.ID)
		}
		return done
	}
}

// keepsItsCallers holds if all that a failover to the site needs after its fences can still be called then.
func (s *step) keepsItsCallers(site Site, callable func(Binding) verdict) verdict {
	needed := where(site.Bindings, func(b Binding) bool {
		switch b.Role {
		case driver.RoleFence:
			return s.liftsFencesOf(site) && s.Status.binding(b).Held
		case driver.RoleShield:
			return b.Required && (b.Always || s.plan.Fencing.NetworkOnly || len(s.Status.Debts) > 0)
		}
		return b.Role == driver.RoleSwitchover || b.Role == driver.RoleReadiness || b.Role == driver.RoleDeadMan
	})
	provable := allOf(s.bystanders(site), func(other Site) verdict {
		roles := other.With(driver.RoleSwitchover)
		standby := all(holdsIf(len(roles) > 0 && !s.mustFence(other)), allOf(roles, callable))
		return anyOf(holdsIf(s.isGone(other)), standby, s.confirmed(other, each(other.Required(driver.RoleFence), callable)))
	})
	return all(allOf(append(needed, s.plan.Services...), callable), provable)
}
