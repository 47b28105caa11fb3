package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Loss is the most that a new owner may lack of what the old one acknowledged.
type Loss struct {
	// Seconds is how long the old owner took writes that did not arrive.
	Seconds float64 `json:"seconds"`
	Unknown bool    `json:"unknown,omitempty"`
}

// noLoss returns nil for a site that has no readiness binding to tell.
func noLoss(site Site) *Loss {
	if !site.Has(driver.RoleReadiness) {
		return nil
	}
	return &Loss{}
}

func (l *Loss) include(lag float64) {
	switch {
	case l == nil:
	case math.IsNaN(lag):
		l.Unknown = true
	default:
		l.Seconds = max(l.Seconds, lag)
	}
}

// doubtAbout says why a site's own account of its lag is not believed, or returns "".
func (s *step) doubtAbout(site Site) string {
	known, owner := s.Status.Site(site.Name), cmp.Or(s.Status.Owner, s.Status.Handover.From)
	switch {
	case owner == "":
		return ""
	case known.NotFollowing != "":
		return "it has not followed site " + owner
	case known.Lacks > 0:
		return "its position is behind what it claims to hold"
	case site.Name != owner && !known.Demoted && s.showsStopped(site):
		return "it has not been seen as a standby"
	}
	return ""
}

func (s *step) showsStopped(site Site) bool {
	return slices.ContainsFunc(site.With(driver.RoleSwitchover), s.showing(driver.Stopped))
}

// lagOf returns a readiness binding's lag behind an owner that could write until a moment, or NaN.
// The record of synchronous standbys speaks only for the binding that reports the log.
func (s *step) lagOf(b Binding, seen *observation, stopped time.Duration) float64 {
	site := s.site(b.Site)
	switch {
	case s.doubtAbout(site) != "":
		return math.NaN()
	case seen.State == driver.Ready && s.reportsLog(b) && slices.Contains(s.Status.Synchronous, site.Name):
		return 0
	case s.reportsLog(b) && s.holdsEveryWrite(seen):
		return 0
	case !knowsLag(seen):
		return math.NaN()
	case seen.LagUntilNow && seen.asked > stopped:
		// Nine tenths, in case this clock runs faster than the site's.
		return max(0, *seen.LagSeconds-(seen.asked-stopped).Seconds()*0.9)
	}
	return *seen.LagSeconds
}

func knowsLag(seen *observation) bool {
	return seen != nil && seen.State != driver.Unknown && seen.LagSeconds != nil && *seen.LagSeconds >= 0
}

// ready is the gate that every promotion but a switchover's passes. It holds if the site lacks no more data than
// each of its readiness bindings accepts, or else an operator has. It raises loss, if given, to what it finds.
func (s *step) ready(site Site, stopped time.Duration, loss *Loss) verdict {
	bindings := site.With(driver.RoleReadiness)
	if !s.plan.measuresLag() {
		return done
	}
	handedOver := s.settleHandover()
	if handedOver && site.Name == s.Status.Handover.From && s.Status.Owner != "" {
		return done // it was the last to take writes
	}
	// A site that is seen active follows nobody, whatever its readiness bindings say.
	roles := each(site.With(driver.RoleSwitchover), s.look)
	v := allOf(bindings, func(b Binding) verdict { return s.readyThrough(b, site, stopped, loss) })
	if len(bindings) == 0 && !s.acceptsAnyLoss(site) {
		v = all(s.hasFollowed(site), s.isTheOnlyChoice(site)).as(LagUnknown, site, "site %s is not ready: %s")
	}
	if s.quorumAnswers().pending() || !handedOver || slices.Contains(roles, nil) {
		return pending
	}
	return v
}

func (p *Plan) measuresLag() bool {
	return slices.ContainsFunc(p.Sites, func(site Site) bool { return site.Has(driver.RoleReadiness) })
}

// hasFollowed is all that can be asked of a site with no readiness binding, in a plan whose other sites have data.
func (s *step) hasFollowed(site Site) verdict {
	if doubt := s.doubtAbout(site); doubt != "" && s.plan.measuresLag() {
		return failed(LagUnknown, "its lag is unknown, as %s", doubt)
	}
	return done
}

// isTheOnlyChoice keeps an automatic failover from going to a site that is not measured because one that is has failed.
func (s *step) isTheOnlyChoice(site Site) verdict {
	measured := func(other Site) bool { return other.Has(driver.RoleReadiness) }
	op := s.Status.Operation
	askedFor := op.Site == site.Name && !op.Alarm.Trigger.choosesSite()
	if !askedFor && slices.ContainsFunc(s.candidates(), measured) {
		return failed(LagUnknown, "it has no readiness binding, so its lag is unknown")
	}
	return done
}

func (s *step) acceptsAnyLoss(site Site) bool {
	op := s.Status.Operation
	return op.Site == site.Name && op.Override != nil && op.Override.UnknownLag
}

func (s *step) readyThrough(b Binding, site Site, stopped time.Duration, loss *Loss) verdict {
	seen := s.look(b)
	if seen == nil {
		return pending
	}
	var override *Override
	if op := s.Status.Operation; op.Site == site.Name {
		override = op.Override
	}
	lag, accepted := s.lagOf(b, seen, stopped), b.MaxLagSeconds
	loss.include(lag)
	if override != nil {
		accepted = max(accepted, override.MaxLagSeconds)
	}
	v := done
	switch {
	case override != nil && seen.Obstacle != "":
		v = failedAt(b, CannotPromote, "no override helps, as %s", seen.Obstacle)
	case override != nil && override.UnknownLag:
	case seen.State != driver.Ready && (override == nil || math.IsNaN(lag)):
		v = failedAt(b, NotReady, "%s is %s", b.ID, seen)
	case s.doubtAbout(site) != "":
		v = failedAt(b, LagUnknown, "%s does not know its lag, as %s", b.ID, s.doubtAbout(site))
	case math.IsNaN(lag):
		v = failedAt(b, LagUnknown, "%s does not know its lag", b.ID)
	case lag > accepted:
		// The message leaves the lag out: it grows, and each new message is a line in the timeline.
		v = failedAt(b, LagExceeded, "%s lags by more than the accepted %g s", b.ID, accepted)
	case override == nil && s.reportsLog(b) && s.mayLackConfirmed(seen, lag):
		v = failedAt(b, LagExceeded, "%s may lack writes that only another standby has confirmed", b.ID)
	}
	if v.holds {
		return v
	}
	if !math.IsNaN(lag) {
		v.reason.LagSeconds = &lag
	}
	return v.as(v.reason.Code, site, "site %s is not ready: %s")
}

// weighLag keeps the record by which a followed plan knows whether this one could come along.
func (s *step) weighLag(site Site, known *SiteStatus) {
	if !slices.ContainsFunc(s.plan.DependsOn, func(d Dependency) bool { return d.Follow }) {
		known.Behind = false
		return
	}
	behind := s.hasFollowed(site).failed()
	for _, b := range site.With(driver.RoleReadiness) {
		seen := s.tracker(b.ID).seen
		if seen == nil {
			return
		}
		behind = behind || seen.State != driver.Ready || !(s.lagOf(b, seen, s.now.Elapsed) <= b.MaxLagSeconds)
	}
	known.Behind = behind
}

// recheck asks again whether the site has the data, now that the old owner can write no more.
func (s *step) recheck(site Site) verdict {
	op, stopped, fencedSince := s.Status.Operation, s.othersStopped(), s.sinceFencedByAnother()
	if site.Name == op.From {
		var loss *Loss
		if s.Status.Site(site.Name).Replaced {
			loss = noLoss(site)
		}
		return s.withProof(all(stopped, s.ownerIsReady(loss)), loss)
	}
	if !stopped.holds {
		return stopped
	}
	since := min(s.sinceStopped(), fencedSince)
	if v := s.chooseAgain(site, since); !v.holds {
		return v
	}
	loss := noLoss(site)
	able := all(s.ready(site, since, loss), s.stillPromotable(site))
	return s.withProof(all(able, s.overtakenDependenciesMet(site)), loss)
}

// stillPromotable keeps a site that has died since its check from becoming the owner, after which no abort is possible.
func (s *step) stillPromotable(site Site) verdict {
	v := allOf(site.With(driver.RoleSwitchover), s.answers)
	if !v.holds && s.liftsFencesOf(site) {
		v = anyOf(v, s.isShutOff(site))
	}
	return all(v.as(CannotPromote, site, "site %s cannot be promoted: %s"), s.notRewinding(site))
}

// sinceStopped is for a step that sees the old owner stopped, and returns since when every step has.
// The first of them drops what the other sites said while that owner could still write.
func (s *step) sinceStopped() time.Duration {
	stopped := timer{what: "stopped", number: s.Status.Operations}
	if s.timers[stopped] == nil {
		for _, other := range s.plan.sitesBut(s.Status.Operation.From) {
			s.forget(other.Name, driver.RoleReadiness)
		}
	}
	return s.since(stopped)
}

// sinceFencedByAnother returns since when a failover has seen its owner fenced, or else the present. A dependency may
// fence that owner long before this plan has its turn, and the wait is no part of a lag.
func (s *step) sinceFencedByAnother() time.Duration {
	if len(s.plan.DependsOn) == 0 {
		return s.now.Elapsed
	}
	fenced := timer{what: "fenced", number: s.Status.Operations}
	v := all(s.seenFenced(s.owner()), s.quiet(s.owner()))
	if v.holds {
		return s.since(fenced)
	}
	if v.pending() {
		s.keep(fenced)
	}
	return s.now.Elapsed
}

// ownerIsReady holds for an owner that is restored, as it has its own data. A server that has taken its place may not.
func (s *step) ownerIsReady(loss *Loss) verdict {
	owner := s.owner()
	if !s.Status.Site(owner.Name).Replaced {
		return done
	}
	return s.ready(owner, s.now.Elapsed, loss)
}

// logBinding returns the one readiness binding whose position speaks for a site.
func logBinding(site Site) (b Binding, has bool) {
	bindings := site.With(driver.RoleReadiness)
	if len(bindings) == 0 {
		return b, false
	}
	return bindings[0], true
}

func (s *step) reportsLog(b Binding) bool {
	log, _ := logBinding(s.site(b.Site))
	return b.ID == log.ID
}

// positionOf returns how far the observation at hand says that the site's log reaches, or nil.
func (s *step) positionOf(site Site) *uint64 {
	b, has := logBinding(site)
	if !has || s.tracker(b.ID).seen == nil {
		return nil
	}
	return s.tracker(b.ID).seen.Position
}

// worstLag returns the highest lag among the observations at hand. An unknown one is infinite.
func (s *step) worstLag(site Site) (worst float64) {
	if !site.Has(driver.RoleReadiness) {
		return math.Inf(1)
	}
	for _, b := range site.With(driver.RoleReadiness) {
		seen := s.tracker(b.ID).seen
		if seen == nil || math.IsNaN(s.lagOf(b, seen, s.now.Elapsed)) {
			return math.Inf(1)
		}
		worst = max(worst, s.lagOf(b, seen, s.now.Elapsed))
	}
	return worst
}
