package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// Neighbour is another plan. The leader decides for one plan at a time, and commits in that order, so its Status is never behind.
type Neighbour struct {
	// Plan is the configuration in force.
	Plan   *Plan
	Status Status
}

func (s *step) neighbour(id string) *Neighbour {
	if at := slices.IndexFunc(s.Neighbours, func(n *Neighbour) bool { return n.Plan.ID == id }); at >= 0 {
		return s.Neighbours[at]
	}
	return nil
}

// objector returns the first neighbour that has a binding of the same target, and objects for that binding's sake.
func (s *step) objector(b Binding, objects func(n *Neighbour, theirs Binding) bool) *Neighbour {
	target := b.Target()
	for _, n := range s.Neighbours {
		for _, site := range n.Plan.Sites {
			for i := range site.Bindings {
				if site.Bindings[i].Target() == target && objects(n, site.Bindings[i]) {
					return n
				}
			}
		}
	}
	return nil
}

// sparesNeighbours fails if a fence would stop another plan's owner, unless that plan moves too.
func (s *step) sparesNeighbours(b Binding) verdict {
	ours := s.Status.Operation
	n := s.objector(b, func(n *Neighbour, theirs Binding) bool {
		op := n.Status.Operation
		leaving := op != nil && op.Kind == Failover && op.Site != theirs.Site && op.Willing
		follows := ours != nil && ours.Kind == Failover && op == nil && s.gate(&n.Status) == "" &&
			slices.ContainsFunc(n.Plan.DependsOn, func(d Dependency) bool { return d.ID == s.plan.ID && d.Follow })
		return (theirs.Site == n.Status.Owner || theirs.Site == n.Status.claimant()) && !leaving && !follows
	})
	if n != nil {
		return failed("fence %s would stop the owner of plan %s; fail that plan over too", b.ID, n.Plan.ID)
	}
	return done
}

// neighboursRelease holds if every other plan agrees that a fence comes off.
func (s *step) neighboursRelease(b Binding) verdict {
	if n := s.objector(b, (*Neighbour).holds); n != nil {
		return failed("plan %s holds the target of fence %s; return its site there to standby too", n.Plan.ID, b.ID)
	}
	return done
}

// holds reports whether the plan needs one of its fences to stay on, if it is.
func (n *Neighbour) holds(fence Binding) bool {
	status, op := &n.Status, n.Status.Operation
	known := status.Site(fence.Site)
	switch {
	case op != nil && slices.Contains(op.Lifting, fence.ID):
		return false
	case fence.Site == status.Owner:
		return status.claimant() != fence.Site
	}
	return known == nil || !known.Demoted || known.Banished || status.Owes(fence.Site)
}

// neighboursReturn reports whether each plan that holds one of the site's fences will let go of it without being asked.
func (s *step) neighboursReturn(site Site) bool {
	return !slices.ContainsFunc(site.With(driver.RoleFence), func(b Binding) bool {
		return s.objector(b, func(n *Neighbour, theirs Binding) bool {
			op := n.Status.Operation
			return n.holds(theirs) && !n.Plan.Fencing.ReturnToStandby && (op == nil || op.Kind != Return)
		}) != nil
	})
}

func (s *step) neighboursWantShield(b Binding) bool {
	return s.objector(b, func(n *Neighbour, theirs Binding) bool { return n.Status.wantsShield(n.Plan, theirs) }) != nil
}

// neighboursDone is pending while another plan's action on one of the site's targets may still take effect.
func (s *step) neighboursDone(site Site, action driver.Action) verdict {
	asks := func(i Intent) bool { return i.Action == action }
	if !slices.ContainsFunc(s.Neighbours, func(n *Neighbour) bool { return slices.ContainsFunc(n.Status.Unsettled, asks) }) {
		return done
	}
	return all(atOnce(site.Bindings, func(b Binding) verdict {
		n := s.objector(b, func(n *Neighbour, theirs Binding) bool {
			return slices.ContainsFunc(n.Status.Unsettled, func(i Intent) bool { return i.Binding == theirs.ID && i.Action == action })
		})
		switch {
		case n == nil:
			return done
		case s.lasted(timer{"awaiting a neighbour's " + string(action), b.ID, 0}, 3*(s.plan.Fencing.FenceTimeout+s.plan.Fencing.VerifyTimeout)):
			return failed("plan %s asked for %s of the target of %s, and that call may not be over", n.Plan.ID, action, b.ID)
		}
		return pending
	})...)
}
