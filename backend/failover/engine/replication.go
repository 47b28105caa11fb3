package engine

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// This file keeps the records of who holds the owner's data: which standbys are synchronous,
// and which claim more than their positions bear out.

// dropDataRecords is for a site whose bindings have come to name another server.
func (s *step) dropDataRecords(site Site, known *SiteStatus) {
	if known.Site == s.Status.Handover.From && s.Status.Owner != "" {
		s.endHandover()
	}
	if known.Site == s.Status.Owner {
		s.Status.dropSynchrony()
		s.log = ownerLog{}
		known.Replaced = site.Has(driver.RoleSwitchover)
		return
	}
	s.Status.distrustSynchrony(known)
}

func (s *Status) distrustSynchrony(known *SiteStatus) {
	known.Unconfirmed = true
	s.Synchronous = where(s.Synchronous, func(site string) bool { return site != known.Site })
}

// ownerLog is what this leader has seen of the owner's log.
type ownerLog struct {
	owner string
	// samples holds the first observation of each of some positions, oldest first.
	samples []sample
	// seenAt is when the latest observation of a position was asked for.
	seenAt time.Duration
	// synchronousAt, if set, is when the owner last said that it waits for its standbys.
	synchronousAt time.Duration
}

type sample struct {
	position uint64
	at       time.Duration
}

const mostSamples = 16

func (s *step) sampleOwnerLog() {
	if s.log.owner != s.Status.Owner {
		s.restartLog(false) // the history changes only once the new owner has served
	}
	seen := s.ownerPosition()
	if seen == nil || seen.asked <= s.log.seenAt && len(s.log.samples) > 0 {
		return
	}
	if n := len(s.log.samples); n > 0 && *seen.Position < s.log.samples[n-1].position {
		s.restartLog(true) // its log has been replaced
	}
	s.log.seenAt = seen.asked
	if n := len(s.log.samples); n == 0 || *seen.Position > s.log.samples[n-1].position {
		s.log.samples = append(s.log.samples, sample{*seen.Position, seen.at})
	}
	if len(s.log.samples) > mostSamples {
		s.log.samples = slices.Delete(s.log.samples, 1, 2) // the oldest tells most about a site that is far behind
	}
}

// restartLog forgets the samples. With another history, no earlier position says anything any more.
func (s *step) restartLog(anotherHistory bool) {
	s.log = ownerLog{owner: s.Status.Owner}
	if !anotherHistory {
		return
	}
	for _, t := range s.trackers {
		t.furthest = 0
	}
	for i := range s.Status.Sites {
		s.Status.Sites[i].Lacks = 0
	}
}

// ownerPosition returns the observation at hand that gives the owner's position, or nil.
func (s *step) ownerPosition() *observation {
	owner := s.owner()
	if s.Status.Handover.From != "" {
		return nil
	}
	if b, has := logBinding(owner); has {
		if seen := s.tracker(b.ID).seen; seen.is(driver.Ready) && seen.Position != nil {
			return seen
		}
	}
	if roles := owner.With(driver.RoleSwitchover); len(roles) == 1 {
		if seen := s.tracker(roles[0].ID).seen; seen.is(driver.Active) && seen.Position != nil {
			return seen
		}
	}
	return nil
}

// weighData takes in what the observations at hand say of the data of a site that is not the owner.
func (s *step) weighData(site Site, known *SiteStatus) {
	active := slices.ContainsFunc(site.With(driver.RoleSwitchover), s.showing(driver.Active))
	if active && site.Name != s.Status.Handover.From {
		if s.Status.Owner == "" && known.NotFollowing != Diverged {
			known.NotFollowing = ActiveUnowned
		} else {
			known.NotFollowing = Diverged
		}
		s.Status.distrustSynchrony(known)
	}
	b, has := logBinding(site)
	if !has {
		return
	}
	seen := s.tracker(b.ID).seen
	if seen == nil || seen.State == driver.Unknown {
		return
	}
	s.weighPosition(b, seen, known)
	// A server that is behind when it is first seen may not be the one that the owner knows by its name.
	behindFromTheStart := known.Unseen && knowsLag(seen) && !s.isInStep(b, seen)
	switch {
	case known.Lacks > 0 || behindFromTheStart || s.lagBeliesSynchrony(seen) || s.ownerRunsOnWithout(seen):
		s.Status.distrustSynchrony(known)
	case known.NotFollowing == "" && s.isInStep(b, seen):
		known.Unconfirmed = false
	}
	known.Unseen = known.Unseen && seen.State != driver.Ready
}

// weighPosition finds a site that has lost data, or that lacks writes which its lag says that it holds.
func (s *step) weighPosition(b Binding, seen *observation, known *SiteStatus) {
	t := s.tracker(b.ID)
	if seen.Position == nil {
		return
	}
	position := *seen.Position
	if position >= known.Lacks {
		known.Lacks = 0
	}
	if known.NotFollowing != "" {
		t.furthest = 0 // a rejoin may rewind it
	}
	if known.Lacks == 0 && !s.rehearsing { // a drill's answers are all of one moment
		known.Lacks = s.claimedButLacking(b, seen, slices.Contains(s.Status.Synchronous, known.Site))
	}
	claimsAll := knowsLag(seen) && *seen.LagSeconds == 0 || slices.Contains(s.Status.Synchronous, known.Site)
	if position < t.furthest && (claimsAll || s.Status.Quorum.has(known.Site)) {
		known.Lacks = max(known.Lacks, t.furthest)
	}
	t.furthest = max(t.furthest, position)
}

// These allow for a lag that is rounded, or that measures replay rather than receipt.
const (
	roundedLag    = time.Second
	positionSlack = 10 * time.Second
	replaySlack   = 5 * time.Minute
)

// claimedButLacking returns a position of the owner's that the site must hold if its lag is true, and does not; or 0.
func (s *step) claimedButLacking(b Binding, seen *observation, synchronous bool) uint64 {
	at := slices.IndexFunc(s.log.samples, func(x sample) bool { return x.position > *seen.Position })
	if at < 0 || !synchronous && !knowsLag(seen) {
		return 0
	}
	missing := s.log.samples[at]
	// The owner is known to have run until seenAt. Time after that may be no part of a lag.
	missingFor := min(seen.asked, s.log.seenAt) - missing.at
	switch {
	case synchronous && missingFor > positionSlack:
	case synchronous:
		return 0
	case *seen.LagSeconds == 0 && seen.asked > missing.at+roundedLag:
	case (missingFor-positionSlack).Seconds()*0.9 > max(*seen.LagSeconds, b.MaxLagSeconds):
	default:
		return 0
	}
	return missing.position
}

// lagBeliesSynchrony reports whether a site has lacked writes since long before the owner last said that it had all.
func (s *step) lagBeliesSynchrony(seen *observation) bool {
	if s.log.synchronousAt == 0 || !knowsLag(seen) {
		return false
	}
	partition := max(0, seen.at-s.log.synchronousAt) * 11 / 10
	return *seen.LagSeconds > (partition + replaySlack).Seconds()
}

// ownerRunsOnWithout reports whether a standby has long lacked writes of an owner that still runs,
// and that cannot be asked whether it waits for them.
func (s *step) ownerRunsOnWithout(seen *observation) bool {
	b, has := logBinding(s.owner())
	if !has || !s.shows(b, driver.Unknown) || !knowsLag(seen) {
		return false
	}
	life := s.lifeOfServer(b)
	return life != nil && life.asked >= seen.asked && *seen.LagSeconds > positionSlack.Seconds()
}

// lifeOfServer is latestLife for the part of the owner that writes the log. Other parts may outlive it.
func (s *step) lifeOfServer(log Binding) *observation {
	owner := s.owner()
	roles := firstThose(owner.With(driver.RoleSwitchover), func(b Binding) bool { return b.Controller == log.Controller })
	switch {
	case len(roles) == 0:
		return s.latestLife(owner)
	case s.shows(roles[0], driver.Active):
		return s.tracker(roles[0].ID).seen
	}
	return s.latestHeard()
}

func (s *step) isInStep(b Binding, seen *observation) bool {
	// A server that stays behind reaches the position of an owner that is idle.
	staysBehind := knowsLag(seen) && *seen.LagSeconds > max(b.MaxLagSeconds, roundedLag.Seconds())
	if seen.State != driver.Ready || staysBehind {
		return false
	}
	// An owner that has been out of sight may have written any amount since.
	together := len(s.log.samples) > 0 && seen.Position != nil && seen.asked <= s.log.seenAt+roundedLag
	if together && *seen.Position >= s.log.furthest() {
		return true
	}
	return knowsLag(seen) && *seen.LagSeconds <= roundedLag.Seconds()
}

// watchUnconfirmed looks at a standby just after the owner, so that their positions can be compared.
func (s *step) watchUnconfirmed(site Site) {
	b, has := logBinding(site)
	if !has || !s.Status.Site(site.Name).Unconfirmed {
		return
	}
	if seen := s.tracker(b.ID).seen; seen != nil && seen.asked < s.log.seenAt {
		s.lookEvery(b, 0)
	}
}

// replicationIsKnown holds once the record of synchronous standbys has been checked against an owner that serves.
func (s *step) replicationIsKnown() verdict {
	b, has := logBinding(s.owner())
	if !has {
		return done
	}
	seen := s.look(b)
	lifeless, life := s.lifeless(s.owner())
	switch {
	case seen == nil, seen.State == driver.Unknown && lifeless.pending():
		return pending
	case seen.State == driver.Unknown || seen.Replication != "" || !s.Status.hasSynchrony():
	case lifeless.failed() && life.seen.asked < seen.at: // its word counts once it is seen to run on
		s.lookEvery(life.binding, 0)
		return pending
	}
	return done
}

// synchronyIsChecked is replicationIsKnown for a record that may be relied on, of an owner that may still take writes.
func (s *step) synchronyIsChecked() verdict {
	if !s.Status.hasSynchrony() {
		return done
	}
	return anyOf(s.replicationIsKnown(), s.ownerHasStopped())
}

// weighSynchrony keeps the record of the owner's synchronous standbys. It comes back only once
// the owner is seen to wait for them, and no call to relax that can still land.
func (s *step) weighSynchrony() {
	b, has := logBinding(s.owner())
	if !has {
		s.Status.dropSynchrony()
		return
	}
	seen := s.tracker(b.ID).seen
	switch {
	case seen == nil || seen.State == driver.Unknown || !s.speaksAsOwner(seen):
	case seen.Replication == driver.Relaxed:
		s.noteRelaxed(true)
		s.Status.dropSynchrony()
	case seen.Replication == "":
		s.Status.dropSynchrony()
		s.Status.Relaxed = false
	case seen.Replication == driver.Synchronous && s.settled(askedThrough(b, driver.Relax)).holds:
		s.noteRelaxed(false)
		s.log.synchronousAt = max(seen.asked, 1)
		s.Status.Synchronous = where(slices.Sorted(slices.Values(seen.Standbys)), s.mayBeSynchronous)
		s.Status.Quorum = s.quorumOf(seen.Quorum)
	}
}

// speaksAsOwner is false for what an owner says once it has been stopped: that it waits for no standby is then no news.
func (s *step) speaksAsOwner(seen *observation) bool {
	op, owner := s.Status.Operation, s.owner()
	mayRun := !slices.ContainsFunc(owner.Bindings, s.showsOff) && !s.shownPassive(owner)
	if op == nil || !op.movesOwner() {
		return mayRun
	}
	ranOn := slices.ContainsFunc(owner.Bindings, func(b Binding) bool {
		return s.showsLife(b) && s.tracker(b.ID).seen.asked >= seen.at
	})
	untouched := op.Kind == Failover && !slices.ContainsFunc(owner.Bindings, s.mayHaveStopped)
	return op.From == owner.Name && (ranOn || mayRun && untouched && seen.State == driver.Ready)
}

// mayHaveStopped reports whether a binding leaves it open that its site's server has stopped, and answers all the same.
func (s *step) mayHaveStopped(b Binding) bool {
	if b.Role == driver.RoleFence {
		return s.Status.binding(b).Held || b.Class == driver.Application && !s.shows(b, driver.Unfenced)
	}
	return b.Role == driver.RoleSwitchover && s.tracker(b.ID).seen == nil
}

func (s *step) shownPassive(site Site) bool {
	return every(site.With(driver.RoleSwitchover), func(b Binding) bool {
		return s.shows(b, driver.Standby) || s.shows(b, driver.Stopped)
	})
}

func (s *step) mayBeSynchronous(site string) bool {
	known := s.Status.Site(site)
	return known == nil || !known.Unconfirmed && known.NotFollowing == ""
}

func (s *step) noteRelaxed(relaxed bool) {
	switch {
	case relaxed && !s.Status.Relaxed:
		s.alert("Site %s acknowledges writes with no synchronous standby", s.Status.Owner)
	case !relaxed && s.Status.Relaxed:
		s.note("Site %s has a synchronous standby again", s.Status.Owner)
	}
	s.Status.Relaxed = relaxed
}

// watchReplication relaxes an owner whose writes have stalled for too long, and tightens it again.
// The record of synchronous standbys goes in the same entry as the intent to relax.
func (s *step) watchReplication(owner Site) {
	b, has := logBinding(owner)
	if !has || b.RelaxAfter == 0 {
		return
	}
	stalled, t := timer{what: "stalled", of: b.ID}, s.tracker(b.ID)
	seen := s.lookEvery(b, min(s.plan.Fencing.Recheck, b.RelaxAfter/2, refreshEvery))
	switch {
	case seen == nil || seen.State == driver.Unknown:
		s.keep(stalled)
	case seen.Replication == driver.Stalled && s.lasted(stalled, b.RelaxAfter):
		s.Status.dropSynchrony()
		s.maintain(b, driver.Relax, true)
	case seen.Replication == driver.Relaxed:
		t.giveUpAllBut(driver.Tighten)
		s.maintain(b, driver.Tighten, len(seen.Standbys) > 0 || seen.Quorum != nil)
	case seen.Replication == driver.Synchronous:
		t.attempt = nil
	}
}
