package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// watchReplication keeps the record of the owner's synchronous standbys. The record goes in the same
// entry as the intent to relax, and comes back only once the owner is seen to wait for them again.
func (s *step) watchReplication(owner Site) {
	if !owner.Has(driver.RoleReadiness) {
		s.Status.Synchronous = nil
		return
	}
	b := owner.With(driver.RoleReadiness)[0] // one binding speaks for the owner
	stalled, pause := timer{what: "stalled", of: b.ID}, s.plan.Fencing.Recheck
	if b.RelaxAfter > 0 {
		pause = min(pause, b.RelaxAfter/2, refreshEvery)
	}
	seen := s.lookEvery(b, pause)
	switch {
	case seen == nil || seen.State == driver.Unknown:
		s.keep(stalled)
	case seen.Replication == driver.Stalled && b.RelaxAfter > 0 && s.lasted(stalled, b.RelaxAfter):
		s.Status.Synchronous = nil
		s.maintain(b, driver.Relax, true)
	case seen.Replication == driver.Relaxed:
		s.noteRelaxed(true)
		s.Status.Synchronous, s.target(b.ID).attempt = nil, onlyIf(s.target(b.ID), driver.Tighten)
		s.maintain(b, driver.Tighten, b.RelaxAfter > 0 && len(seen.Standbys) > 0)
	case seen.Replication == driver.Synchronous && s.settled(func(i Intent) bool { return i.Action == driver.Relax }).holds:
		s.noteRelaxed(false)
		s.Status.Synchronous, s.target(b.ID).attempt = slices.Sorted(slices.Values(seen.Standbys)), nil
	case seen.Replication == "":
		s.Status.Synchronous, s.Status.Relaxed = nil, false
	}
}

func onlyIf(t *target, action driver.Action) *attempt {
	if t.attempts(action) {
		return t.attempt
	}
	return nil
}

func (s *step) noteRelaxed(relaxed bool) {
	switch {
	case relaxed && !s.Status.Relaxed:
		s.trouble("Site %s acknowledges writes with no synchronous standby", s.Status.Owner)
	case !relaxed && s.Status.Relaxed:
		s.note("Site %s has a synchronous standby again", s.Status.Owner)
	}
	s.Status.Relaxed = relaxed
}
