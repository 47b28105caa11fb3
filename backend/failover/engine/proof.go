package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// othersStopped is the first rule: it holds only while every site but the operation's is verified fenced, verified
// standby, attested or certainly self-fenced, and the shields that this takes are up. Nothing is activated without it.
func (s *step) othersStopped() verdict {
	op := s.Status.Operation
	others := where(s.plan.sitesBut(op.Site), func(site Site) bool { return !s.isGone(site) })
	var verdicts []verdict
	switch isOwner := func(site Site) bool { return site.Name == op.From }; {
	case op.Abandons:
		verdicts = atOnce(others, s.untouched)
	case op.Kind == Switchover:
		verdicts = append(atOnce(slices.DeleteFunc(others, isOwner), s.seenStopped), s.demoted(s.site(op.From)))
	case op.Kind != Failover:
		verdicts = atOnce(others, s.seenStopped)
	case s.plan.Fencing.Parallel:
		verdicts = atOnce(others, s.stop)
	default:
		// The old owner goes first: it is the one that is taking writes.
		verdicts = inTurn(append(where(others, isOwner), slices.DeleteFunc(others, isOwner)...), s.stop)
	}
	if op.Kind == Abort || op.Stage == prove {
		return all(verdicts...)
	}
	return all(append(verdicts, s.shielded(s.site(op.Site)))...)
}

// isGone reports whether a site was retired, in a plan that takes an operator's word.
func (s *step) isGone(site Site) bool {
	return s.Status.Site(site.Name).Retired && s.plan.Fencing.Attesting.Allowed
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
	known := s.Status.Site(site.Name)
	mustFence := s.plan.Fencing.UnfenceOnPromote || site.Name == s.Status.Operation.From ||
		s.Status.Owes(site.Name) || known.State == SiteFenced || known.State == SiteFencing
	selfFenced := s.selfFenced(site)
	if !mustFence {
		if v := all(s.seenStandby(site), s.quiet(site)); !v.failed() {
			return v
		}
	}
	fenced := s.collect(site)
	switch {
	case fenced.holds:
		return done
	case selfFenced.holds || s.attested(site).holds:
		s.owe(site)
		return done
	case fenced.failed():
		return all(fenced, selfFenced)
	}
	return pending
}

// attested holds if operators' words make up for the fences that are not verified. They also
// cover the calls of a node that has gone silent. The caller must have raised the shields.
func (s *step) attested(site Site) verdict {
	fences := site.Required(driver.RoleFence)
	if !slices.ContainsFunc(fences, s.Status.isAttested) {
		return pending
	}
	quiet := s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action.Activates() && !s.inLimbo(i) })
	return all(quiet, s.neighboursDone(site, driver.Unfence), s.confirmed(site, atOnce(fences, func(b Binding) verdict {
		if s.Status.isAttested(b) {
			return done
		}
		return s.sees(b, driver.Fenced)
	})))
}

// Testimony is what a report keeps of why a site could be made active.
type Testimony struct {
	Evidence []Evidence
	// Loss is nil where no readiness binding can tell.
	Loss *Loss
}

// Evidence is one reason to believe that a site has stopped.
type Evidence struct {
	Site    string `json:"site"`
	Binding string `json:"binding,omitempty"`
	// State is what the binding was seen as, or ATTESTED, SELF_FENCED or RETIRED.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	// Node is the one that observed it.
	Node string `json:"node,omitempty"`
}

// testify passes a verdict on, and if it holds writes down what it rests on.
func (s *step) testify(v verdict, loss *Loss) verdict {
	if v.holds {
		s.Testimony = &Testimony{Loss: loss}
		for _, site := range s.plan.sitesBut(s.Status.Operation.Site) {
			s.Testimony.Evidence = append(s.Testimony.Evidence, s.evidenceOn(site)...)
		}
	}
	return v
}

func (s *step) evidenceOn(site Site) (evidence []Evidence) {
	if s.isGone(site) {
		return []Evidence{{Site: site.Name, State: "RETIRED"}}
	}
	for _, b := range site.Bindings {
		t, found := s.target(b.ID), Evidence{Site: site.Name, Binding: b.ID}
		switch word := s.Status.attestation(b); {
		case word != nil:
			found.State, found.Detail = string(Attested), word.String()
		case t.seen != nil && (b.Role == driver.RoleFence || b.Role == driver.RoleSwitchover):
			found.State, found.Detail, found.Node = string(capitals(t.seen.State)), t.seen.Detail, t.seen.by
		case s.fencing(b):
			found.State, found.Detail = string(Unknown), t.attempt.verdict.failure
		default:
			continue
		}
		evidence = append(evidence, found)
	}
	if s.Status.Owes(site.Name) && s.Status.Operation.Kind == Failover && s.plan.Fencing.SelfFence.BacksFailover && s.selfFenced(site).holds {
		evidence = append(evidence, Evidence{Site: site.Name, State: string(SelfFenced), Detail: "its dead-man has not been fed for " + s.certainAfter(site).String()})
	}
	return evidence
}
