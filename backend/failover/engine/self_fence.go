package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// watchSelfFence finds an owner that has fenced itself. Its own node may not live to say so.
func (s *step) watchSelfFence(owner Site) {
	closed := where(owner.Bindings, func(b Binding) bool {
		return b.Role == driver.RoleDeadMan || b.Role == driver.RoleFence && s.plan.Fencing.SelfFence.Enabled
	})
	down, known := "", true
	for _, b := range closed {
		switch seen := s.look(b); {
		case seen == nil || seen.State == driver.Unknown:
			known = false
		case seen.State == driver.Fenced || seen.State == driver.Tripped:
			down = b.ID + " is " + seen.String()
		case seen.State == driver.Unfenced:
			t := s.target(b.ID)
			t.attended = s.answersAt(owner.Name) || t.attended && s.silenceOf(owner.Name) < s.plan.Fencing.SelfFence.After*4/5
		}
	}
	s.Status.OwnerSwitchedOff = s.switchedOff(owner)
	if down != "" && !s.Status.OwnerFenced {
		s.trouble("Site %s owns the plan, and has %s: %s", owner.Name, map[bool]string{false: "fenced itself", true: "been switched off"}[s.Status.OwnerSwitchedOff], down)
	}
	s.Status.OwnerFenced = down != "" || s.Status.OwnerFenced && !known
}

// switchedOff reports whether the owner went off too soon to have done that itself. Whoever did it would not want it back on unasked.
func (s *step) switchedOff(owner Site) bool {
	return slices.ContainsFunc(owner.Bindings, func(b Binding) bool {
		return s.showsOff(b) && s.target(b.ID).attended || s.Status.OwnerSwitchedOff && s.Status.holdsOff(b)
	})
}

// SelfFencedAt takes in a node's word that it fenced its site while it had no quorum.
func (s Status) SelfFencedAt(site string, epoch uint64, verified bool) Status {
	s.Doubts++
	s.OwnerFenced = s.OwnerFenced || verified && site == s.Owner && epoch == s.Epoch && s.Operation == nil
	s.deriveState()
	return s
}
