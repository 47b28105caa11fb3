package engine

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// A sign of life outweighs whatever says that a site is off. A fence can be bound to the wrong outlet,
// and an operator can be mistaken. Only behind a network fence or a dead-man may a site still run.

const (
	// lifeEvery is the pause between observations of a site that runs, and should not.
	lifeEvery = 500 * time.Millisecond
	// slowestDeath is how long after a fence was found broken its site's bad health may still be its doing.
	slowestDeath = 2 * time.Minute
)

// signOfLife is an observation of a site that runs.
type signOfLife struct {
	binding Binding
	seen    *observation
}

func (l signOfLife) String() string { return l.binding.ID + " is " + string(l.seen.State) }

func tellsOfLife(b Binding) bool {
	return b.Role == driver.RoleSwitchover || b.Role == driver.RoleHealth
}

func (s *step) showsLife(b Binding) bool {
	seen := s.tracker(b.ID).seen
	return seen.is(driver.Active) || seen.is(driver.Healthy)
}

// lifeless holds if each of the site's switchover and health bindings has been asked, and none says that it runs.
// If one does, it is returned too.
func (s *step) lifeless(site Site) (verdict, signOfLife) {
	v := done
	for _, b := range site.Bindings {
		if !tellsOfLife(b) {
			continue
		}
		seen := s.look(b)
		if seen == nil {
			v = pending
		} else if s.showsLife(b) {
			life := signOfLife{b, seen}
			return failedAt(b, SiteAlive, "site %s still runs: %s", site.Name, life), life
		}
	}
	return v, signOfLife{}
}

// seenPassive holds if every switchover binding of the site, and at least one, says that it does not serve.
func (s *step) seenPassive(site Site) verdict {
	roles := site.With(driver.RoleSwitchover)
	return all(holdsIf(len(roles) > 0), allOf(roles, s.seeing(driver.Standby, driver.Stopped)))
}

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
		s.weighSilence(site, fence, known)
	}
	if known.Broken != "" {
		const message = "fence %s not verified: it is broken, as it read fenced while %s"
		return failedAt(fence, FenceBroken, message, fence.ID, known.Broken)
	}
	if n := s.neighbourFoundBroken(fence); n != nil && !v.failed() {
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
	if known.Outlived == "" {
		return
	}
	for _, b := range where(site.Bindings, s.showsLife) {
		t.alive = moment{s.Status.Operations, s.tracker(b.ID).seen.asked}
	}
}

// weighSilence judges a fence that reads fenced, and whose site shows no life. One that
// the site has outlived before counts again only if the site is seen to stop with it.
func (s *step) weighSilence(site Site, fence Binding, known *BindingStatus) {
	t, timing := s.tracker(fence.ID), s.plan.Fencing
	t.outlivedAt = 0
	switch {
	case known.SeenUnfenced && s.saysItHasStopped(site, fence): // the fence works, and the site was slow to show it
		known.Broken, known.Outlived = "", ""
	case known.Broken != "" || known.Outlived == "":
	case s.isSince(t.alive, t.seen.since-timing.FenceTimeout-timing.VerifyTimeout):
		known.Outlived = ""
	default:
		known.Broken = known.Outlived
	}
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
// Bad health has many causes, so it counts only soon after the fence.
func (s *step) saysItHasStopped(site Site, fence Binding) bool {
	brokeAt := s.tracker(fence.ID).brokeAt
	return slices.ContainsFunc(site.Bindings, func(b Binding) bool {
		seen := s.tracker(b.ID).seen
		fellIll := seen.is(driver.Unhealthy) && brokeAt > 0 && seen.since < brokeAt+slowestDeath
		return seen.is(driver.Stopped) || seen.is(driver.Standby) || fellIll
	})
}

// isDoubted reports whether a fence's own answer must not be taken for its state. It asks for no observation.
func (s *step) isDoubted(fence Binding) bool {
	if !stopsSite(fence) {
		return false
	}
	return s.isBroken(fence) || slices.ContainsFunc(s.site(fence.Site).Bindings, s.showsLife)
}

func (s *step) isBroken(fence Binding) bool { return s.Status.binding(fence).Broken != "" }

// showsOff reports whether the observation at hand has the site's power off.
func (s *step) showsOff(b Binding) bool {
	return isCompute(b) && s.shows(b, driver.Fenced) && !s.isDoubted(b)
}

// mayBeAttested holds unless an observation contradicts an attestation of the fence.
func (s *step) mayBeAttested(fence Binding) verdict {
	return all(s.lifelessBehind(fence), s.notSeenUnfenced(fence))
}

func (s *step) lifelessBehind(fence Binding) verdict {
	if !stopsSite(fence) {
		return done
	}
	v, life := s.lifeless(s.site(fence.Site))
	if v.failed() {
		s.lookEvery(life.binding, lifeEvery)
	}
	return v
}

// notSeenUnfenced lets a fence that is stuck on be attested only for a site that says that it has stopped.
func (s *step) notSeenUnfenced(fence Binding) verdict {
	site, last := s.site(fence.Site), s.tracker(fence.ID).last
	switch {
	case last == nil:
		return pending
	case last.State != driver.Unfenced:
		return done
	}
	if v := s.seenPassive(site); !v.failed() {
		return v
	}
	return failedAt(fence, SiteAlive, "%s reads unfenced, and nothing shows site %s stopped", fence.ID, site.Name)
}

// ownerIsDown holds unless the owner is seen to serve. It fails with nothing to say.
func (s *step) ownerIsDown() verdict {
	if s.Status.OwnerFenced {
		return done
	}
	unhealthy := each(s.owner().With(driver.RoleHealth), s.seeing(driver.Unhealthy))
	return anyOf(append(unhealthy, s.ownerHasStopped())...).quietly()
}

// ownerHasStopped is ownerIsDown, but bad health is not enough while the owner shows other life.
func (s *step) ownerHasStopped() verdict {
	if s.Status.OwnerFenced {
		return done
	}
	owner := s.owner()
	signs := each(owner.Bindings, func(b Binding) verdict {
		switch b.Role {
		case driver.RoleFence:
			if b.Class == driver.Network {
				return s.verified(b)
			}
			lifeless, _ := s.lifeless(owner)
			return all(s.verified(b), lifeless)
		case driver.RoleDeadMan:
			return s.sees(b, driver.Tripped)
		}
		return no
	})
	return anyOf(append(signs, s.showsNoService(owner))...).quietly()
}

// showsNoService goes by the site's role and health. Where no binding tells of those, a site serves while it is on.
func (s *step) showsNoService(site Site) verdict {
	if slices.ContainsFunc(site.Bindings, tellsOfLife) {
		v, _ := s.lifeless(site)
		return anyOf(v, s.seenPassive(site))
	}
	if s.silenceOf(site.Name) > 0 {
		return done
	}
	return anyOf(each(s.plan.switchesOf(site), s.seeing(driver.Unknown))...)
}

// switchesOf lists the fences that tell whether a site runs. It has none if other bindings tell that.
func (p *Plan) switchesOf(site Site) []Binding {
	if slices.ContainsFunc(site.Bindings, tellsOfLife) {
		return nil
	}
	return where(site.With(driver.RoleFence), p.Confirms)
}

// seenRunning holds if the site shows life, or if a switch that alone tells of it reads unfenced. It says which.
func (s *step) seenRunning(site Site) (verdict, signOfLife) {
	v, life := s.lifeless(site)
	if v.failed() {
		return done, life
	}
	for _, b := range s.plan.switchesOf(site) {
		seen := s.look(b)
		if seen == nil {
			v = pending
		} else if seen.State == driver.Unfenced {
			return done, signOfLife{b, seen}
		}
	}
	if v.pending() {
		return pending, life
	}
	return no, life
}
