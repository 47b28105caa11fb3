package engine

import (
	"cmp"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// A dead-man closes its site unless it is fed, and each feed is confirmed by a leader with quorum.
// So once a new epoch is committed, the old owner's dead-man is certain to trip, whatever has become of that site.

const longestFeed = 2 * time.Second

// feeding is the feeding of one dead-man. Its intent stays committed for as long as the same node feeds it, so a feed writes nothing.
type feeding struct {
	call   *Call
	intent Intent
	dueAt  time.Duration
}

func (t *target) fed(now Now, result Result) {
	if result.Failure != "" || result.Withdrawn {
		t.feeding.dueAt = min(t.feeding.dueAt, now.Elapsed+firstRetry)
	}
	if t.feeding.call = nil; result.State == driver.Tripped {
		t.seen = nil
	}
}

// isFed reports whether the site's dead-men are to be kept open. A switchover's old owner is kept so until it is one no more.
func (s *step) isFed(site string) bool {
	op := s.Status.Operation
	deposed := op != nil && op.Kind == Failover && s.Status.claimant() != site
	return s.plan.Fencing.SelfFence.Enabled && site == s.Status.Owner && !deposed
}

// openFor returns how long to open a site's dead-men for, and records it in the entry that comes before the call.
func (s *step) openFor(site string) time.Duration {
	known, length := s.Status.Site(site), s.plan.Fencing.SelfFence.After
	known.OpenFor = max(known.OpenFor, length)
	return length
}

func (s *step) feed() {
	if !s.isFed(s.Status.Owner) {
		return
	}
	for _, b := range s.site(s.Status.Owner).With(driver.RoleDeadMan) {
		t, length := s.target(b.ID), s.openFor(b.Site)
		if s.Status.binding(b).State == capitals(driver.Tripped) && t.attempt == nil || t.feeding.call != nil || !s.reached(t.feeding.dueAt) {
			continue
		}
		call := s.call(b, driver.Feed, min(length/4, longestFeed))
		s.intend(call, 0)
		call.OpenFor, t.feeding = length, feeding{call, call.Intent, s.now.Elapsed + length/5}
	}
}

// selfFenced holds once a site's dead-man has certainly closed it. Until then it fails with how long that takes, or with nothing to say.
func (s *step) selfFenced(site Site) verdict {
	known := s.Status.Site(site.Name)
	if !s.plan.Fencing.SelfFence.BacksFailover || !known.Guarded {
		return verdict{failure: silently}
	}
	// Until the epoch is committed a feed can still be confirmed, and a late `arm` would open the dead-man anew.
	opening := s.settled(func(i Intent) bool {
		return i.Site == site.Name && (i.Action == driver.Arm || i.Action == driver.Disarm)
	})
	if s.committedEpoch != s.Status.Epoch {
		s.Wait = 0
		return verdict{failure: silently}
	} else if !opening.holds {
		return verdict{failure: cmp.Or(opening.failure, silently)}
	}
	wait := s.certainAfter(site)
	if s.lasted(timer{"unfed for " + wait.String(), site.Name, s.Status.Epoch}, wait) {
		return done
	}
	return failed("site %s is certainly self-fenced once its dead-man has gone unfed for %s", site.Name, wait)
}

// certainAfter allows for the last feed, for one late feed from each node that may hold one, and for a clock that is a tenth slow.
func (s *step) certainAfter(site Site) time.Duration {
	var feeders []string
	for _, i := range s.Status.Unsettled {
		if i.Site == site.Name && i.Action == driver.Feed && !slices.Contains(feeders, i.Node) {
			feeders = append(feeders, i.Node)
		}
	}
	return s.Status.Site(site.Name).OpenFor * time.Duration(1+max(len(feeders), 1)) * 11 / 10
}

// arm opens the site's dead-men, which boot closed.
func (s *step) arm(site Site) verdict {
	if !site.Has(driver.RoleDeadMan) {
		return done
	}
	leave, action := s.othersStopped(), driver.Arm
	if !s.plan.Fencing.SelfFence.Enabled {
		action = driver.Disarm
	}
	return all(atOnce(site.With(driver.RoleDeadMan), func(b Binding) verdict { return s.ensure(b, action, leave) })...)
}

// watchDeadMen follows a change of configuration at the owner. One that has tripped stays so until a new epoch.
func (s *step) watchDeadMen(owner Site) {
	self := s.plan.Fencing.SelfFence
	for _, b := range owner.With(driver.RoleDeadMan) {
		switch seen := s.lookEvery(b, min(s.plan.Fencing.Recheck, self.After)); {
		case seen != nil && seen.State == driver.Tripped:
			s.target(b.ID).attempt = nil
		case self.Enabled:
			s.maintain(b, driver.Arm, seen != nil && seen.State == driver.Disarmed)
		default:
			s.maintain(b, driver.Disarm, seen != nil && seen.State == driver.Armed)
		}
	}
	// A longer duration from an earlier configuration is out of force once its last feed has run out.
	known := s.Status.Site(owner.Name)
	if known.OpenFor > self.After && s.certainAfter(owner) <= known.OpenFor*22/10 && s.lasted(timer{what: "shortened", number: uint64(self.After)}, s.certainAfter(owner)) {
		known.OpenFor = self.After
	}
}

// reportGuard keeps the record that the leader may rely on.
func (s *step) reportGuard(site Site, known *SiteStatus) {
	deadMen := site.With(driver.RoleDeadMan)
	disarming := func(i Intent) bool { return i.Site == site.Name && i.Action == driver.Disarm }
	switch {
	case !s.plan.Fencing.SelfFence.Enabled || len(deadMen) == 0 || known.lastSeen(driver.Disarmed) || slices.ContainsFunc(s.Status.Unsettled, disarming):
		known.Guarded = false
	case known.OpenFor > 0 && every(deadMen, s.showing(driver.Armed)):
		known.Guarded = true
	}
}
