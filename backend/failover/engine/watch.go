package engine

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// The watch looks after all that no operation has claimed. It observes everything now and then, collects the fences
// that are owed, and keeps the shields, dead-men, standbys and services as they should be. It promotes nothing.

// headStart lets a move that takes a moment finish before the watch observes everything again beside it.
const headStart = time.Second

// movesOwner reports whether the operation has taken the owner's role, and not yet given it to a site.
func (o *Operation) movesOwner() bool { return !o.harmless() && !o.past(promote) }

// claims reports whether the operation is changing what a site does, so that the watch must leave the site to it.
func (s *step) claims(site string) bool {
	op := s.Status.Operation
	switch {
	case op == nil:
		return false
	case op.Kind == Restart:
		return site == op.Restarting
	case op.Kind.LeavesOwner():
		return site == op.Site
	case op.Kind == Switchover && site == op.From:
		return op.past(keepingUp)
	}
	return op.movesOwner() && (site == op.Site || site == op.From)
}

func (s *step) watch() {
	op := s.Status.Operation
	if s.Ended || s.rehearsing {
		return
	}
	if op != nil && !op.aside() && !s.lasted(timer{what: "head start", number: op.Number}, headStart) {
		return
	}
	s.watching = true
	defer func() { s.watching = false }()
	for _, site := range s.plan.Sites {
		if s.claims(site.Name) {
			s.watchClaimed(site)
			continue
		}
		s.watchSite(site)
		for _, b := range site.Bindings {
			if s.look(b).is(driver.Fenced) {
				s.believed(b)
			}
		}
	}
	if b, has := logBinding(s.owner()); has {
		s.look(b) // an owner that is slow to stop may cease to wait for its standbys
	}
	if op == nil || !op.movesOwner() {
		s.watchShieldsAndServices()
	}
}

func (s *step) watchSite(site Site) {
	switch s.Status.Owner {
	case "":
		if s.Status.Owes(site.Name) && all(s.seenFenced(site), s.quiet(site)).holds {
			s.Status.forgive(site.Name)
		}
	case site.Name:
		s.watchDeadMen(site)
		s.watchSelfFence(site)
		s.watchReplication(site)
	default:
		s.watchForDrift(site)
		s.watchDebt(site)
		s.watchFollower(site)
		s.watchUnconfirmed(site)
	}
}

// watchClaimed looks after what an operation that is blocked leaves undone at a site that it has claimed.
func (s *step) watchClaimed(site Site) {
	op := s.Status.Operation
	switch {
	case op.Kind == Restart && site.Name == s.Status.Owner:
		s.watchDeadMen(site)
	case s.Status.Blocked == "":
	case s.Status.isFed(s.plan, site.Name) && op.Stage != arm:
		s.watchDeadMen(site)
	case op.Kind == Failover && site.Name != s.Status.Owner && site.Name == op.Site:
		s.watchForDrift(site)
		if s.Status.Site(site.Name).Drift != "" && s.ownerIsDown().failed() {
			s.watchDebt(site)
		}
	}
}

func (s *step) watchShieldsAndServices() {
	op, owner := s.Status.Operation, s.Status.Owner
	for _, b := range s.plan.Services {
		seen := s.lookForLoss(b)
		if owner != "" && (op == nil || op.Stage != point) { // a proxy that restarts may forget where it was pointed
			s.maintain(b, driver.Point, seen.is(driver.Pointed) && seen.Site != owner)
		}
	}
	if owner == "" {
		return
	}
	for _, site := range s.plan.Sites {
		for _, b := range site.With(driver.RoleShield) {
			seen := s.lookForLoss(b)
			switch {
			case s.Status.wantsShield(s.plan, b):
				s.maintain(b, driver.Raise, seen.is(driver.Lowered))
			case !s.neighboursWantShield(b):
				s.maintain(b, driver.Lower, seen.is(driver.Raised))
			}
		}
	}
}

// forgetfulEvery is the pause between observations of what a controller loses when it restarts.
const forgetfulEvery = time.Second

// lookForLoss is look for a service or a shield.
func (s *step) lookForLoss(b Binding) *observation {
	if s.Forgets != nil && s.Forgets(b.Controller) {
		return s.lookEvery(b, min(forgetfulEvery, s.plan.Fencing.Recheck))
	}
	return s.look(b)
}

func (s *step) watchDebt(site Site) {
	op := s.Status.Operation
	if s.Status.Owes(site.Name) {
		isToTakeOver := op != nil && op.Site == site.Name && !s.seenPassive(site).failed()
		if isToTakeOver || !s.collect(site).holds {
			return
		}
	}
	if op != nil && op.Kind == Failover {
		return // it may be fencing the site too
	}
	for _, b := range site.With(driver.RoleFence) {
		s.tracker(b.ID).attempt = nil
	}
}

func (s *step) watchForDrift(site Site) {
	v, known := s.inPlace(site), s.Status.Site(site.Name)
	if v.pending() {
		return
	}
	if known.Retired {
		running, life := s.seenRunning(site)
		if v.holds || !running.holds {
			return
		}
		s.unretire(known, life.String())
	}
	if v.failed() && known.Drift == "" {
		s.trouble("Site %s does not own the plan, and %s", site.Name, v.message())
	}
	known.Drift = v.message()
	if v.failed() && s.plan.Fencing.FenceOnDrift && s.Status.Pause == nil {
		s.owe(site)
	}
}

// inPlace fails if a site that is not the owner is seen running as if it were. Silence is not drift:
// a site that cannot be observed is unproven, and the next failover has to fence it.
func (s *step) inPlace(site Site) verdict {
	unfenced := timer{what: "unfenced", of: site.Name}
	mayBeFenced := s.confirmed(site, each(site.Required(driver.RoleFence), func(b Binding) verdict {
		return anyOf(s.sees(b, driver.Unknown), s.verified(b))
	}))
	roles := site.With(driver.RoleSwitchover)
	active := anyOf(each(roles, s.seeing(driver.Active))...)
	lifeless, _ := s.lifeless(site)
	standby := s.seenStandby(site)
	switch {
	case slices.Contains([]verdict{mayBeFenced, active, lifeless, standby}, pending):
		s.keep(unfenced)
		return pending
	case standby.holds || s.seenFenced(site).holds:
		return done
	case active.holds:
		return failed(SiteAlive, "it is active")
	case s.Status.Site(site.Name).Demoted:
		return done
	case lifeless.failed() && len(roles) == 0:
		return failed(SiteAlive, "it is healthy")
	case mayBeFenced.holds, len(roles) > 0 && !s.Status.Site(site.Name).mayStartAsActive():
		return done
	case s.since(unfenced) == s.now.Elapsed && len(roles) > 0:
		// Its role may have been asked for while it was still off.
		for _, b := range roles {
			s.tracker(b.ID).seen = nil
			s.look(b)
		}
		return pending
	}
	return failed(SiteUnproven, "it is not fenced")
}

// mayStartAsActive is true of a warm site that has been active or off, or should be off.
func (s *SiteStatus) mayStartAsActive() bool {
	return s.Excluded || s.Restarted || s.NotFollowing == Diverged || s.NotFollowing == ActiveUnowned
}

// watchSelfFence finds an owner that has fenced itself. Its own node may not live to say so.
func (s *step) watchSelfFence(owner Site) {
	self := s.plan.Fencing.SelfFence
	down, allSeen := "", true
	for _, b := range owner.Bindings {
		if b.Role != driver.RoleDeadMan && (b.Role != driver.RoleFence || !self.Enabled) {
			continue
		}
		seen, t := s.look(b), s.tracker(b.ID)
		switch {
		case seen.is(driver.Unknown) && s.isDoubted(b): // whatever it is, the site runs
		case seen == nil || seen.State == driver.Unknown || seen.State == driver.Fenced && s.closes(b).pending():
			allSeen = false
		case seen.State == driver.Tripped || seen.State == driver.Fenced && s.closes(b).holds:
			down = b.ID + " is " + seen.String()
		case seen.State == driver.Unfenced:
			justLost := t.liftedWithQuorum && s.silenceOf(owner.Name) < self.After*4/5
			t.liftedWithQuorum = s.answersAt(owner.Name) || justLost
		}
	}
	s.Status.OwnerSwitchedOff = s.switchedOff(owner)
	if down != "" && !s.Status.OwnerFenced {
		s.trouble("Site %s owns the plan, and has %s: %s", owner.Name, s.Status.HowOwnerStopped(), down)
	}
	s.Status.OwnerFenced = down != "" || s.Status.OwnerFenced && !allSeen
}

// HowOwnerStopped completes the sentence "Site a has …", for a plan that is SELF_FENCED.
func (s *Status) HowOwnerStopped() string {
	if s.OwnerSwitchedOff {
		return "been switched off"
	}
	return "fenced itself"
}

// switchedOff reports whether the owner went off too soon to have done that itself.
// Whoever did it would not want it back on unasked.
func (s *step) switchedOff(owner Site) bool {
	return slices.ContainsFunc(owner.Bindings, func(b Binding) bool {
		return s.showsOff(b) && s.tracker(b.ID).liftedWithQuorum || s.Status.OwnerSwitchedOff && s.Status.holdsOff(b)
	})
}

// watchHealth tries the owner's recovery bindings in turn, each after a spell of bad health.
// It names the binding that they have not mended.
func (s *step) watchHealth(owner Site) (ailing string) {
	health := s.plan.Automatic.Health
	if health == nil {
		s.Status.Ailing = ""
		return ""
	}
	recoveries := owner.With(driver.RoleRecovery)
	if slices.ContainsFunc(recoveries, func(b Binding) bool { return s.tracker(b.ID).acting != nil }) {
		return "" // the next spell begins when it has answered
	}
	// No recovery binding is tried behind a fence, which it could undo.
	fenced := s.ownerIsShutOff(owner)
	ailing = s.ailingAt(owner, fenced)
	s.noteGoodHealth(owner)
	next := s.Status.Recoveries
	if ailing != "" && !fenced && next < len(recoveries) && s.neighboursLetRecover(recoveries[next]).holds {
		s.recover(recoveries[next], ailing)
		return ""
	}
	if ailing != "" && s.Status.Ailing == "" {
		s.Status.Ailing = ailing
		s.alert("%s at site %s is unhealthy, and no recovery is left to try", ailing, owner.Name)
	}
	return ailing
}

// ownerIsShutOff looks at the fences as often as at health, once that is not good.
func (s *step) ownerIsShutOff(owner Site) bool {
	pause := s.plan.Automatic.Health.Interval
	if every(owner.With(driver.RoleHealth), s.showing(driver.Healthy)) {
		pause = s.plan.Fencing.Recheck
	}
	shutOff := s.Status.OwnerFenced
	for _, b := range owner.With(driver.RoleFence) {
		s.lookEvery(b, pause)
		shutOff = shutOff || s.Status.binding(b).State == Fenced
	}
	return shutOff
}

// ailingAt names a health binding that has been bad for long enough. Behind a fence, no answer is a bad one.
func (s *step) ailingAt(owner Site, fenced bool) (ailing string) {
	health := s.plan.Automatic.Health
	for _, b := range owner.With(driver.RoleHealth) {
		spell := timer{"unhealthy", s.tracker(b.ID).identity + b.ID, uint64(s.Status.Recoveries)}
		seen := s.lookEvery(b, health.Interval)
		if seen == nil {
			s.keep(spell)
			continue
		}
		if seen.State == driver.Healthy || seen.State == driver.Unknown && !fenced {
			continue
		}
		if (seen.at-s.sinceSeen(spell, seen) >= health.UnhealthyFor || s.Status.Ailing == b.ID) && ailing == "" {
			ailing = b.ID
		}
	}
	return ailing
}

func (s *step) noteGoodHealth(owner Site) {
	isWell := func(b Binding) bool { return s.Status.binding(b).State == capitals(driver.Healthy) }
	if !every(owner.With(driver.RoleHealth), isWell) {
		return
	}
	if s.Status.Ailing != "" {
		s.Status.Ailing = ""
		s.note("Site %s is healthy again", owner.Name)
	}
	if s.Status.Recoveries > 0 && s.lasted(timer{what: "healthy"}, s.plan.Automatic.Health.UnhealthyFor) {
		s.Status.Recoveries = 0
	}
}

func (s *step) recover(b Binding, ailing string) {
	op := s.Status.Operation
	if s.Status.Pause != nil || op != nil && !op.aside() && s.Status.Blocked == "" {
		return
	}
	s.act(b, driver.Recover, &attempt{})
	if s.tracker(b.ID).acting != nil {
		s.Status.Recoveries++
		s.trouble("%s at site %s is unhealthy; trying %s", ailing, b.Site, b.ID)
		s.forget(b.Site)
	}
}
