package engine

import (
	"slices"

	"holdfast/backend/driver"
)

// fenceSite fences a site, and holds while it is verified fenced.
func (s *step) fenceSite(site Site) verdict {
	if !s.applicationsStopped(site) {
		return pending
	}
	for _, b := range site.With(driver.RoleFence) {
		if !b.Required && b.Class != driver.Application {
			s.fence(b) // tried, and decides nothing
		}
	}
	verdicts := s.fenceRequired(site)
	if slices.Contains(verdicts, pending) && !s.escalates() {
		return pending
	}
	return all(s.confirmed(site, verdicts), s.quiet(site))
}

func (s *step) fence(b Binding) verdict { return s.drive(b, driver.Fence) }

func (s *step) escalates() bool { return s.plan.Fencing.Any && s.plan.Fencing.Escalate }

// applicationsStopped gives the secondary application fences their time to stop the site gently.
func (s *step) applicationsStopped(site Site) bool {
	stopped := true
	for _, b := range site.With(driver.RoleFence) {
		if b.Required || b.Class != driver.Application || !s.fence(b).pending() {
			continue
		}
		if a := s.target(b.ID).attempt; a != nil && !s.reached(a.startedAt+s.plan.Fencing.SecondaryTimeout) {
			stopped = false
		}
	}
	// The wait comes once. A host that is off cannot answer for its applications.
	return stopped || s.fencingBegun(site.RequiredFences())
}

func (s *step) fencingBegun(fences []Binding) bool {
	return slices.ContainsFunc(fences, func(b Binding) bool {
		a := s.target(b.ID).attempt
		return a != nil && a.call.Action == driver.Fence
	})
}

// fenceRequired returns a verdict for each of the site's required fences.
func (s *step) fenceRequired(site Site) []verdict {
	fences := site.RequiredFences()
	switch {
	case s.escalates():
		confirmed := false
		return inTurn(fences, func(b Binding) verdict {
			if confirmed {
				return pending
			}
			v := s.fence(b)
			confirmed = v.holds && s.plan.Confirms(b)
			return v
		})
	case s.plan.Fencing.Parallel:
		return atOnce(fences, s.fence)
	}
	return inTurn(fences, s.fence)
}

// confirmed judges a site by the verdicts on its required fences.
func (s *step) confirmed(site Site, verdicts []verdict) verdict {
	var confirming []verdict
	for i, b := range site.RequiredFences() {
		if s.plan.Confirms(b) {
			confirming = append(confirming, verdicts[i])
		}
	}
	if s.plan.Fencing.Any || len(confirming) == 0 {
		return anyOf(confirming...)
	}
	return all(verdicts...)
}

// collect fences a site that has to be fenced, and keeps the account of what it owes.
func (s *step) collect(site Site) verdict {
	v := s.fenceSite(site)
	if v.holds {
		s.Status.forgive(site.Name)
	} else if v.failed() {
		s.owe(site)
	}
	return v
}

func (s *step) owe(site Site) {
	if !s.Status.Owes(site.Name) {
		s.Status.Debts = append(s.Status.Debts, Debt{Site: site.Name, Since: s.now.Wall})
	}
}

// othersStopped is the first rule: it holds only while every site but the operation's
// is verified fenced or verified standby. Nothing is activated without it.
func (s *step) othersStopped() verdict {
	op := s.Status.Operation
	others := where(s.plan.Sites, func(site Site) bool { return site.Name != op.Site })
	switch {
	case op.Kind != Failover:
		return all(atOnce(others, s.seenStopped)...)
	case s.plan.Fencing.Parallel:
		return all(atOnce(others, s.stop)...)
	}
	// The old owner goes first: it is the one that is taking writes.
	isOwner := func(site Site) bool { return site.Name == op.From }
	return all(inTurn(append(where(others, isOwner), slices.DeleteFunc(others, isOwner)...), s.stop)...)
}

// seenStopped only observes.
func (s *step) seenStopped(site Site) verdict {
	v := anyOf(s.seenFenced(site), s.seenStandby(site))
	if v.failed() {
		v = failed("site %s is neither verified fenced nor verified standby: %s", site.Name, v.failure)
	}
	return all(v, s.quiet(site))
}

// stop fences a site for a failover. It spares a verified standby that was not the owner.
func (s *step) stop(site Site) verdict {
	known := s.Status.Site(site.Name).State
	mustFence := s.plan.Fencing.UnfenceOnPromote || site.Name == s.Status.Operation.From ||
		s.Status.Owes(site.Name) || known == SiteFenced || known == SiteFencing
	if !mustFence {
		if v := s.seenStandby(site); !v.failed() {
			return all(v, s.quiet(site))
		}
	}
	return s.collect(site)
}
