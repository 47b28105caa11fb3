package engine

import (
	"math"
	"slices"

	"holdfast/backend/failover/driver"
)

// A lag is a time, and grows while the owner is down though it writes nothing.
// This file finds by positions that a standby holds every write that the owner has acknowledged.

// Quorum is the record that each acknowledged write is on Count of the standbys Among.
// Its JSON names are a stored format.
type Quorum struct {
	Count int      `json:"count"`
	Among []string `json:"among"`
	// Off lists the other standbys that the owner would take. They have been switched off ever since it was seen to wait.
	Off []string `json:"off,omitempty"`
}

func (q *Quorum) has(site string) bool { return q != nil && slices.Contains(q.Among, site) }

// dropSynchrony ends the records of who holds the owner's writes.
func (s *Status) dropSynchrony() { s.Synchronous, s.Quorum = nil, nil }

func (s *Status) hasSynchrony() bool { return len(s.Synchronous) > 0 || s.Quorum != nil }

func (s *step) isHeldOff(name string) bool {
	return slices.ContainsFunc(s.site(name).Bindings, s.Status.holdsOff)
}

// quorumOf returns the record of what the owner reports. A * stands for standbys that nobody can ask.
func (s *step) quorumOf(reported *driver.Quorum) *Quorum {
	if reported == nil || reported.Count < 1 || slices.Contains(reported.Among, "*") {
		return nil
	}
	among := slices.Compact(slices.Sorted(slices.Values(reported.Among)))
	// Only one that has never followed this owner is sure to have confirmed nothing before it went off.
	neverConfirmed := func(site string) bool { return s.isHeldOff(site) && s.Status.Site(site).NotFollowing == Diverged }
	off := where(among, neverConfirmed)
	return &Quorum{reported.Count, slices.DeleteFunc(among, neverConfirmed), off}
}

// weighQuorum counts a standby in again as soon as it is switched on.
func (s *step) weighQuorum() {
	q := s.Status.Quorum
	if q == nil || len(q.Off) == 0 || every(q.Off, s.isHeldOff) {
		return
	}
	s.Status.Quorum = &Quorum{Count: q.Count, Among: slices.Sorted(slices.Values(slices.Concat(q.Among, q.Off)))}
}

// quorumAnswers holds once each of the quorum's standbys has been asked for its position.
func (s *step) quorumAnswers() verdict {
	return allOf(s.plan.sitesBut(s.Status.Owner), func(site Site) verdict {
		b, has := logBinding(site)
		if has && s.Status.Quorum.has(site.Name) && s.look(b) == nil {
			return pending
		}
		return done
	})
}

// leadsQuorum reports whether a position is as far as that of so many of the quorum's standbys that each
// write is on one of them.
func (s *step) leadsQuorum(position uint64) bool {
	q := s.Status.Quorum
	if q == nil {
		return false
	}
	behind := where(s.plan.sitesBut(s.Status.Owner), func(site Site) bool {
		theirs := s.positionOf(site)
		believed := s.mayBeSynchronous(site.Name) && s.doubtAbout(site) == ""
		return q.has(site.Name) && believed && theirs != nil && *theirs <= position
	})
	return len(behind) > len(q.Among)-q.Count
}

// mayLackConfirmed reports whether a standby may lack writes that another has confirmed under a quorum.
// While the owner runs, each lags a little, so only a lag that would outlast its fence counts.
func (s *step) mayLackConfirmed(seen *observation, lag float64) bool {
	switch {
	case s.Status.Quorum == nil || s.holdsEveryWrite(seen):
		return false
	case !s.ownerHoldsTheLog():
		outlastsFence := lag > roundedLag.Seconds() || lag > 0 && s.couldNeverCompare()
		return outlastsFence && s.latestLife(s.owner()) != nil
	}
	return lag > 0 || seen.Position != nil && slices.ContainsFunc(s.plan.sitesBut(s.Status.Owner), func(site Site) bool {
		theirs := s.positionOf(site)
		return s.Status.Quorum.has(site.Name) && s.doubtAbout(site) == "" && theirs != nil && *theirs > *seen.Position
	})
}

// couldNeverCompare reports whether an operator's failover would have no positions to prove a standby by: too many of
// the quorum give none, and no fence would tell where the owner's log ends.
func (s *step) couldNeverCompare() bool {
	op, roles := s.Status.Operation, s.owner().With(driver.RoleSwitchover)
	tellsEnd := func(b Binding) bool {
		return b.Class == driver.Application && len(roles) == 1 && b.Controller == roles[0].Controller
	}
	asked := op.Kind == Failover && op.Alarm.Trigger == ""
	return asked && !s.leadsQuorum(math.MaxUint64) && !slices.ContainsFunc(s.owner().With(driver.RoleFence), tellsEnd)
}

// weighOwnerEnd keeps, for a failover, where the log of an owner that has stopped ends.
// That outlasts the owner's power, but not a sign of life or a call that could start it.
func (s *step) weighOwnerEnd() {
	op, owner := s.Status.Operation, s.owner()
	roles := owner.With(driver.RoleSwitchover)
	if op == nil || op.Kind != Failover || op.past(takeOver) || len(roles) != 1 {
		return
	}
	starting := askedOf(owner.Name, driver.Promote, driver.Unfence, driver.Recover)
	if !s.ownerHoldsTheLog() || s.mayStartUnseen(roles[0]) || slices.ContainsFunc(s.Status.Unsettled, starting) {
		op.OwnerEnd = nil
		return
	}
	for _, b := range owner.Bindings {
		seen := s.tracker(b.ID).seen
		stopped := seen.is(driver.Stopped) || seen.is(driver.Fenced) && b.Class == driver.Application
		if stopped && seen.Position != nil && b.Controller == roles[0].Controller {
			op.OwnerEnd = new(max(*seen.Position, s.log.furthest()))
		}
	}
}

// mayStartUnseen reports whether the owner's server is out of sight and free to start, while the failover is held up
// in its check or by the fence.
func (s *step) mayStartUnseen(role Binding) bool {
	owner := s.owner()
	isFree := !s.plan.Fencing.BootsFenced || s.Status.claimant() == owner.Name
	heldUp := s.Status.Operation.Stage == check && !slices.ContainsFunc(owner.Bindings, s.showsOff)
	return s.shows(role, driver.Unknown) && isFree && (heldUp || s.Status.Owes(owner.Name))
}

// ownerHoldsTheLog reports whether the owner's server is the one that took the last writes, and shows no life.
func (s *step) ownerHoldsTheLog() bool {
	owner := s.owner()
	if s.Status.Owner == "" || s.Status.Handover.From != "" || s.Status.Site(owner.Name).Replaced {
		return false
	}
	return s.latestLife(owner) == nil
}

func (l *ownerLog) furthest() uint64 {
	if len(l.samples) == 0 {
		return 0
	}
	return l.samples[len(l.samples)-1].position
}

// holdsEveryWrite judges the observation of a standby's log binding.
func (s *step) holdsEveryWrite(seen *observation) bool {
	if seen.Position == nil {
		return false
	}
	if op := s.Status.Operation; op != nil && op.OwnerEnd != nil && *seen.Position >= *op.OwnerEnd {
		return true
	}
	// A host that shuts down stops its server and then its node, and can say no more. Mere silence could be a
	// partition, behind which the server has been started again.
	shutDown := seen.OwnerSign == driver.OwnerShutDown && s.stoppedOnPurpose(s.Status.Owner) && s.ownerHoldsTheLog()
	return shutDown && *seen.Position >= s.log.furthest() || s.leadsQuorum(*seen.Position)
}
