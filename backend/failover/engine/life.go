package engine

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// A sign of life outweighs whatever says that a site is off. A fence can be bound to the wrong outlet,
// and an operator can be mistaken. Only behind a network fence or a dead-man may a site still run.

// lifeEvery is the pause between observations of a site that runs, and should not.
const lifeEvery = 500 * time.Millisecond

// signOfLife is an observation of a site that runs.
type signOfLife struct {
	binding Binding
	seen    *observation
}

func (l signOfLife) String() string {
	if l.binding.Role == driver.RoleReadiness {
		return l.binding.ID + " hears the server of site " + l.seen.owner
	}
	return l.binding.ID + " is " + string(l.seen.State)
}

// TellsOfLife reports whether what the binding observes can contradict a fence or an attestation.
func (b Binding) TellsOfLife() bool {
	return b.Role == driver.RoleSwitchover || b.Role == driver.RoleHealth
}

func (s *step) showsLife(b Binding) bool {
	seen := s.tracker(b.ID).seen
	return seen.is(driver.Active) || seen.is(driver.Healthy)
}

// lifeless holds if each of the site's switchover and health bindings has been asked, and none says that it runs.
// Nor may a standby hear an owner. If something shows life, that is returned too.
func (s *step) lifeless(site Site) (verdict, signOfLife) {
	v := done
	for _, b := range site.Bindings {
		if !b.TellsOfLife() {
			continue
		}
		seen := s.look(b)
		if seen == nil {
			v = pending
		} else if s.showsLife(b) {
			return stillRuns(site, signOfLife{b, seen})
		}
	}
	if site.Name != s.Status.Owner || s.shownPassive(site) {
		return v, signOfLife{}
	}
	unheard, life := s.ownerIsUnheard()
	return all(v, unheard), life
}

func stillRuns(site Site, life signOfLife) (verdict, signOfLife) {
	return failedAt(life.binding, SiteAlive, "site %s still runs: %s", site.Name, life), life
}

// ownerIsUnheard fails if a standby reaches the owner's server, which it may when none of the nodes can.
// It waits for a standby's first answer, unless that site is silent, and for the next after one that heard the owner.
func (s *step) ownerIsUnheard() (verdict, signOfLife) {
	v := done
	for _, site := range s.plan.Sites {
		b, has := logBinding(site)
		if !has || site.Name == s.Status.Owner {
			continue
		}
		last := s.tracker(b.ID).last
		if last != nil && !s.hearsOwner(last) {
			continue
		}
		seen := s.look(b)
		switch {
		case s.hearsOwner(seen):
			return stillRuns(s.owner(), signOfLife{b, seen})
		case s.silenceOf(site.Name) == 0:
			v = pending
		}
	}
	return v, signOfLife{}
}

// hearsOwner is false of what a standby heard before the owner last said that it does not serve.
func (s *step) hearsOwner(seen *observation) bool {
	heard := seen != nil && seen.OwnerSign == driver.OwnerAnswers
	return heard && seen.owner == s.Status.Owner && seen.asked >= s.ownerPassiveAt
}

// latestLife returns the newest observation at hand that shows the site running, or nil. It asks for none.
func (s *step) latestLife(site Site) (latest *observation) {
	if site.Name == s.Status.Owner {
		latest = s.latestHeard()
	}
	for _, b := range site.Bindings {
		if b.TellsOfLife() && s.showsLife(b) {
			latest = newer(latest, s.tracker(b.ID).seen)
		}
	}
	return latest
}

// latestHeard is latestLife for what the standbys hear of the owner.
func (s *step) latestHeard() (latest *observation) {
	for _, site := range s.plan.Sites {
		if b, has := logBinding(site); has && s.hearsOwner(s.tracker(b.ID).seen) {
			latest = newer(latest, s.tracker(b.ID).seen)
		}
	}
	if latest != nil && s.shownPassive(s.owner()) {
		return nil
	}
	return latest
}

func newer(known, seen *observation) *observation {
	if known != nil && known.asked >= seen.asked {
		return known
	}
	return seen
}

// seenPassive holds if every switchover binding of the site, and at least one, says that it does not serve.
func (s *step) seenPassive(site Site) verdict {
	roles := site.With(driver.RoleSwitchover)
	return all(holdsIf(len(roles) > 0), allOf(roles, s.seeing(driver.Standby, driver.Stopped)))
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
			return s.closes(b)
		case driver.RoleDeadMan:
			return s.sees(b, driver.Tripped)
		}
		return no
	})
	return anyOf(append(signs, s.showsNoService(owner))...).quietly()
}

// showsNoService goes by the site's role and health. Where no binding tells of those, a site serves while it is on.
func (s *step) showsNoService(site Site) verdict {
	if slices.ContainsFunc(site.Bindings, Binding.TellsOfLife) {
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
	if slices.ContainsFunc(site.Bindings, Binding.TellsOfLife) {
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
