package engine

import (
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

// report brings the states of sites and bindings up to date, and notes what changed. It makes no call.
func (s *step) report() {
	for i, site := range s.plan.Sites {
		known := &s.Status.Sites[i]
		for j, b := range site.Bindings {
			s.reportBinding(b, &known.Bindings[j])
		}
		s.reportGuard(site, known)
		known.State = s.stateOf(site, known)
		s.reportPassive(site, known)
	}
	for i, b := range s.plan.Services {
		s.reportBinding(b, &s.Status.Services[i])
	}
}

// reportPassive keeps the records by which a site may be powered on with no other fence. So they
// go by observations alone: a binding's last state may be from before the site was promoted.
func (s *step) reportPassive(site Site, known *SiteStatus) {
	roles := site.With(driver.RoleSwitchover)
	if slices.ContainsFunc(roles, s.showing(driver.Active)) {
		known.Demoted, known.Restarted = false, false
	} else if known.State == Standby && every(roles, s.showing(driver.Standby)) {
		known.Demoted = true
	}
	if site.Name != s.Status.claimant() && slices.ContainsFunc(site.Bindings, s.showsOff) {
		known.Restarted = true
	}
}

func (s *step) reportBinding(b Binding, known *BindingStatus) {
	t, now := s.target(b.ID), BindingStatus{ID: b.ID}
	known.Attestable = slices.Contains(s.attestable, b.ID)
	if a := t.attempt; a != nil && a.remark != "" {
		if a.backoff == firstRetry {
			s.note("%s: %s", b.ID, a.remark)
		}
		a.remark = ""
	}
	switch fencing := s.fencing(b); {
	case s.Status.isAttested(b) && s.Status.Owes(b.Site):
		now.State, now.Detail = Attested, s.Status.attestation(b).String()
	case fencing && t.attempt.verdict.failed():
		now.State, now.Detail = FenceFailed, t.attempt.verdict.failure
	case fencing && t.attempt.verdict.pending():
		now.State = FencePending
	case t.seen != nil:
		now.State, now.Detail = capitals(t.seen.State), t.seen.Detail
		if t.seen.State == driver.Pointed {
			now.Site = t.seen.Site
		}
	default:
		return
	}
	// A detail that changes by itself is not written, or an idle node would never stop writing.
	firstWord := known.State == Unknown && known.Detail == ""
	if now.State == known.State && now.Site == known.Site && !firstWord {
		return
	}
	now.Held = now.State == Fenced || known.Held && now.State != capitals(driver.Unfenced)
	now.Attestable = known.Attestable
	*known = now
	switch {
	case now.State == FencePending:
		s.note("Fencing %s at site %s", b.ID, b.Site)
	case now.State == FenceFailed:
		s.trouble("Site %s: %s", b.Site, now.Detail)
	case t.attempt != nil && s.achieves(b, t.seen, t.attempt.call.Action):
		s.note("Verified that %s is %s", b.ID, t.seen)
	}
}

var capitalized = map[driver.State]BindingState{}

func init() {
	for _, state := range driver.States() {
		capitalized[state] = BindingState(strings.ToUpper(string(state)))
	}
}

func capitals(state driver.State) BindingState { return capitalized[state] }

func (s *step) stateOf(site Site, known *SiteStatus) SiteState {
	is := func(state BindingState) func(Binding) verdict {
		return func(b Binding) verdict { return verdict{holds: s.Status.binding(b).State == state} }
	}
	roles, owns := site.With(driver.RoleSwitchover), site.Name == s.Status.Owner
	switch {
	case owns && s.Status.claimant() == site.Name:
		return Owner
	case s.Status.Owes(site.Name) || !s.quiet(site).holds:
		return Unproven
	case s.confirmed(site, atOnce(site.Required(driver.RoleFence), is(Fenced))).holds:
		return SiteFenced
	case anyOf(atOnce(site.With(driver.RoleFence), is(FencePending))...).holds:
		return SiteFencing
	case owns:
		return Owner
	case len(roles) > 0 && all(atOnce(roles, is(capitals(driver.Standby)))...).holds, len(roles) == 0 && known.Demoted && known.lastSeen(driver.Unfenced):
		return Standby
	}
	return Unproven
}
