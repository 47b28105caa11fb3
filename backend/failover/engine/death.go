package engine

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Silence may be a link that stalls, and so is waited out. This file tells an owner that is dead from one that is
// only silent. It decides when a failover starts, and nothing else: the owner is fenced all the same.

const (
	// powerCheck is the pause between observations of the power of an owner whose nodes are silent.
	powerCheck = 500 * time.Millisecond
	// slowestSignCheck is that between questions to the standbys, once the owner's nodes have been down for a while.
	slowestSignCheck = time.Second
)

func (s *step) votersAt(site string) []Voter {
	return where(s.Voters, func(voter Voter) bool { return voter.Site == site })
}

// stoppedOnPurpose reports whether each of a site's nodes has announced its stop, and is gone.
func (s *step) stoppedOnPurpose(site string) bool {
	return every(s.votersAt(site), func(voter Voter) bool { return !voter.Reached && voter.Grace > 0 })
}

// confirmedDeath says what shows that the owner is dead, or returns "". A plan that waits all the same still looks
// during the grace of a clean stop, which is no reason to wait for a site that has gone down with its node.
func (s *step) confirmedDeath() string {
	owner := s.owner()
	wanted := s.configured.Automatic.WhenDead || s.configured.Automatic.Failover && s.stoppedOnPurpose(owner.Name)
	if !wanted || s.Status.Pause != nil || s.claims(owner.Name) {
		return ""
	}
	s.watching = true
	defer func() { s.watching = false }()
	death := s.signOfDeath(owner)
	if death == "" || !s.deathWasRefuted {
		return death
	}
	// One part of the workload may be dead while another runs on. That is for the health trigger.
	v, life := s.lifeless(owner)
	if v.failed() {
		s.lookEvery(life.binding, lifeEvery)
	}
	if !v.holds {
		return ""
	}
	s.deathWasRefuted = false
	return death
}

func (s *step) signOfDeath(owner Site) string {
	for _, b := range owner.With(driver.RoleHealth) {
		if seen := s.tracker(b.ID).seen; seen.is(driver.Unhealthy) && seen.Fatal {
			return b.ID + " at site " + owner.Name + " is " + seen.String()
		}
	}
	switch {
	case s.serverIsGone(owner):
		return "site " + owner.Name + " has lost both its node and its server"
	case s.powerIsOff(owner):
		return "site " + owner.Name + " has lost its power"
	}
	return ""
}

func (s *step) powerIsOff(owner Site) bool {
	feeds := where(owner.Required(driver.RoleFence), isCompute)
	if s.silenceOf(owner.Name) > 0 {
		for _, b := range feeds {
			s.lookEvery(b, powerCheck)
		}
	}
	// One that has never read unfenced may be wired to nothing.
	wentOff := func(b Binding) bool { return s.shows(b, driver.Fenced) && s.Status.binding(b).SeenUnfenced }
	return every(feeds, wentOff) && allOf(feeds, s.believed).holds
}

// serverIsGone asks the standbys about the owner's server, once its nodes are known to be down and not just silent.
func (s *step) serverIsGone(owner Site) bool {
	isDown := func(voter Voter) bool { return !voter.Reached && (voter.Refuses || voter.Grace > 0) }
	if !every(s.votersAt(owner.Name), isDown) {
		return false
	}
	since := s.since(timer{what: "nodes down", of: owner.Name})
	var signs []driver.OwnerSign
	for _, site := range s.plan.sitesBut(owner.Name) {
		b, has := logBinding(site)
		if !has {
			continue
		}
		seen := s.lookEvery(b, min(max((s.now.Elapsed-since)/4, 5*time.Millisecond), slowestSignCheck))
		if seen != nil && seen.asked >= since {
			signs = append(signs, seen.OwnerSign)
		}
	}
	if slices.Contains(signs, driver.OwnerAnswers) {
		s.ownerAnsweredAt = s.now.Elapsed
		return false
	}
	return slices.Contains(signs, driver.OwnerRefuses) || slices.Contains(signs, driver.OwnerShutDown)
}

// fullSilenceOf is silenceOf with no regard for a clean stop, or for when this leader began.
func (s *step) fullSilenceOf(site string) time.Duration {
	if s.silenceOf(site) == 0 {
		return 0
	}
	return slices.Min(each(s.votersAt(site), func(voter Voter) time.Duration { return voter.Silence }))
}

// outage is for how long the owner has been seen not to serve. It is for the report.
func (s *step) outage() time.Duration {
	length := s.fullSilenceOf(s.Status.Owner)
	if s.stoppedOnPurpose(s.Status.Owner) && s.ownerAnsweredAt > 0 {
		length = min(length, s.now.Elapsed-s.ownerAnsweredAt) // it served on without its node
	}
	if s.downSince > 0 {
		length = max(length, s.now.Elapsed-s.downSince)
	}
	return length
}

// weighOutage notes since when the owner has been down, through all tries to recover it.
func (s *step) weighOutage() {
	owner := s.owner()
	if s.downAt != owner.Name {
		s.downAt, s.downSince, s.ownerAnsweredAt = owner.Name, 0, 0
	}
	for _, b := range owner.Bindings {
		seen := s.tracker(b.ID).seen
		if s.downSince == 0 && (seen.is(driver.Unhealthy) || seen.is(driver.Tripped)) {
			s.downSince = max(seen.asked, 1)
		}
	}
	isWell := func(b Binding) bool {
		t := s.tracker(b.ID)
		return t.lastKnown != driver.Unhealthy && t.lastKnown != driver.Tripped
	}
	if every(owner.Bindings, isWell) {
		s.downSince = 0
	}
}
