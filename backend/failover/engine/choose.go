package engine

import (
	"cmp"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// This file picks the site that an automatic failover goes to.

// chooseSite gives an automatic failover the best site. The verdict is pending while that is not known.
func (s *step) chooseSite(current Site) (Site, verdict) {
	op := s.Status.Operation
	if !op.Alarm.Trigger.choosesSite() {
		return current, done
	}
	// Positions move while the owner runs, so a choice stands until the owner has stopped.
	decided := op.Willing || s.Status.Blocked != ""
	if decided && !s.canTakeOverNow(current).failed() {
		return current, done
	}
	best, v := s.bestSite(s.candidatesFor(op.Alarm.Trigger), s.canTakeOverNow)
	if v.failed() && !decided {
		// None is ready. The one that lacks least is the one for an operator to accept.
		best, v = s.bestSite(s.candidatesFor(op.Alarm.Trigger), s.promotable)
	}
	if v.failed() {
		return current, done
	}
	if v.holds {
		s.turnTo(best)
		return best, done
	}
	return current, pending
}

func (s *step) turnTo(site Site) {
	op := s.Status.Operation
	if site.Name == op.Site {
		return
	}
	op.Unfence = s.liftsFencesOf(site)
	op.Site, op.Override = site.Name, nil
	s.note("Site %s is the best that can take over", site.Name)
}

func (s *step) canTakeOverNow(site Site) verdict { return s.canTakeOver(site, s.now.Elapsed) }

// canTakeOver judges a site against an owner that could write until a moment.
func (s *step) canTakeOver(site Site, stopped time.Duration) verdict {
	v := all(s.dependenciesWillBeMet(site), s.promotable(site))
	if site.Name == s.Status.Owner {
		return all(v, s.ownerIsReady(nil))
	}
	if len(site.Required(driver.RoleShield)) == 0 && slices.ContainsFunc(s.plan.Bindings(), s.Status.isAttested) {
		return no
	}
	v = all(v, s.ready(site, stopped, nil))
	if len(s.candidates()) < 2 {
		return v
	}
	unhindered := s.isUnhindered(site)
	if v.holds && (unhindered.pending() || slices.Contains(each(site.With(driver.RoleDeadMan), s.look), nil)) {
		return pending // doubtsAbout needs their answers
	}
	return v
}

// isUnhindered holds if nothing at the site would block a failover once the owner is stopped.
// Its shields matter only if some site is left unproven.
func (s *step) isUnhindered(site Site) verdict {
	shields := s.shieldsAnswer(site)
	if shields.failed() && len(s.Status.Debts) == 0 && !s.plan.Fencing.NetworkOnly {
		shields = s.canBeFenced(s.owner())
	}
	return all(s.canBeOpened(site), shields)
}

// candidates lists the sites that could take the plan from its owner, those whose nodes answer first.
func (s *step) candidates() []Site {
	sites := where(s.plan.sitesBut(s.Status.Owner), func(site Site) bool {
		configured, _ := s.configured.Site(site.Name)
		return !site.NeverPromote && !configured.NeverPromote && !s.Status.Site(site.Name).Retired
	})
	return firstThose(sites, func(site Site) bool { return s.silenceOf(site.Name) == 0 })
}

// candidatesFor leaves out a site that the operation is fencing. A recovery prefers the owner.
func (s *step) candidatesFor(trigger Trigger) []Site {
	sites := s.candidates()
	if op := s.Status.Operation; op != nil && !op.past(takeOver) {
		sites = where(sites, func(site Site) bool { return !slices.ContainsFunc(site.Bindings, s.fencing) })
	}
	switch {
	case trigger != Recovery:
		return sites
	case s.gate(&s.Status) != "":
		return []Site{s.owner()}
	}
	return append([]Site{s.owner()}, sites...)
}

// bestSite picks among the sites for which a judgement holds. It waits for every one that might be better,
// but not for one that is as silent as the owner.
func (s *step) bestSite(sites []Site, judge func(Site) verdict) (Site, verdict) {
	var able []Site
	var awaited, unheard bool
	for _, site := range sites {
		v := judge(site)
		switch {
		case site.Name == s.Status.Owner && !v.failed():
			return site, v
		case v.holds:
			able = append(able, site)
		case v.pending() && s.silenceOf(site.Name) == 0:
			awaited = true
		case v.pending():
			unheard = true
		}
	}
	switch {
	case awaited || unheard && len(able) == 0:
		return Site{}, pending
	case len(able) == 0:
		return Site{}, no
	}
	return s.furthest(able), done
}

// furthest goes by position where every site gives one, and else by lag. Ties go by priority, and then by order.
func (s *step) furthest(sites []Site) Site {
	byPosition := every(sites, func(site Site) bool { return s.positionOf(site) != nil })
	return slices.MinFunc(sites, func(a, b Site) int {
		data := cmp.Compare(s.worstLag(a), s.worstLag(b))
		if byPosition {
			data = cmp.Compare(*s.positionOf(b), *s.positionOf(a))
		}
		return cmp.Or(cmp.Compare(s.doubtsAbout(a), s.doubtsAbout(b)), data, cmp.Compare(b.Priority, a.Priority))
	})
}

// doubtsAbout counts what speaks against a site, however far its log reaches.
func (s *step) doubtsAbout(site Site) (doubts int) {
	if why := s.Status.Site(site.Name).NotFollowing; why == Diverged || why == ActiveUnowned {
		doubts++
	}
	if slices.ContainsFunc(site.With(driver.RoleDeadMan), s.showing(driver.Unknown)) {
		doubts++
	}
	if s.isUnhindered(site).failed() || s.partsCompany(site) {
		doubts++
	}
	return doubts
}

// chooseAgain turns an automatic failover to a standby that has proved better, now that the old owner's log has ended.
// It holds if the operation keeps its site.
func (s *step) chooseAgain(current Site, stopped time.Duration) verdict {
	if !s.Status.Operation.Alarm.Trigger.choosesSite() {
		return done
	}
	sites := where(s.candidates(), func(site Site) bool {
		return site.Name == current.Name || !s.mustFence(site) && !s.Status.Site(site.Name).Excluded
	})
	if len(sites) < 2 {
		return done
	}
	best, v := s.bestSite(sites, func(site Site) verdict { return s.canTakeOver(site, stopped) })
	switch {
	case v.pending():
		return pending
	case v.failed() || best.Name == current.Name:
		return done
	}
	s.turnTo(best)
	s.Wait = 0 // the site that it has turned from must be proved stopped too
	return pending
}
