package engine

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// A dead-man closes its site unless it is fed, and each feed is confirmed by a leader with quorum. So once a new
// epoch is committed, the old owner's dead-man is certain to trip, whatever has become of that site.
//
// Maintenance must not trip it. So it is disarmed during a pause, and while a node that feeds it is
// stopped on purpose. The leader does not rely on it again until it has seen it armed.

const longestFeed = 2 * time.Second

// feeding is the feeding of one dead-man.
// Its intent stays committed for as long as the same node feeds it, so a feed writes nothing.
type feeding struct {
	call   *Call
	intent Intent
	dueAt  time.Duration
}

func (t *tracker) fed(now Now, result Result) {
	if !result.accepted() {
		t.feeding.dueAt = min(t.feeding.dueAt, now.Elapsed+firstRetry)
	}
	t.feeding.call = nil
	if result.State == driver.Tripped || t.seen.is(driver.Disarmed) { // a feed may arm one
		t.seen = nil
	}
}

// isFed reports whether the plan keeps the site's dead-men open.
// It does so for a switchover's old owner until that is one no more.
func (s *Status) isFed(plan *Plan, site string) bool {
	op := s.Operation
	deposed := op != nil && op.Kind == Failover && op.past(newEpoch) && op.Site != site
	return plan.Fencing.SelfFence.Enabled && site == s.Owner && !deposed
}

// stopGrace returns the grace of a clean stop that would leave the owner's dead-men unfed, or the cluster
// without quorum. It is 0 if there is none.
func (s *Status) stopGrace(plan *Plan, around *Surroundings) (grace time.Duration) {
	if !s.isFed(plan, s.Owner) {
		return 0
	}
	owner, _ := plan.Site(s.Owner)
	for _, stopping := range around.Voters {
		if stopping.Grace > 0 && isNeeded(stopping, owner, around) {
			grace = max(grace, stopping.Grace)
		}
	}
	return grace
}

func isNeeded(stopping Voter, owner Site, around *Surroundings) bool {
	staying := where(around.Voters, func(voter Voter) bool { return voter.Reached && voter.Grace == 0 })
	if stopping.Reached && len(staying) <= len(around.Voters)/2 {
		return true
	}
	return slices.ContainsFunc(owner.With(driver.RoleDeadMan), func(b Binding) bool {
		feeds := func(voter Voter) bool { return around.MayCall(b.Controller, voter) }
		return feeds(stopping) && !slices.ContainsFunc(staying, feeds)
	})
}

// SelfFenceAfter is how long a node goes without quorum before it fences its own site. Maintenance adds its time.
func (s *Status) SelfFenceAfter(plan *Plan) time.Duration {
	maintenance := s.StopGrace
	if s.Pause != nil {
		maintenance = max(maintenance, s.Pause.Left)
	}
	return plan.Fencing.SelfFence.After + maintenance
}

// ReadyForMaintenance reports whether the leader has done what a pause or an announced stop calls for.
// Until then, a node that stops may trip the owner's dead-man.
func (s *Status) ReadyForMaintenance(plan *Plan, around Surroundings) bool {
	plan = s.InForce(plan)
	grace := s.stopGrace(plan, &around)
	if !s.isFed(plan, s.Owner) || grace == 0 && s.Pause == nil {
		return true
	}
	changing := slices.ContainsFunc(s.Unsettled, func(i Intent) bool {
		return askedOf(s.Owner, driver.Feed, driver.Arm, driver.Disarm)(i) && around.reaches(i.Node)
	})
	return s.StopGrace >= grace && !changing && !s.Site(s.Owner).lastSeen(driver.Armed)
}

// AwaitsNode reports whether a call of the node's may leave a site unproven, should the node stop now.
func (s *Status) AwaitsNode(node string) bool {
	return slices.ContainsFunc(s.Unsettled, func(i Intent) bool {
		return i.Node == node && i.Action != driver.Feed && needsProof(i.Action)
	})
}

// wantsDisarmed reports whether the plan keeps its owner's dead-men open without feeding them.
func (s *Status) wantsDisarmed(plan *Plan, around *Surroundings) bool {
	return !plan.Fencing.SelfFence.Enabled || s.Pause != nil || s.stopGrace(plan, around) > 0
}

// wantedOf returns the action that opens one of the owner's dead-men as it should be now.
func (s *step) wantedOf(deadMan Binding) driver.Action {
	if s.Status.wantsDisarmed(s.plan, &s.Surroundings) || s.neighbourWantsDisarmed(deadMan) {
		return driver.Disarm
	}
	return driver.Arm
}

// openFor returns how long to open a site's dead-men for, and records it in the entry that comes before the call.
func (s *step) openFor(site string) time.Duration {
	known, length := s.Status.Site(site), s.plan.Fencing.SelfFence.After
	known.OpenFor = max(known.OpenFor, length)
	return length
}

func (s *step) feed() {
	s.Status.StopGrace = s.Status.stopGrace(s.plan, &s.Surroundings)
	if !s.Status.isFed(s.plan, s.Status.Owner) {
		return
	}
	for _, b := range s.owner().With(driver.RoleDeadMan) {
		t, length := s.tracker(b.ID), s.openFor(b.Site)
		if t.feeding.call != nil || !s.needsFeeding(b) || !s.reached(t.feeding.dueAt) {
			continue
		}
		call := s.call(b, driver.Feed, min(length/4, longestFeed))
		call.OpenFor = length
		s.intend(call, 0)
		t.feeding = feeding{call, call.Intent, s.now.Elapsed + s.shortestOpening(b)/5}
	}
}

// shortestOpening is the least that any plan opens a dead-man for. That plan's feed may be its last.
func (s *step) shortestOpening(deadMan Binding) time.Duration {
	shortest := s.plan.Fencing.SelfFence.After
	for n := range s.sharing(deadMan) {
		if self := n.Plan.Fencing.SelfFence; self.Enabled {
			shortest = min(shortest, self.After)
		}
	}
	return shortest
}

// needsFeeding holds a feed back from one that is disarmed, or about to be, as a feed might arm it again.
// One that does not obey is fed on.
func (s *step) needsFeeding(b Binding) bool {
	t, committed := s.tracker(b.ID), s.Status.binding(b).State
	switch {
	case committed == capitals(driver.Tripped) && t.attempt == nil:
		return false
	case s.wantedOf(b) == driver.Arm:
		armedLongAgo := t.attempts(driver.Arm) && s.reached(t.attempt.startedAt+s.shortestOpening(b)/5)
		return t.lastKnown != driver.Disarmed || armedLongAgo
	case t.attempts(driver.Disarm) && t.seen == nil:
		return t.lastKnown == driver.Armed && s.reached(t.attempt.call.decided+s.plan.Fencing.SelfFence.After/5)
	case t.lastKnown == driver.Armed:
		return true
	case t.lastKnown == "" && (committed == capitals(driver.Armed) || s.Status.Site(b.Site).DeadMenArmed):
		return true
	}
	if t.feeding.intent != (Intent{}) {
		t.feeding, s.Wait = feeding{}, 0 // the next step strikes it out
	}
	return false
}

// disarm asks only a dead-man that has just answered. One that is out of reach stays a thing to rely on.
func (s *step) disarm(b Binding, seen *observation) {
	t, wanted := s.tracker(b.ID), timer{what: "disarming", of: b.ID}
	needed := seen.is(driver.Armed) && t.feeding.call == nil
	if seen == nil {
		s.keep(wanted)
	} else if seen.State == driver.Armed && seen.asked < s.since(wanted) {
		needed = false
		s.lookEvery(b, 0)
	}
	s.maintain(b, driver.Disarm, needed)
}

// watchDeadMen arms or disarms the owner's, as the configuration and maintenance call for.
// One that has tripped stays so until a new epoch.
func (s *step) watchDeadMen(owner Site) {
	after := s.plan.Fencing.SelfFence.After
	for _, b := range owner.With(driver.RoleDeadMan) {
		t, action := s.tracker(b.ID), s.wantedOf(b)
		t.giveUpAllBut(action)
		seen := s.lookEvery(b, min(s.plan.Fencing.Recheck, after/2))
		switch {
		case seen.is(driver.Tripped):
			t.attempt = nil
		case action == driver.Arm:
			s.maintain(b, action, seen.is(driver.Disarmed))
		default:
			s.disarm(b, seen)
		}
	}
	// A longer duration from an earlier configuration is out of force once its last feed has run out.
	known := s.Status.Site(owner.Name)
	inForce := max(after, s.neighboursOpenFor(owner))
	if known.OpenFor <= inForce || len(s.feeders(owner)) > 1 {
		return
	}
	if s.lasted(timer{what: "shortened", number: uint64(inForce)}, s.certainAfter(owner)) {
		known.OpenFor = inForce
	}
}

// weighDeadMen keeps the record that the leader may rely on.
func (s *step) weighDeadMen(site Site, known *SiteStatus) {
	deadMen := site.With(driver.RoleDeadMan)
	known.ClosedByDeadMan = known.ClosedByDeadMan && (known.Forgiven || s.Status.Owes(site.Name))
	if len(deadMen) > 0 {
		known.OpenFor = max(known.OpenFor, s.neighboursOpenFor(site))
	}
	switch {
	case !s.plan.Fencing.SelfFence.Enabled,
		len(deadMen) == 0,
		slices.ContainsFunc(deadMen, s.showing(driver.Disarmed)),
		slices.ContainsFunc(deadMen, func(b Binding) bool { return s.neighbourAsks(b, driver.Disarm) != nil }),
		slices.ContainsFunc(s.Status.Unsettled, askedOf(site.Name, driver.Disarm)):
		known.DeadMenArmed = false
	case known.OpenFor > 0 && s.Status.isFed(s.plan, site.Name) && every(deadMen, s.showing(driver.Armed)):
		known.DeadMenArmed = true
	}
}

// deadManWouldClose foresees selfFenced, for an owner that is still fed.
func (s *step) deadManWouldClose(site Site) verdict {
	if !s.plan.Fencing.SelfFence.BacksFailover || !s.Status.Site(site.Name).DeadMenArmed {
		return no
	}
	return allOf(site.With(driver.RoleDeadMan), func(b Binding) verdict {
		if s.look(b) == nil {
			return pending
		}
		return s.neighboursWouldStarve(b)
	})
}

// selfFenced holds once a site's dead-man has certainly closed it.
// Until then it fails with how long that takes, or with nothing to say.
func (s *step) selfFenced(site Site) verdict {
	if !s.plan.Fencing.SelfFence.BacksFailover || !s.Status.Site(site.Name).DeadMenArmed {
		return no
	}
	deadMen := site.With(driver.RoleDeadMan)
	for _, b := range deadMen {
		s.look(b) // it may be disarmed meanwhile
	}
	if v := s.unfed(site); !v.holds {
		return v
	}
	wait := s.certainAfter(site)
	unfed := timer{"unfed for " + wait.String(), site.Name, s.Status.Operations}
	// One that is still armed when its last feed must have run out has been fed since.
	lastRunsOut := s.since(unfed) + s.Status.Site(site.Name).OpenFor*11/10
	for _, b := range deadMen {
		if seen := s.tracker(b.ID).seen; seen.is(driver.Armed) && seen.asked > lastRunsOut {
			delete(s.timers, unfed)
		}
	}
	if !s.lasted(unfed, wait) {
		const message = "site %s is certainly self-fenced once its dead-man has gone unfed for %s"
		return failedAt(deadMen[0], DeadManWait, message, site.Name, wait)
	}
	over := s.since(unfed) + wait
	return allOf(deadMen, func(b Binding) verdict { return s.staysClosed(b, over) })
}

// unfed holds once no feed, and no call that opens the site's dead-men, can be confirmed any more.
func (s *step) unfed(site Site) verdict {
	if site.Name == s.Status.Owner && s.committed.Epoch != s.Status.Epoch {
		s.Wait = 0
		return no
	}
	opening := s.settled(askedOf(site.Name, driver.Arm, driver.Disarm))
	v := all(opening, allOf(site.With(driver.RoleDeadMan), s.neighboursStarve))
	if v.pending() {
		return no
	}
	return v
}

// staysClosed holds if a dead-man is out of sight, or has been seen tripped since its wait was over.
func (s *step) staysClosed(b Binding, over time.Duration) verdict {
	seen := s.look(b)
	switch {
	case seen == nil:
		return pending
	case seen.State == driver.Unknown:
		return done
	case seen.asked < over:
		s.lookEvery(b, 0)
		return pending
	}
	return holdsIf(seen.State == driver.Tripped)
}

// feeders lists the nodes that may hold a feed for the site, in any plan.
func (s *step) feeders(site Site) (feeders []string) {
	add := func(plan string, intents []Intent) {
		for _, i := range where(intents, askedOf(site.Name, driver.Feed)) {
			feeders = append(feeders, plan+"/"+i.Node)
		}
	}
	add(s.plan.ID, s.Status.Unsettled)
	for _, b := range site.With(driver.RoleDeadMan) {
		for n := range s.sharing(b) {
			add(n.Plan.ID, n.Status.Unsettled)
		}
	}
	slices.Sort(feeders)
	return slices.Compact(feeders)
}

// certainAfter allows for the last feed, for one late feed from each node that may hold one,
// and for a clock that is a tenth slow.
func (s *step) certainAfter(site Site) time.Duration {
	feeds := 1 + max(len(s.feeders(site)), 1)
	return s.Status.Site(site.Name).OpenFor * time.Duration(feeds) * 11 / 10
}
