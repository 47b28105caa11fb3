package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Fences, shields and dead-men belong to their targets, whichever plans name them.

// Neighbour is another plan.
// The leader decides for one plan at a time, and commits in that order, so its Status is never behind.
type Neighbour struct {
	// Plan is the configuration in force.
	Plan   *Plan
	Status Status
}

// TargetOn returns the binding's target, with the device that its controller connects to for that controller.
func (b *Binding) TargetOn(devices map[string]string) Target {
	target := b.Target()
	target.Controller = cmp.Or(devices[b.Controller], b.Controller)
	return target
}

func (around *Surroundings) neighbour(id string) *Neighbour {
	for _, n := range around.Neighbours {
		if n.Plan.ID == id {
			return n
		}
	}
	return nil
}

// sharing yields each neighbour's bindings of the same target.
func (around *Surroundings) sharing(b Binding) iter.Seq2[*Neighbour, Binding] {
	return func(yield func(*Neighbour, Binding) bool) {
		for _, n := range around.Neighbours {
			for _, site := range n.Plan.Sites {
				for _, theirs := range site.With(b.Role) {
					if theirs.TargetOn(around.Devices) == b.TargetOn(around.Devices) && !yield(n, theirs) {
						return
					}
				}
			}
		}
	}
}

// objector returns the first neighbour that has a binding of the same target, and objects for that binding's sake.
func (around *Surroundings) objector(b Binding, objects func(n *Neighbour, theirs Binding) bool) *Neighbour {
	for n, theirs := range around.sharing(b) {
		if objects(n, theirs) {
			return n
		}
	}
	return nil
}

func (around *Surroundings) isShared(b Binding) bool {
	return around.objector(b, func(*Neighbour, Binding) bool { return true }) != nil
}

// isHeadingFor reports whether the plan is on its way to make a site active.
func (n *Neighbour) isHeadingFor(site string) bool {
	op := n.Status.Operation
	return op != nil && op.Site == site && op.Kind != Fence
}

// isChecking reports whether the plan is about to move to a site, once no fence is on its way there.
func (n *Neighbour) isChecking(site string) bool {
	op := n.Status.Operation
	return n.isHeadingFor(site) && (op.Stage == check || op.Stage == keepingUp) && n.Status.Blocked == ""
}

// neighboursRelease holds if every other plan agrees that a fence comes off.
func (s *step) neighboursRelease(b Binding) verdict {
	return heldBy(s.objector(b, (*Neighbour).holds), b)
}

// neighboursWouldRelease foresees neighboursRelease.
func (s *step) neighboursWouldRelease(b Binding) verdict {
	n := s.objector(b, func(n *Neighbour, theirs Binding) bool { return n.holds(theirs) && !n.isHeadingFor(theirs.Site) })
	if n == nil {
		return done
	}
	return anyOf(s.sees(b, driver.Unfenced).quietly(), heldBy(n, b))
}

func heldBy(n *Neighbour, b Binding) verdict {
	if n == nil {
		return done
	}
	const message = "plan %s holds the target of fence %s; return its site there to standby too"
	return failedAt(b, SharedTarget, message, n.Plan.ID, b.ID)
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
	return known == nil || !known.Demoted || known.Excluded || status.Owes(fence.Site)
}

// neighboursReturn reports whether each plan that holds one of the site's fences will let go of it unasked.
func (s *step) neighboursReturn(site Site) bool {
	keeps := func(n *Neighbour, theirs Binding) bool {
		op := n.Status.Operation
		return n.holds(theirs) && !n.Plan.Fencing.ReturnToStandby && (op == nil || !op.Kind.Returns())
	}
	return !slices.ContainsFunc(site.With(driver.RoleFence), func(b Binding) bool { return s.objector(b, keeps) != nil })
}

func (s *step) neighboursWantShield(b Binding) bool {
	wants := func(n *Neighbour, theirs Binding) bool { return n.Status.wantsShield(n.Plan, theirs) }
	return s.objector(b, wants) != nil
}

// neighbourAsks returns a plan whose call for an action on the same target may still take effect, or nil.
// A recovery counts as a call to the fence that it may undo.
func (s *step) neighbourAsks(b Binding, action driver.Action) *Neighbour {
	return s.objector(b, func(n *Neighbour, theirs Binding) bool {
		if action == driver.Recover && b.Role == driver.RoleFence {
			return slices.ContainsFunc(where(n.Status.Unsettled, askedOf(theirs.Site, action)), func(i Intent) bool {
				recovery, _ := n.Plan.Binding(i.Binding)
				return s.mayUndo(recovery, theirs)
			})
		}
		return slices.ContainsFunc(n.Status.Unsettled, askedThrough(theirs, action))
	})
}

// mayUndo reports whether a recovery acts on what a fence does, as a hypervisor's restart starts a guest that is off.
func (around *Surroundings) mayUndo(recovery, fence Binding) bool {
	sameDevice := recovery.TargetOn(around.Devices).Controller == fence.TargetOn(around.Devices).Controller
	return sameDevice && recovery.Resource == fence.Resource
}

// fencesUndoneBy lists the fences of a recovery's site that it may undo.
func (s *step) fencesUndoneBy(recovery Binding) []Binding {
	return where(s.site(recovery.Site).With(driver.RoleFence), func(b Binding) bool { return s.mayUndo(recovery, b) })
}

// neighboursDone is pending while another plan's action on one of the site's targets may still take effect.
func (s *step) neighboursDone(site Site, action driver.Action) verdict {
	asksAny := func(n *Neighbour) bool {
		return slices.ContainsFunc(n.Status.Unsettled, func(i Intent) bool { return i.Action == action })
	}
	if !slices.ContainsFunc(s.Neighbours, asksAny) {
		return done
	}
	patience := 3 * (s.plan.Fencing.FenceTimeout + s.plan.Fencing.VerifyTimeout)
	return allOf(site.Bindings, func(b Binding) verdict {
		n := s.neighbourAsks(b, action)
		switch {
		case n == nil:
			return done
		case s.lasted(timer{what: "awaiting a neighbour's " + string(action), of: b.ID}, patience):
			const message = "plan %s asked for %s of the target of %s, and that call may not be over"
			return failedAt(b, CallOpen, message, n.Plan.ID, action, b.ID)
		}
		return pending
	})
}

// neighboursQuiet is quiet for the calls of other plans.
func (s *step) neighboursQuiet(site Site) verdict {
	if len(s.Neighbours) == 0 {
		return done
	}
	starts := []driver.Action{driver.Unfence, driver.Recover, driver.Promote}
	return allOf(starts, func(action driver.Action) verdict { return s.neighboursDone(site, action) })
}

// neighboursLetRecover fails if a recovery could undo a fence that another plan relies on, or is about to.
func (s *step) neighboursLetRecover(recovery Binding) verdict {
	keepsOn := func(n *Neighbour, theirs Binding) bool {
		isOn := n.Status.binding(theirs).Held || n.Status.isAttested(theirs) && n.Status.Owes(theirs.Site)
		return isOn && n.holds(theirs) || slices.ContainsFunc(n.Status.Unsettled, askedThrough(theirs, driver.Fence))
	}
	return allOf(s.fencesUndoneBy(recovery), func(b Binding) verdict { return heldBy(s.objector(b, keepsOn), b) })
}

// keepsOpen reports whether the plan feeds one of its dead-men, or has a call out that opens it.
func (n *Neighbour) keepsOpen(deadMan Binding) bool {
	opening := slices.ContainsFunc(n.Status.Unsettled, askedOf(deadMan.Site, driver.Arm, driver.Disarm))
	return opening || n.Status.isFed(n.Plan, deadMan.Site)
}

// neighboursStarve holds if no other plan keeps a dead-man open. What a neighbour has decided in
// this round is not committed yet, so it counts only from the next step on.
func (s *step) neighboursStarve(b Binding) verdict {
	if v := fedBy(s.objector(b, (*Neighbour).keepsOpen), b); !v.holds {
		return v
	}
	return holdsIf(!s.isShared(b) || s.lasted(timer{what: "starved", of: b.ID}, 1))
}

// neighboursWouldStarve foresees neighboursStarve, if every failover that has begun goes on.
func (s *step) neighboursWouldStarve(b Binding) verdict {
	stays := func(n *Neighbour, theirs Binding) bool { return n.keepsOpen(theirs) && !n.isLeaving(theirs.Site) }
	return fedBy(s.objector(b, stays), b)
}

func fedBy(n *Neighbour, b Binding) verdict {
	if n == nil {
		return done
	}
	const message = "plan %s keeps the dead-man %s open; fail that plan over too"
	return failedAt(b, SharedTarget, message, n.Plan.ID, b.ID)
}

// neighbourWantsDisarmed reports whether another plan's owner needs a dead-man to stay open unfed.
func (s *step) neighbourWantsDisarmed(b Binding) bool {
	wants := func(n *Neighbour, theirs Binding) bool {
		stays := theirs.Site == n.Status.Owner && theirs.Site == n.Status.claimant()
		return stays && n.Status.wantsDisarmed(n.Plan, &s.Surroundings)
	}
	return s.objector(b, wants) != nil
}

// neighboursOpenFor is the longest that another plan's feed may keep one of the site's dead-men open.
// A plan that is new to the site also takes over what the others remember of earlier feeds.
func (s *step) neighboursOpenFor(site Site) (longest time.Duration) {
	isNew := s.Status.Site(site.Name).OpenFor == 0
	for _, b := range site.With(driver.RoleDeadMan) {
		for n, theirs := range s.sharing(b) {
			if n.keepsOpen(theirs) {
				longest = max(longest, n.Plan.Fencing.SelfFence.After)
			}
			if known := n.Status.Site(theirs.Site); known != nil && isNew {
				longest = max(longest, known.OpenFor)
			}
		}
	}
	return longest
}

// reliesOn reports whether the plan may have promoted another site on the strength of a closed dead-man.
func (n *Neighbour) reliesOn(deadMan Binding) bool {
	op := n.Status.Operation
	movedOn := deadMan.Site != n.Status.Owner || op != nil && op.Kind == Failover && op.past(stopOthers)
	known := n.Status.Site(deadMan.Site)
	if !movedOn || known == nil || !known.Forgiven && !n.Status.Owes(deadMan.Site) {
		return false
	}
	return n.Plan.Fencing.SelfFence.BacksFailover || known.ClosedByDeadMan
}

// neighboursLetOpen holds if no other plan needs a dead-man to stay closed.
func (s *step) neighboursLetOpen(b Binding) verdict {
	return closedFor(s.objector(b, (*Neighbour).reliesOn), b)
}

// neighboursWouldLetOpen foresees neighboursLetOpen.
func (s *step) neighboursWouldLetOpen(b Binding) verdict {
	stays := func(n *Neighbour, theirs Binding) bool { return n.reliesOn(theirs) && !n.isHeadingFor(theirs.Site) }
	return closedFor(s.objector(b, stays), b)
}

func closedFor(n *Neighbour, b Binding) verdict {
	if n == nil {
		return done
	}
	const message = "plan %s needs the dead-man %s to stay closed, until site %s is confirmed fenced there"
	return failedAt(b, SharedTarget, message, n.Plan.ID, b.ID, b.Site)
}

// SparedBySelfFence returns a plan whose owner a node must not stop with one of its own site's fences, or nil.
// If that plan fences itself too, the fence has only to wait for the end of its maintenance.
func (around *Surroundings) SparedBySelfFence(fence Binding, withoutQuorum time.Duration) *Neighbour {
	sameTarget := func(theirs Binding) bool { return theirs.TargetOn(around.Devices) == fence.TargetOn(around.Devices) }
	for _, n := range around.Neighbours {
		owner, _ := n.Plan.Site(n.Status.Owner)
		self := n.Plan.Fencing.SelfFence
		spared := !self.Enabled || n.Status.SelfFenceAfter(n.Plan) > max(self.After, withoutQuorum)
		if spared && slices.ContainsFunc(owner.Bindings, sameTarget) {
			return n
		}
	}
	return nil
}
