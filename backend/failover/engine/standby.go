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

// isHarmless reports whether a site stays passive with no fence on. A lease gates a start, and not what has run ever since it had one.
func (s *Status) isHarmless(plan *Plan, site string) bool {
	known := s.Site(site)
	return known.Demoted || plan.Fencing.BootsFenced && known.Restarted
}

// keeperOf returns the fence that must stay on until the site is seen as a standby. It reports false if one is needed and there is none.
func (s *Status) keeperOf(plan *Plan, site Site) (keeper *Binding, ok bool) {
	if s.isHarmless(plan, site.Name) {
		return nil, true
	}
	for _, class := range []driver.Class{driver.Network, driver.Resource, driver.Application} {
		if fences := where(site.With(driver.RoleFence), func(b Binding) bool { return b.Class == class }); len(fences) > 0 {
			return &fences[0], true
		}
	}
	return nil, false
}

func (s *Status) admitsReturn(plan *Plan, site Site) error {
	_, kept := s.keeperOf(plan, site)
	switch {
	case s.Owner == "":
		return errors.New("the plan has no owner to be a standby of; adopt one first")
	case s.Owner == site.Name:
		return fmt.Errorf("site %s owns the plan", site.Name)
	case s.Owes(site.Name):
		return fmt.Errorf("site %s owes a fence, and must be verified fenced first", site.Name)
	case !site.Has(driver.RoleSwitchover) && !s.isHarmless(plan, site.Name):
		return fmt.Errorf("site %s has no switchover binding, so it would be active once unfenced; a cold standby stays fenced", site.Name)
	case !kept && slices.ContainsFunc(site.Bindings, s.holdsOff):
		return fmt.Errorf("site %s would boot as a primary; set fencing.boots_fenced, give it a network fence too, or rebuild it by hand", site.Name)
	}
	return nil
}

// kept holds while the site cannot serve, should it start as a primary.
func (s *step) kept(site Site) (keeper string, v verdict) {
	switch b, ok := s.Status.keeperOf(s.plan, site); {
	case !ok:
		return "", failed("site %s would boot as a primary, and it has no other fence", site.Name)
	case b == nil:
		return "", done
	default:
		return b.ID, all(s.fence(*b), s.settled(func(i Intent) bool { return i.Binding == b.ID && i.Action == driver.Unfence }))
	}
}

func (s *step) powerOn(site Site) verdict {
	keeper, kept := s.kept(site)
	return s.lift(where(site.With(driver.RoleFence), func(b Binding) bool {
		return b.ID != keeper && (keeper == "" || b.Class == driver.Compute || b.Class == driver.Application)
	}), kept)
}

// lift takes fences off. It waits for other plans that hold one, and gives up on any other failure.
func (s *step) lift(fences []Binding, leave verdict) verdict {
	op, agreed := s.Status.Operation, done
	if op.Lifting = nil; leave.holds {
		op.Lifting = each(fences, func(b Binding) string { return b.ID })
	}
	// Power comes first, as the host may have to answer for the rest.
	fences = append(where(fences, isCompute), slices.DeleteFunc(slices.Clone(fences), isCompute)...)
	v := untilFailure(fences, func(b Binding) verdict {
		if seen := s.look(b); seen != nil && seen.State != driver.Unfenced && leave.holds {
			if agreed = s.neighboursRelease(b); !agreed.holds {
				return agreed
			}
		}
		return s.whileBooting(b, s.ensure(b, driver.Unfence, all(leave, s.neighboursRelease(b))))
	})
	if agreed.failed() {
		return v
	}
	return s.endIfFailed(v)
}

// whileBooting gives a binding that cannot be observed the time that a host takes to start.
func (s *step) whileBooting(b Binding, v verdict) verdict {
	booting := s.since(timer{what: "booting", number: s.Status.Operations})
	if seen := s.target(b.ID).seen; v.failed() && !isCompute(b) && (seen == nil || seen.State == driver.Unknown) && !s.reached(booting+bootTime) {
		return pending
	}
	return v
}

func (s *step) rejoin(site Site) verdict {
	s.kept(site)
	return s.endIfFailed(untilFailure(site.With(driver.RoleSwitchover), func(b Binding) verdict {
		if t := s.target(b.ID); !t.attempts(driver.Rejoin) {
			// Even a standby is told to rejoin, as it may follow an earlier owner.
			if v := s.whileBooting(b, s.answers(b)); !v.holds {
				return v
			}
		}
		return s.whileBooting(b, s.drive(b, driver.Rejoin))
	}))
}

func (s *step) release(site Site) verdict {
	harmless := done
	if site.Has(driver.RoleSwitchover) {
		harmless = all(s.seenStandby(site), s.settled(func(i Intent) bool {
			return i.Site == site.Name && (i.Action == driver.Promote || i.Action == driver.Recover)
		}))
	}
	v := s.lift(site.With(driver.RoleFence), harmless)
	if known := s.Status.Site(site.Name); v.holds {
		known.Demoted, known.Banished, known.ReturnTried, known.Retired, known.Drift = true, false, false, false, ""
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
		if known.State == SiteFenced && !known.ReturnTried && !known.Retired && s.Status.admitsReturn(s.plan, site) == nil && s.neighboursReturn(site) &&
			s.lasted(timer{what: "resting", of: site.Name}, min(s.plan.Fencing.Recheck, longestRest)) {
			return site, true
		}
	}
	return Site{}, false
}
