package engine

import (
	"slices"
	"strings"

	"holdfast/backend/driver"
)

// report brings the states of sites and bindings up to date, and notes what changed. It makes no call.
func (s *step) report() {
	for i, site := range s.plan.Sites {
		known := &s.Status.Sites[i]
		for j, b := range site.Bindings {
			s.reportBinding(b, &known.Bindings[j])
		}
		known.State = s.stateOf(site, known.Bindings)
		switch {
		case known.State == Standby:
			known.Demoted = true
		case site.Name == s.Status.Owner:
			known.Demoted, known.Drift = false, ""
		}
	}
	for i, b := range s.plan.Services {
		s.reportBinding(b, &s.Status.Services[i])
	}
}

func (s *step) reportBinding(b Binding, known *BindingStatus) {
	t, now := s.target(b.ID), BindingStatus{ID: b.ID}
	fencing := t.attempt != nil && t.attempt.call.Action == driver.Fence
	switch {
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
	*known = now
	switch {
	case now.State == FencePending:
		s.note("Fencing %s at site %s", b.ID, b.Site)
	case now.State == FenceFailed:
		s.trouble("Site %s: %s", b.Site, now.Detail)
	case t.attempt != nil && s.achieves(t.seen, t.attempt.call.Action):
		s.note("Verified that %s is %s", b.ID, t.seen)
	}
}

func capitals(state driver.State) BindingState { return BindingState(strings.ToUpper(string(state))) }

func (s *step) stateOf(site Site, bindings []BindingStatus) SiteState {
	is := func(state BindingState) func(Binding) verdict {
		return func(b Binding) verdict {
			return verdict{holds: slices.ContainsFunc(bindings, func(known BindingStatus) bool { return known.ID == b.ID && known.State == state })}
		}
	}
	switchover := site.With(driver.RoleSwitchover)
	op := s.Status.Operation
	deposed := op != nil && op.Kind == Failover && op.Site != site.Name
	switch {
	case site.Name == s.Status.Owner && !deposed:
		return Owner
	case s.Status.Owes(site.Name) || !s.quiet(site).holds:
		return Unproven
	case s.confirmed(site, atOnce(site.RequiredFences(), is(Fenced))).holds:
		return SiteFenced
	case anyOf(atOnce(site.With(driver.RoleFence), is(FencePending))...).holds:
		return SiteFencing
	case site.Name == s.Status.Owner:
		return Owner
	case len(switchover) > 0 && all(atOnce(switchover, is(capitals(driver.Standby)))...).holds:
		return Standby
	}
	return Unproven
}
