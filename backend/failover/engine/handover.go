package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// This file keeps the record of which standbys follow the owner, and has the others rejoin it.

// Divergence says why a warm site is not known to follow the owner. The names are a stored format.
type Divergence string

// The ways of not following.
const (
	// LeftBehind is a standby of an earlier owner. The leader has it rejoin.
	LeftBehind Divergence = "left-behind"
	// Diverged is a site that has been active, and may hold writes that the owner lacks.
	Diverged Divergence = "diverged"
	// ActiveUnowned is a site that was seen active while the plan had no owner. It may have been the rightful one.
	ActiveUnowned Divergence = "active-unowned"
)

// Handover is a change of owner that has not yet led to a promotion.
type Handover struct {
	// From is the last site that took writes.
	From string `json:"from"`
	// MayHaveServed says that the new owner has been asked to become active, or was no verified standby.
	MayHaveServed bool `json:"may_have_served,omitempty"`
}

func (s *step) beginHandover(site Site) {
	s.Status.Synchronous, s.Status.Quorum, s.Status.Relaxed = nil, nil, false
	handover := &s.Status.Handover
	if handover.MayHaveServed {
		s.endHandover()
	}
	switch handover.From {
	case site.Name: // it comes back, and nobody else has served
		*handover = Handover{}
		return
	case "":
		handover.From = s.Status.Owner
	}
	handover.MayHaveServed = handover.From != "" && !s.wasLastSeen(site, driver.Standby)
}

// endHandover records that the owner may have taken writes, which no other warm site receives until it has rejoined.
func (s *step) endHandover() {
	from := s.Status.Handover.From
	if from == "" {
		return
	}
	s.Status.Handover = Handover{}
	s.restartLog(true)
	if from != s.Status.Owner && s.site(from).Has(driver.RoleSwitchover) {
		s.Status.Site(from).NotFollowing = Diverged
	}
	s.leaveBehind(func(Site) bool { return true })
}

// leaveBehind records that some of the other warm sites follow another server than the owner's.
func (s *step) leaveBehind(concerned func(Site) bool) {
	for _, site := range s.plan.sitesBut(s.Status.Owner) {
		known := s.Status.Site(site.Name)
		if site.Has(driver.RoleSwitchover) && known.NotFollowing == "" && concerned(site) {
			known.NotFollowing = LeftBehind
		}
	}
}

// leaveBehindIfPromoted is for a site that takes over with no handover, and does not serve yet. The standbys may
// follow the server that it replaces, or a site that is no standby. If it is a standby itself, all the sites may.
// Where all are standbys, they may follow each other or a server that is not in the plan, and still show no lag.
func (s *step) leaveBehindIfPromoted(site Site) {
	if !site.Has(driver.RoleSwitchover) || s.wasLastSeen(site, driver.Active) {
		return
	}
	mayHaveLed := func(other Site) bool {
		return other.Has(driver.RoleSwitchover) && !s.wasLastSeen(other, driver.Standby)
	}
	hasForerunner := s.Status.Site(site.Name).Replaced || slices.ContainsFunc(s.plan.sitesBut(site.Name), mayHaveLed)
	wasStandby := s.wasLastSeen(site, driver.Standby)
	if hasForerunner || wasStandby && s.plan.measuresLag() {
		s.leaveBehind(func(other Site) bool { return wasStandby || s.wasLastSeen(other, driver.Standby) })
	}
}

// standbysFollow has an adoption wait a while for the standbys that it has left behind, so that the command
// which comes next finds them ready. It never fails: the watch goes on with those that are slow.
func (s *step) standbysFollow() verdict {
	op := s.Status.Operation
	if op.Kind != Adopt || s.lasted(timer{what: "standbys", number: op.Number}, s.plan.Fencing.VerifyTimeout) {
		return done
	}
	return allOf(s.plan.sitesBut(op.Site), func(site Site) verdict {
		s.watchFollower(site)
		isAwaited := s.wasLastSeen(site, driver.Standby) && !s.isFencedFromOwner(site)
		if isAwaited && s.Status.Site(site.Name).NotFollowing == LeftBehind {
			return pending
		}
		return done
	})
}

// wasLastSeen goes by the latest observations of the site's switchover bindings, however old.
func (s *step) wasLastSeen(site Site, state driver.State) bool {
	return every(site.With(driver.RoleSwitchover), func(b Binding) bool { return s.tracker(b.ID).last.is(state) })
}

// settleHandover finds out whether an owner that is being replaced has ever served. It is false until that is known.
func (s *step) settleHandover() bool {
	if !s.Status.Handover.MayHaveServed || s.Status.Owner == "" {
		return true
	}
	owner := s.owner()
	neverServed := thenIfHolds(s.seenStandby(owner), s.settled(askedOf(owner.Name, driver.Promote)))
	switch {
	case neverServed.pending():
		return false
	case neverServed.holds:
		s.Status.Handover.MayHaveServed = false
	default:
		s.endHandover()
	}
	return true
}

// watchFollower has a standby follow the owner. A site that has been active is told so only if it
// claims to follow already: a rejoin could rewind writes that an operator has not yet seen.
func (s *step) watchFollower(site Site) {
	known, roles := s.Status.Site(site.Name), site.With(driver.RoleSwitchover)
	if known.NotFollowing == "" {
		return
	}
	if len(roles) == 0 {
		known.NotFollowing = ""
		return
	}
	asked := slices.ContainsFunc(roles, func(b Binding) bool { return s.tracker(b.ID).attempts(driver.Rejoin) })
	if !s.mayRejoinUnasked(site) || !asked && !s.seenStandby(site).holds {
		return
	}
	v := untilFailure(roles, s.driving(driver.Rejoin))
	if v.holds && s.rejoined(site).holds {
		s.note("Site %s follows site %s", site.Name, s.Status.Owner)
		for _, b := range roles {
			s.tracker(b.ID).attempt = nil
		}
	}
}

func (s *step) mayRejoinUnasked(site Site) bool {
	op, known := s.Status.Operation, s.Status.Site(site.Name)
	if op != nil && !op.letsRejoin(site, s.Status.Blocked != "") || known.Retired || s.Status.Owes(site.Name) {
		return false
	}
	ownerServes := s.Status.Handover.From == "" && !s.Status.OwnerFenced && s.serves(s.owner()).holds
	if !ownerServes || s.isFencedFromOwner(site) {
		return false
	}
	if known.NotFollowing == LeftBehind {
		return true
	}
	return known.Lacks == 0 && every(site.With(driver.RoleReadiness), func(b Binding) bool {
		seen := s.look(b)
		return seen.is(driver.Ready) && knowsLag(seen)
	})
}

// isFencedFromOwner reports whether a site is behind a fence that is meant to keep it out of the plan.
// Under unfence_on_promote, a warm standby does its work behind a network fence.
func (s *step) isFencedFromOwner(site Site) bool {
	return slices.ContainsFunc(site.With(driver.RoleFence), func(b Binding) bool {
		isUsual := s.plan.Fencing.UnfenceOnPromote && b.Class == driver.Network
		isHarmless := isUsual && s.Status.Site(site.Name).NotFollowing == LeftBehind
		return s.shows(b, driver.Fenced) && !isHarmless
	})
}

// letsRejoin is false while a rejoin could get in the way. A failover that is blocked in its check may be
// waiting for one, unless an operator has accepted the site as it is.
func (o *Operation) letsRejoin(site Site, blocked bool) bool {
	if blocked && o.harmless() {
		return o.Site != site.Name || o.Override == nil
	}
	return o.aside() || o.past(promote)
}

// rejoined records that a site follows the owner, once no earlier call can still turn it to another.
func (s *step) rejoined(site Site) verdict {
	v := s.settled(func(i Intent) bool {
		return i.Site == site.Name && i.Action == driver.Rejoin && i.Epoch != s.Status.Epoch
	})
	if v.holds {
		known := s.Status.Site(site.Name)
		known.NotFollowing, known.Lacks, known.Emptied = "", 0, false
		s.forget(site.Name, driver.RoleReadiness)
	}
	return v
}
