package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// fenceSite fences a site, and holds while it is verified fenced.
func (s *step) fenceSite(site Site) verdict {
	s.Status.Site(site.Name).Banished = true
	if !s.applicationsStopped(site) {
		return pending
	}
	for _, b := range site.With(driver.RoleFence) {
		if !b.Required && b.Class != driver.Application {
			s.fence(b) // tried, and decides nothing
		}
	}
	verdicts, quiet := s.fenceRequired(site), s.quiet(site)
	for i, b := range site.Required(driver.RoleFence) {
		failing := timer{what: "failing", of: b.ID, number: s.Status.Epoch}
		if (verdicts[i].failed() || quiet.failed()) && s.lasted(failing, s.plan.Fencing.Attesting.MinFailing) {
			s.attestable = append(s.attestable, b.ID)
		}
	}
	if slices.Contains(verdicts, pending) && !s.escalates() {
		return pending
	}
	return all(s.confirmed(site, verdicts), quiet)
}

func (s *step) fence(b Binding) verdict {
	if allowed := s.mayFence(b, nil); !allowed.holds {
		return allowed
	}
	return s.drive(b, driver.Fence)
}

// mayFence holds unless a fence, used together with some others, would stop more than its site. One that is fenced already can do no harm.
func (s *step) mayFence(b Binding, with []Binding) verdict {
	if v := all(s.sparesNeighbours(b), s.sparesQuorum(b, with)); v.failed() {
		if fenced := s.sees(b, driver.Fenced); !fenced.failed() {
			return fenced
		}
		return v
	}
	return s.sparesLeader(b, with)
}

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
	return stopped || slices.ContainsFunc(site.Required(driver.RoleFence), s.fencing)
}

func (s *step) fencing(b Binding) bool { return s.target(b.ID).attempts(driver.Fence) }

// fenceRequired returns a verdict for each of the site's required fences.
func (s *step) fenceRequired(site Site) []verdict {
	fences := site.Required(driver.RoleFence)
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
	for i, b := range site.Required(driver.RoleFence) {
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
	if v.holds && s.Status.Owes(site.Name) {
		s.Status.forgive(site.Name)
		s.note("Site %s has paid its fence debt", site.Name)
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
