package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// fenceSite fences a site, and holds while it is verified fenced.
func (s *step) fenceSite(site Site) verdict {
	s.Status.Site(site.Name).Excluded = true
	s.lifeless(site) // asked now, so that a site that is out of sight costs no time after its fence
	if !s.applicationsStopped(site) {
		return pending
	}
	for _, b := range where(site.Bindings, cutsClientsOff) {
		s.fence(b) // tried, and decides nothing
	}
	verdicts, quiet := s.fenceRequired(site), s.quiet(site)
	for i, b := range site.Required(driver.RoleFence) {
		if verdicts[i].failed() || quiet.failed() {
			s.offerAttestation(b)
		}
	}
	if slices.Contains(verdicts, pending) && !s.escalates() {
		return pending
	}
	return all(s.confirmed(site, verdicts), quiet)
}

// offerAttestation records whether an operator may attest a fence that is failing.
func (s *step) offerAttestation(fence Binding) {
	failing := timer{what: "failing", of: s.tracker(fence.ID).identity + fence.ID, number: s.Status.Operations}
	longEnough := s.lasted(failing, s.plan.Fencing.Attesting.MinFailing)
	objection := s.Status.binding(fence).Objection
	if v := s.mayBeAttested(fence); !v.pending() {
		objection = v.message()
	}
	if objection == "" {
		if longEnough {
			s.attestable = append(s.attestable, fence.ID)
		}
		return
	}
	if s.objections == nil {
		s.objections = map[string]string{}
	}
	s.objections[fence.ID] = objection
	if s.Status.isAttested(fence) {
		s.Status.dropAttestation(fence)
		s.alert("The attestation of %s no longer holds, as %s", fence.ID, objection)
	}
}

func (s *step) fence(b Binding) verdict {
	if allowed := s.mayFence(b, nil); !allowed.holds {
		return allowed
	}
	return s.drive(b, driver.Fence)
}

// fenceAndVerify is fence for one that is to confirm its site.
func (s *step) fenceAndVerify(b Binding) verdict {
	if v := s.fence(b); !v.holds {
		return v
	}
	return s.believed(b)
}

// mayFence holds unless a fence, used together with some others, would stop more than its site, or that for nothing.
// One that is fenced already can do no harm.
func (s *step) mayFence(b Binding, with []Binding) verdict {
	harm := all(s.sparesNeighbours(b), s.sparesQuorum(b, with))
	switch {
	case harm.pending():
		return pending
	case harm.holds:
		return s.sparesLeader(b, with)
	}
	if fenced := s.sees(b, driver.Fenced); !fenced.failed() {
		return fenced
	}
	return harm
}

func (s *step) escalates() bool { return s.plan.Fencing.Any && s.plan.Fencing.Escalate }

// applicationsStopped gives the secondary application fences their time to stop the site gently.
func (s *step) applicationsStopped(site Site) bool {
	stopped := true
	for _, b := range site.With(driver.RoleFence) {
		if b.Required || b.Class != driver.Application || !s.fence(b).pending() {
			continue
		}
		a := s.tracker(b.ID).attempt
		if a != nil && !s.reached(a.startedAt+s.plan.Fencing.SecondaryTimeout) {
			stopped = false
		}
	}
	// The wait comes once. A host that is off cannot answer for its applications.
	return stopped || slices.ContainsFunc(site.Required(driver.RoleFence), s.fencing)
}

func (s *step) fencing(b Binding) bool { return s.tracker(b.ID).attempts(driver.Fence) }

// fenceRequired returns a verdict for each of the site's required fences.
func (s *step) fenceRequired(site Site) []verdict {
	fences := site.Required(driver.RoleFence)
	if s.escalates() {
		confirmed := false
		return inTurn(fences, func(b Binding) verdict {
			if confirmed {
				return pending
			}
			v := s.fenceAndVerify(b)
			confirmed = v.holds && s.plan.Confirms(b)
			return v
		})
	}
	judge := inTurn[Binding]
	if s.plan.Fencing.Parallel {
		judge = each[Binding, verdict]
	}
	// Life is looked for once all have had their turn: a host with two power feeds outlives the first.
	verdicts := judge(fences, s.fence)
	if slices.Contains(verdicts, pending) {
		return verdicts
	}
	anotherFailed := !s.plan.Fencing.Any && slices.ContainsFunc(verdicts, verdict.failed)
	for i, b := range fences {
		if verdicts[i].holds && !anotherFailed {
			verdicts[i] = s.believed(b)
		}
	}
	return verdicts
}

// confirmed judges a site by the verdicts on its required fences.
func (s *step) confirmed(site Site, verdicts []verdict) verdict {
	var confirming []verdict
	for i, b := range site.Required(driver.RoleFence) {
		if s.plan.Confirms(b) {
			confirming = append(confirming, verdicts[i])
		}
	}
	switch {
	case len(confirming) == 0:
		return failed(SiteUnproven, "no fence can confirm site %s", site.Name)
	case s.plan.Fencing.Any:
		return anyOf(confirming...)
	}
	return all(verdicts...)
}

// collect fences a site that has to be fenced, and keeps the account of what it owes.
func (s *step) collect(site Site) verdict {
	v := s.fenceSite(site)
	if v.holds && s.Status.Owes(site.Name) {
		s.Status.forgive(site.Name)
		s.note("Site %s is confirmed fenced, and has no debt any more", site.Name)
	}
	if v.failed() {
		s.owe(site)
	}
	return v
}

func (s *step) owe(site Site) {
	if !s.Status.Owes(site.Name) {
		s.Status.Debts = append(s.Status.Debts, Debt{Site: site.Name, Since: s.now.Wall})
	}
}
