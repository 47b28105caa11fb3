package engine

import (
	"cmp"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// This file decides whether a fence that reads fenced is believed, and remembers those that their sites have outlived.

const (
	// slowestDeath is how long after a fence was found broken its site's bad health may still be its doing.
	slowestDeath = 2 * time.Minute
	// slowestMiss is how long a node that has lost its power may still count as reached.
	slowestMiss = 10 * time.Second
)

// stopsSite reports whether a site must show no life once the fence is on.
func stopsSite(b Binding) bool {
	return isCompute(b) || b.Role == driver.RoleFence && b.Required && b.Class != driver.Network
}

// verified holds if a fence is observed fenced, and nothing contradicts that.
func (s *step) verified(fence Binding) verdict {
	if v := s.sees(fence, driver.Fenced); !v.holds {
		return v
	}
	return s.believed(fence)
}

// believed judges a fence that reads fenced. One that its site outlives is recorded as broken. That
// record outlasts the site's silence, which is when such a fence would otherwise be taken for proof.
func (s *step) believed(fence Binding) verdict {
	if !stopsSite(fence) {
		return done
	}
	site, known := s.site(fence.Site), s.Status.binding(fence)
	v, life := s.lifeless(site)
	switch {
	case v.failed() && !s.shouldHaveStopped(site):
	case v.failed() && known.Broken == "" && s.outlives(life, fence):
		known.Broken, s.tracker(fence.ID).brokeAt = life.String(), s.now.Elapsed
		s.alert("Fence %s is broken: it reads fenced, but %s", fence.ID, life)
	case v.failed() && known.Broken == "":
		return pending
	case v.holds:
		v = s.weighSilence(site, fence, known)
	}
	if known.Broken != "" {
		const message = "fence %s not verified: it is broken, as it read fenced while %s"
		return failedAt(fence, FenceBroken, message, fence.ID, known.Broken)
	}
	if n := s.neighbourDoubts(fence); n != nil && !v.failed() {
		return failedAt(fence, FenceBroken, "fence %s not verified: plan %s has found it broken", fence.ID, n.Plan.ID)
	}
	return v
}

// weighFence takes in the observations at hand. Reading unfenced mends only a fence that had never done so.
func (s *step) weighFence(site Site, fence Binding, known *BindingStatus) {
	t := s.tracker(fence.ID)
	if t.seen.is(driver.Unfenced) {
		if known.Broken != "" && known.SeenUnfenced {
			known.Outlived = known.Broken
		}
		known.SeenUnfenced, known.Broken, t.outlivedAt, t.brokeAt = true, "", 0, 0
	}
	if known.Outlived == "" && len(s.Neighbours) == 0 {
		return
	}
	if life := s.latestLife(site); life != nil && known.Broken == "" {
		t.alive = moment{s.Status.Operations, life.asked}
	}
}

// weighSilence judges a fence that reads fenced, and whose site shows no life. One that
// the site has outlived before counts again only if the site is seen to stop with it.
func (s *step) weighSilence(site Site, fence Binding, known *BindingStatus) verdict {
	t := s.tracker(fence.ID)
	if v := s.nodeIsOff(site, fence, known); !v.holds {
		return v
	}
	if !s.standbyOutlives(site, fence, known) {
		t.outlivedAt = 0
	}
	switch {
	case known.Broken == "" && (known.Outlived == "" || s.stoppedWith(fence)):
		known.Outlived = ""
	case known.SeenUnfenced && s.saysItHasStopped(site, fence):
		// The site may have been slow to show it, or somebody may have stopped it by hand.
		known.Outlived, known.Broken, t.alive = cmp.Or(known.Broken, known.Outlived), "", moment{}
	case known.Broken == "":
		known.Broken = known.Outlived
	}
	return done
}

// stoppedWith reports whether the running operation has seen the site run until just before its fence read fenced.
func (s *step) stoppedWith(fence Binding) bool {
	t, timing := s.tracker(fence.ID), s.plan.Fencing
	return s.isSince(t.alive, t.seen.since-timing.FenceTimeout-timing.VerifyTimeout) && !s.answersAsStandby(fence)
}

func (s *step) answersAsStandby(fence Binding) bool {
	return isCompute(fence) && every(s.site(fence.Site).With(driver.RoleSwitchover), s.showing(driver.Standby))
}

// standbyOutlives notes a power switch whose site goes on answering as a standby, and reports whether it answers so.
// That does no harm now, but the switch must not be taken for proof when the site has become the owner.
func (s *step) standbyOutlives(site Site, fence Binding, known *BindingStatus) bool {
	if !s.answersAsStandby(fence) || !known.SeenUnfenced || !s.shouldHaveStopped(site) {
		return false
	}
	role := site.With(driver.RoleSwitchover)[0]
	life := signOfLife{role, s.tracker(role.ID).seen}
	if known.Outlived == "" && known.Broken == "" && s.outlives(life, fence) {
		known.Outlived = life.String()
		s.alert("Fence %s does not switch site %s off: it reads fenced, but %s", fence.ID, site.Name, life)
	}
	return true
}

// nodeIsOff doubts a power switch while a node that it stops answers. That counts for a site that has no other
// way to show life, and for an owner whose switch has never read unfenced, and so may be wired to nothing.
func (s *step) nodeIsOff(site Site, fence Binding, known *BindingStatus) verdict {
	at := slices.IndexFunc(fence.StopsVoters, s.reaches)
	if at < 0 || known.Broken != "" || !isCompute(fence) || !s.shouldHaveStopped(site) {
		return done
	}
	if s.wouldShowLife(site, fence) && (known.SeenUnfenced || site.Name != s.Status.Owner) {
		return done
	}
	if !s.reached(s.tracker(fence.ID).seen.since + max(s.plan.Fencing.VerifyTimeout, slowestMiss)) {
		return pending
	}
	known.Broken = "node " + fence.StopsVoters[at] + " answers"
	s.alert("Fence %s is broken: it reads fenced, but %s", fence.ID, known.Broken)
	return done
}

// wouldShowLife is false of a site whose role was out of sight, and whose health was not good, before its fence.
func (s *step) wouldShowLife(site Site, fence Binding) bool {
	a := s.tracker(fence.ID).attempt
	return slices.ContainsFunc(site.Bindings, func(b Binding) bool {
		last := s.tracker(b.ID).last
		saysNothing := last.is(driver.Unknown) || last.is(driver.Unhealthy)
		return b.TellsOfLife() && (!s.fencing(fence) || !saysNothing || last.since > a.startedAt)
	})
}

// neighbourDoubts returns a plan that has seen the site outlive the very same fence, or nil.
func (s *step) neighbourDoubts(fence Binding) *Neighbour {
	return s.objector(fence, func(n *Neighbour, theirs Binding) bool {
		known := n.Status.binding(theirs)
		stopped := known.Outlived == "" || s.stoppedWith(fence) || s.saysItHasStopped(s.site(fence.Site), fence)
		theirs.Controller = fence.Controller // they connect to one device
		return (known.Broken != "" || !stopped) && identityOf(theirs, "") == identityOf(fence, "")
	})
}

// shouldHaveStopped is false while another of the site's fences, such as a second power feed, may keep it running.
func (s *step) shouldHaveStopped(site Site) bool {
	feeds := where(site.Required(driver.RoleFence), isCompute)
	return s.plan.Fencing.Any || len(feeds) < 2 || every(feeds, s.showing(driver.Fenced))
}

// outlives reports whether the site was seen running between two observations of the fence as fenced.
// A fence that has really changed gets the verify timeout, for the site's death to show.
func (s *step) outlives(life signOfLife, fence Binding) bool {
	t := s.tracker(fence.ID)
	deadline := t.seen.since
	if s.Status.binding(fence).SeenUnfenced {
		deadline += s.plan.Fencing.VerifyTimeout
	}
	if life.seen.asked < deadline {
		s.lookEvery(life.binding, s.eagerly(t.seen.since))
		return false
	}
	if t.outlivedAt < t.seen.since {
		t.outlivedAt = life.seen.at
	}
	if t.seen.asked < t.outlivedAt {
		s.lookEvery(fence, 0)
		return false
	}
	return true
}

// saysItHasStopped tells a site that answers from one that is out of sight.
// Bad health has many causes, so it counts only if it has followed the fence, and no binding gives the site's role.
func (s *step) saysItHasStopped(site Site, fence Binding) bool {
	if site.Has(driver.RoleSwitchover) {
		return s.shownPassive(site)
	}
	t := s.tracker(fence.ID)
	return t.brokeAt > 0 && every(site.With(driver.RoleHealth), func(b Binding) bool {
		seen := s.tracker(b.ID).seen
		return seen.is(driver.Unhealthy) && seen.since >= t.seen.since && seen.since < t.brokeAt+slowestDeath
	})
}

// isDoubted reports whether a fence's own answer must not be taken for its state. It asks for no observation.
func (s *step) isDoubted(fence Binding) bool {
	if !stopsSite(fence) {
		return false
	}
	return s.isBroken(fence) || s.latestLife(s.site(fence.Site)) != nil
}

func (s *step) isBroken(fence Binding) bool { return s.Status.binding(fence).Broken != "" }

// showsOff reports whether the observation at hand has the site's power off.
func (s *step) showsOff(b Binding) bool {
	return isCompute(b) && s.shows(b, driver.Fenced) && !s.isDoubted(b)
}

// closes holds if one of the owner's fences keeps it from serving. Only behind a network fence may it still show life.
func (s *step) closes(fence Binding) verdict {
	v := s.verified(fence)
	if !v.holds || fence.Class == driver.Network {
		return v
	}
	lifeless, _ := s.lifeless(s.site(fence.Site))
	return lifeless
}
