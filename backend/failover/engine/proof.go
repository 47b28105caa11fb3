package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// othersStopped is the first rule: it holds only while every site but the operation's is verified fenced, verified
// standby, attested or certainly self-fenced, and the shields that this takes are up. Nothing is activated without it.
func (s *step) othersStopped() verdict {
	op := s.Status.Operation
	others := s.plan.sitesBut(op.Site)
	var verdicts []verdict
	switch {
	case op.Abandons:
		verdicts = each(others, s.untouched)
	case op.Kind == Switchover:
		verdicts = each(others, func(site Site) verdict {
			if site.Name == op.From {
				return s.demoted(site)
			}
			return s.seenStopped(site)
		})
	case op.Kind != Failover:
		verdicts = each(others, s.seenStopped)
	case s.plan.Fencing.Parallel:
		verdicts = each(others, s.stop)
	default:
		// The old owner goes first: it is the one that is taking writes.
		verdicts = inTurn(firstThose(others, func(site Site) bool { return site.Name == op.From }), s.stop)
	}
	if op.Kind == Abort || op.Stage == prove {
		return all(verdicts...)
	}
	return all(append(verdicts, s.shielded(s.site(op.Site)))...)
}

// isGone reports whether a site was retired, in a plan that takes attestations.
func (s *Status) isGone(plan *Plan, site Site) bool {
	return s.Site(site.Name).Retired && plan.Fencing.Attesting.Allowed
}

func (s *step) isGone(site Site) bool { return s.Status.isGone(s.plan, site) }

// staysGone holds for a retired site that shows no life. One that does is retired no more.
func (s *step) staysGone(site Site) verdict {
	if !s.isGone(site) {
		return no
	}
	running, life := s.seenRunning(site)
	standby := s.seenStandby(site)
	switch {
	case running.failed() || standby.holds:
		return done
	case running.pending() || standby.pending():
		return pending
	}
	s.unretire(s.Status.Site(site.Name), life.String())
	return no
}

func (s *step) unretire(known *SiteStatus, why string) {
	if known.Retired {
		known.Retired = false
		s.alert("Site %s is retired no more, as %s", known.Site, why)
	}
}

// seenStopped only observes.
func (s *step) seenStopped(site Site) verdict {
	if gone := s.staysGone(site); !gone.failed() {
		return gone
	}
	const message = "site %s is neither verified fenced nor verified standby: %s"
	return all(anyOf(s.seenFenced(site), s.seenStandby(site)).as(SiteUnproven, site, message), s.quiet(site))
}

// stop fences a site for a failover. One that is taken to be stopped without a verified fence still owes that.
func (s *step) stop(site Site) verdict {
	v, verified := s.stopWith(site, s.collect)
	if v.holds && !verified {
		s.owe(site)
		known := s.Status.Site(site.Name)
		known.ClosedByDeadMan = known.ClosedByDeadMan || s.selfFenced(site).holds
	}
	return v
}

// stopWith spares a verified standby, and fences any other site. It also reports
// whether the verdict rests on more than an attestation or a dead-man.
func (s *step) stopWith(site Site, fence func(Site) verdict) (v verdict, verified bool) {
	if gone := s.staysGone(site); !gone.failed() {
		return gone, true
	}
	selfFenced := s.selfFenced(site)
	if !s.mustFence(site) {
		standby := all(s.seenStandby(site), s.quiet(site))
		if !standby.failed() {
			return standby, true
		}
	}
	fenced := fence(site)
	switch {
	case fenced.holds:
		return done, true
	case selfFenced.holds || s.attested(site).holds:
		return done, false
	case fenced.failed():
		return all(fenced, selfFenced), false
	}
	return pending, false
}

// mustFence reports whether a failover fences a site even if it is a standby.
// A failover back to the owner spares a standby: that may be the one healthy site.
func (s *step) mustFence(site Site) bool {
	op, state := s.Status.Operation, s.Status.Site(site.Name).State
	if s.plan.Fencing.UnfenceOnPromote && op.Site != op.From {
		return true
	}
	return site.Name == op.From || s.Status.Owes(site.Name) || state == SiteFenced || state == SiteFencing
}

// attested holds if attestations make up for the fences that are not verified. They also
// cover the calls of a node that has gone silent. The caller must see to the shields.
func (s *step) attested(site Site) verdict {
	fences := site.Required(driver.RoleFence)
	if !slices.ContainsFunc(fences, s.Status.isAttested) {
		return pending
	}
	quiet := s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action.Activates() && !s.inLimbo(i) })
	off := s.confirmed(site, each(fences, func(b Binding) verdict {
		if s.Status.isAttested(b) {
			return s.mayBeAttested(b)
		}
		return s.verified(b)
	}))
	return all(quiet, s.neighboursQuiet(site), off)
}

// wantsShield reports whether a shield should be up: at the site that is or will be active,
// always or while another site may still run, as one that owes a fence or is only cut off may.
func (s *Status) wantsShield(plan *Plan, b Binding) bool {
	if b.Site != s.claimant() {
		return false
	}
	if b.Always || len(s.Debts) > 0 {
		return true
	}
	return plan.Fencing.NetworkOnly && slices.ContainsFunc(plan.sitesBut(b.Site), func(other Site) bool {
		known := s.Site(other.Name)
		return known != nil && !known.Demoted && !known.Retired && !slices.ContainsFunc(other.Bindings, s.holdsOff)
	})
}

// shielded raises the site's shields that are wanted, and holds once the required ones are verified.
func (s *step) shielded(site Site) verdict {
	return allOf(site.With(driver.RoleShield), func(b Binding) verdict {
		if !s.Status.wantsShield(s.plan, b) {
			return done
		}
		raised := s.ensure(b, driver.Raise, done)
		if !b.Required {
			return done
		}
		return all(raised, s.settled(askedThrough(b, driver.Lower)), s.neighboursDone(site, driver.Lower))
	})
}

// Proof is what a report keeps of why a site could be made active.
type Proof struct {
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

// withProof passes a verdict on, and if it holds writes down what it rests on.
func (s *step) withProof(v verdict, loss *Loss) verdict {
	if v.holds {
		s.Proof = &Proof{Loss: loss}
		for _, site := range s.plan.sitesBut(s.Status.Operation.Site) {
			s.Proof.Evidence = append(s.Proof.Evidence, s.evidenceOn(site)...)
		}
	}
	return v
}

func (s *step) evidenceOn(site Site) (evidence []Evidence) {
	if s.isGone(site) {
		return []Evidence{{Site: site.Name, State: "RETIRED"}}
	}
	for _, b := range site.Bindings {
		if found, has := s.evidenceThrough(b); has {
			evidence = append(evidence, found)
		}
	}
	if s.Status.Owes(site.Name) && s.Status.Operation.Kind == Failover && s.selfFenced(site).holds {
		detail := "its dead-man has not been fed for " + s.certainAfter(site).String()
		evidence = append(evidence, Evidence{Site: site.Name, State: string(SelfFenced), Detail: detail})
	}
	return evidence
}

func (s *step) evidenceThrough(b Binding) (Evidence, bool) {
	t, found := s.tracker(b.ID), Evidence{Site: b.Site, Binding: b.ID}
	switch {
	case s.Status.isAttested(b):
		found.State, found.Detail = string(Attested), s.Status.attestation(b).String()
	case s.isBroken(b):
		found.State, found.Detail = string(FenceFailed), brokenDetail(s.Status.binding(b))
	case t.seen == nil && s.fencing(b):
		found.State, found.Detail = string(Unknown), t.attempt.verdict.message()
	case t.seen != nil && (b.Role == driver.RoleFence || b.Role == driver.RoleSwitchover):
		found.State, found.Detail, found.Node = string(capitals(t.seen.State)), t.seen.Detail, t.seen.by
	default:
		return found, false
	}
	return found, true
}
