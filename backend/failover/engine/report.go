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
		s.weighDeadMen(site, known) // this step may have asked for one to be disarmed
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

func brokenDetail(fence *BindingStatus) string {
	return "it is broken: it read fenced while " + fence.Broken
}

func (s *step) reportBinding(b Binding, known *BindingStatus) {
	t := s.tracker(b.ID)
	known.Attestable, known.Objection = slices.Contains(s.attestable, b.ID), s.objections[b.ID]
	if a := t.attempt; a != nil && a.remark != "" {
		if a.backoff == firstRetry {
			s.note("%s: %s", b.ID, a.remark)
		}
		a.remark = ""
	}
	state, detail, pointsAt := s.presentState(b, known)
	// A detail that changes by itself is not written, or an idle node would never stop writing.
	neverSeen := known.State == Unknown && known.Detail == ""
	if state == "" {
		return
	}
	if state == known.State && pointsAt == known.Site && !neverSeen {
		if (state == Unknown || state == FenceFailed) && !sameWords(detail, known.Detail) {
			known.Detail = detail // it fails for another reason now
		}
		return
	}
	known.State, known.Detail, known.Site = state, detail, pointsAt
	known.Held = state == Fenced || known.Held && state != capitals(driver.Unfenced) && known.Broken == ""
	switch {
	case state == FencePending:
		s.note("Fencing %s at site %s", b.ID, b.Site)
	case state == FenceFailed && known.Broken == "":
		s.trouble("Site %s: %s", b.Site, detail)
	case state != FenceFailed && t.attempt != nil && s.achieves(b, t.seen, t.attempt.call.Action):
		s.note("Verified that %s is %s", b.ID, t.seen)
	}
}

// presentState returns no state while there is no news of the binding.
func (s *step) presentState(b Binding, known *BindingStatus) (state BindingState, detail, pointsAt string) {
	t, fencing := s.tracker(b.ID), s.fencing(b)
	switch {
	case s.Status.isAttested(b) && s.Status.Owes(b.Site):
		return Attested, s.Status.attestation(b).String(), ""
	case known.Broken != "":
		return FenceFailed, brokenDetail(known), ""
	case fencing && t.attempt.verdict.failed():
		return FenceFailed, t.attempt.verdict.message(), ""
	case fencing && t.attempt.verdict.pending():
		return FencePending, "", ""
	case t.seen == nil, t.seen.State == driver.Fenced && s.isDoubted(b) && s.shouldHaveStopped(s.site(b.Site)):
		return "", "", ""
	case t.seen.State == driver.Pointed:
		pointsAt = t.seen.Site
	}
	return capitals(t.seen.State), t.seen.Detail, pointsAt
}

var capitalized = map[driver.State]BindingState{}

func init() {
	for _, state := range driver.States() {
		capitalized[state] = BindingState(strings.ToUpper(string(state)))
	}
}

func capitals(state driver.State) BindingState { return capitalized[state] }

func (s *step) stateOf(site Site, known *SiteStatus) SiteState {
	is := func(state BindingState) func(Binding) bool {
		return func(b Binding) bool { return findBinding(known.Bindings, b.ID).State == state }
	}
	isFenced := func(b Binding) verdict { return holdsIf(is(Fenced)(b)) }
	roles, owns := site.With(driver.RoleSwitchover), site.Name == s.Status.Owner
	switch {
	case owns && s.Status.claimant() == site.Name:
		return Owner
	case s.Status.Owes(site.Name) || !s.quiet(site).holds:
		return Unproven
	case s.confirmed(site, each(site.Required(driver.RoleFence), isFenced)).holds:
		return SiteFenced
	case slices.ContainsFunc(site.With(driver.RoleFence), is(FencePending)):
		return SiteFencing
	case owns:
		return Owner
	case every(roles, is(capitals(driver.Standby))):
		return Standby
	case len(roles) == 0 && known.Demoted && known.lastSeen(driver.Unfenced):
		return Standby
	}
	return Unproven
}
