package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// This file returns a fenced site to standby. A former owner boots as a primary,
// so it is powered on only if it asks for a lease, or behind another of its fences.

const (
	// bootTime is how long a site that was powered on may stay out of sight.
	bootTime = 10 * time.Minute
	// longestRest is how long a site stays fenced before an automatic return, unless the recheck comes sooner.
	longestRest = 10 * time.Second
)

// staysPassive reports whether a site does so with no fence on.
// A lease gates a start, and not what has run ever since it had one.
func (s *Status) staysPassive(plan *Plan, site Site) bool {
	known := s.Site(site.Name)
	if known == nil || !plan.mayRunPassive(site) {
		return false
	}
	return known.Demoted || plan.Fencing.BootsFenced && known.Restarted
}

// mayRunPassive reports whether anything but a fence can keep a site from being active.
func (p *Plan) mayRunPassive(site Site) bool {
	return site.Has(driver.RoleSwitchover) || p.Fencing.BootsFenced
}

// lastFenceOf returns the fence that must stay on until the site is seen as a standby.
// It reports false if one is needed and there is none.
func (s *Status) lastFenceOf(plan *Plan, site Site) (fence *Binding, ok bool) {
	if s.staysPassive(plan, site) {
		return nil, true
	}
	for _, class := range []driver.Class{driver.Network, driver.Resource, driver.Application} {
		for _, b := range site.With(driver.RoleFence) {
			if b.Class == class {
				return &b, true
			}
		}
	}
	return nil, false
}

func (s *Status) admitsReturn(plan *Plan, site Site) error {
	_, contained := s.lastFenceOf(plan, site)
	switch {
	case s.Owner == "":
		return errors.New("the plan has no owner to be a standby of; adopt one first")
	case s.Owner == site.Name:
		return fmt.Errorf("site %s owns the plan", site.Name)
	case s.Owes(site.Name):
		return fmt.Errorf("site %s owes a fence, and must be verified fenced first", site.Name)
	case !site.Has(driver.RoleSwitchover) && !s.staysPassive(plan, site):
		return fmt.Errorf("site %s has no switchover binding, so it would be active once unfenced; "+
			"a cold standby stays fenced", site.Name)
	case !contained && slices.ContainsFunc(site.Bindings, s.holdsOff):
		return fmt.Errorf("site %s would boot as a primary; "+
			"set fencing.boots_fenced, give it a network fence too, or rebuild it by hand", site.Name)
	}
	return nil
}

// contained holds while the site cannot serve, should it start as a primary. It names the fence that sees to that.
func (s *step) contained(site Site) (fence string, v verdict) {
	b, ok := s.Status.lastFenceOf(s.plan, site)
	switch {
	case !ok:
		return "", failed(SiteUnproven, "site %s would boot as a primary, and it has no other fence", site.Name)
	case b == nil:
		return "", done
	}
	return b.ID, all(s.fence(*b), s.settled(askedThrough(*b, driver.Unfence)))
}

func (s *step) powerOn(site Site) verdict {
	last, contained := s.contained(site)
	rebuilds := s.Status.Operation.Kind == Rebuild
	return s.lift(where(site.With(driver.RoleFence), func(b Binding) bool {
		if rebuilds && b.Class == driver.Application {
			return false // the workload may be unable to start on the data that it has
		}
		return b.ID != last && (last == "" || b.Class == driver.Compute || b.Class == driver.Application)
	}), contained)
}

// lift takes fences off. It waits for other plans that hold one, and gives up on any other failure.
func (s *step) lift(fences []Binding, allowed verdict) verdict {
	op := s.Status.Operation
	op.Lifting = nil
	if allowed.holds && len(fences) > 0 {
		op.Lifting = each(fences, func(b Binding) string { return b.ID })
	}
	// Power comes first, as the host may have to answer for the rest.
	for _, b := range firstThose(fences, isCompute) {
		seen, released := s.look(b), s.neighboursRelease(b)
		if seen != nil && seen.State != driver.Unfenced && allowed.holds && !released.holds {
			return released
		}
		if v := s.whileBooting(b, s.ensure(b, driver.Unfence, all(allowed, released))); !v.holds {
			return s.endIfFailed(v)
		}
	}
	return done
}

// whileBooting gives a binding that cannot be observed the time that a host takes to start.
func (s *step) whileBooting(b Binding, v verdict) verdict {
	booting := s.since(timer{what: "booting", number: s.Status.Operations})
	seen := s.tracker(b.ID).seen
	outOfSight := seen == nil || seen.State == driver.Unknown
	if v.failed() && !isCompute(b) && outOfSight && !s.reached(booting+bootTime) {
		return pending
	}
	return v
}

// copyOwner has the site take a new copy of the owner's data, and holds once that has ended.
// If the copy has failed, the rejoin that follows says why.
func (s *step) copyOwner(site Site) verdict {
	s.contained(site)
	return s.endIfFailed(untilFailure(site.With(driver.RoleSwitchover), s.copied))
}

// progressCheck is the pause between observations of a copy.
const progressCheck = 500 * time.Millisecond

func (s *step) copied(b Binding) verdict {
	t := s.tracker(b.ID)
	switch {
	case t.acting != nil:
		return pending
	case !t.attempts(driver.Rebuild) && s.callerOf(b) == "":
		if s.lasted(timer{what: "booting", number: s.Status.Operations}, bootTime) {
			return failedAt(b, Unobservable, "no node that may call %s answers", b.ID)
		}
		return pending
	case !t.attempts(driver.Rebuild):
		if v := s.serves(s.owner()); !v.holds {
			return v.as(UnexpectedState, s.owner(), "site %s does not serve, so there is nothing to copy: %s")
		}
		known := s.Status.Site(b.Site)
		known.NotFollowing, known.Emptied = Diverged, true
		s.Status.distrustSynchrony(known)
		return s.act(b, driver.Rebuild, &attempt{})
	case t.attempt.complaint != "":
		return failedAt(b, ActionNotVerified, "the rebuild of %s has not begun: %s", b.ID, t.attempt.complaint)
	}
	seen, outOfSight := s.lookEvery(b, progressCheck), timer{what: "copy out of sight", of: b.ID}
	switch {
	case seen == nil:
		s.keep(outOfSight)
	case seen.State == driver.Unknown && s.lasted(outOfSight, bootTime):
		return s.answers(b)
	case seen.State == driver.Unknown:
	case seen.Progress == "":
		return done
	case seen.Progress != t.progress:
		t.progress = seen.Progress
		s.note("%s: %s", b.ID, seen.Progress)
	}
	return pending
}

func (s *step) rejoin(site Site) verdict {
	s.contained(site)
	v := untilFailure(site.With(driver.RoleSwitchover), func(b Binding) verdict {
		if !s.tracker(b.ID).attempts(driver.Rejoin) {
			// Even a standby is told to rejoin, as it may follow an earlier owner.
			if v := s.whileBooting(b, s.answers(b)); !v.holds {
				return v
			}
		}
		return s.whileBooting(b, s.drive(b, driver.Rejoin))
	})
	if v.holds {
		v = s.rejoined(site)
	}
	return s.endIfFailed(v)
}

func (s *step) release(site Site) verdict {
	passive := done
	if site.Has(driver.RoleSwitchover) {
		passive = all(s.seenStandby(site), s.settled(askedOf(site.Name, driver.Promote, driver.Recover)))
	}
	v := s.lift(site.With(driver.RoleFence), passive)
	if v.holds {
		known := s.Status.Site(site.Name)
		known.Demoted = true
		known.Excluded, known.ReturnTried, known.Drift = false, false, ""
		known.Retired, known.Forgiven = false, false
	}
	return v
}

// returnable returns a site that the leader should bring back by itself.
func (s *step) returnable() (Site, bool) {
	if !s.plan.Fencing.ReturnToStandby || s.Status.Pause != nil || s.Status.OwnerFenced {
		return Site{}, false
	}
	for _, site := range s.plan.sitesBut(s.Status.Owner) {
		known := s.Status.Site(site.Name)
		// One that has booted by itself waits, stopped, for want of a lease.
		hasBooted := known.State == Unproven && known.Excluded && known.lastSeen(driver.Stopped)
		if known.State != SiteFenced && !hasBooted || known.ReturnTried || known.Retired {
			continue
		}
		if s.Status.admitsReturn(s.plan, site) != nil || !s.neighboursReturn(site) {
			continue
		}
		if s.lasted(timer{what: "resting", of: site.Name}, min(s.plan.Fencing.Recheck, longestRest)) {
			return site, true
		}
	}
	return Site{}, false
}
