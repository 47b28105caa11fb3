package engine

import (
	"fmt"
	"math"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Kind is a kind of operation.
type Kind string

// The kinds of operation.
const (
	Adopt      Kind = "adopt"
	Failover   Kind = "failover"
	Switchover Kind = "switchover"
	Fence      Kind = "fence"
	Return     Kind = "standby"
	Rebuild    Kind = "rebuild"
	Restart    Kind = "restart"
	Abort      Kind = "abort"
)

var operationNames = map[Kind]string{
	Adopt:      "the adoption of site %s",
	Failover:   "the failover to site %s",
	Switchover: "the switchover to site %s",
	Fence:      "the fencing of site %s",
	Return:     "the return of site %s to standby",
	Rebuild:    "the rebuild of site %s",
	Restart:    "the restart that begins at site %s",
	Abort:      "the return to site %s",
}

// Name describes an operation, as in "the failover to site b".
func (k Kind) Name(site string) string { return fmt.Sprintf(operationNames[k], site) }

// Returns reports whether the operation ends with its site as a standby.
func (k Kind) Returns() bool { return k == Return || k == Rebuild }

// LeavesOwner reports whether the owner stays the owner throughout.
func (k Kind) LeavesOwner() bool { return k == Fence || k == Restart || k.Returns() }

// Operation is a command that is being carried out. Its JSON names are a stored format.
type Operation struct {
	Number uint64 `json:"number"`
	Kind   Kind   `json:"kind"`
	Site   string `json:"site"`
	// From is the owner when the operation began.
	From  string `json:"from,omitempty"`
	Stage Stage  `json:"stage"`
	// Alarm is set if the leader began it by itself.
	Alarm Alarm `json:"alarm,omitzero"`
	// Unfence says that the site's own fences are lifted before it is promoted.
	Unfence bool `json:"unfence,omitempty"`
	// Supersedes says that it took the place of one that may have left the plan with no active site.
	Supersedes bool `json:"supersedes,omitempty"`
	// Abandons marks the abort of a switchover, or with WasFailover of a failover whose owner has served on.
	Abandons    bool `json:"abandons,omitempty"`
	WasFailover bool `json:"was_failover,omitempty"`
	// Failure is what went wrong with that move, if nobody asked for the abort.
	Failure string `json:"failure,omitempty"`
	// Cause is the reason behind Failure.
	Cause *Reason `json:"cause,omitempty"`
	// Willing tells the plans that share the owner's fences that this one waits only for other plans.
	// ThirdSiteRuns adds that it has a third site yet to fence, and OwnerIsGone that it has no owner to lose.
	Willing       bool `json:"willing,omitempty"`
	ThirdSiteRuns bool `json:"third_site_runs,omitempty"`
	OwnerIsGone   bool `json:"owner_is_gone,omitempty"`
	// Lifting lists the fences that a return to standby is ready to take off.
	Lifting  []string  `json:"lifting,omitempty"`
	Override *Override `json:"override,omitempty"`
	// OwnerEnd is where the owner's log ends, once a failover has seen the owner stopped.
	OwnerEnd *uint64 `json:"owner_end,omitempty"`
	// Restarting is the site that a restart has come to, and Restarted lists those that are back.
	Restarting string   `json:"restarting,omitempty"`
	Restarted  []string `json:"restarted,omitempty"`
	// Raises counts the times that it raised its epoch above a target's.
	Raises int `json:"raises,omitempty"`
	// Plan is the configuration that it started with, and keeps.
	Plan *Plan `json:"plan"`
}

func (o *Operation) String() string { return o.Kind.Name(o.Site) }

// past reports whether the operation has such a stage, and has finished it.
func (o *Operation) past(stage Stage) bool {
	order := stagesOf[o.Kind]
	at := slices.Index(order, stage)
	return at >= 0 && slices.Index(order, o.Stage) > at
}

// aside reports whether the operation leaves the owner as it is, so that a failover may take its place at any time.
func (o *Operation) aside() bool { return o.Kind.LeavesOwner() || o.past(point) }

// harmless reports whether the operation has taken nothing from the owner, so that an abort simply ends it.
func (o *Operation) harmless() bool {
	switch o.Stage {
	case check:
		return !o.Supersedes
	case keepingUp, prove, claim:
		return true
	}
	return o.aside()
}

// Stage is how far an operation has come. The names are a stored format.
type Stage string

const (
	check       Stage = "check"
	keepingUp   Stage = "keeping-up"
	prove       Stage = "prove"
	newEpoch    Stage = "new-epoch"
	claim       Stage = "claim"
	shield      Stage = "shield"
	stopOthers  Stage = "stop-others"
	recheck     Stage = "recheck"
	catchUp     Stage = "catch-up"
	takeOver    Stage = "take-over"
	awaitFences Stage = "await-fences"
	unfence     Stage = "unfence"
	arm         Stage = "arm"
	promote     Stage = "promote"
	point       Stage = "point"
	rejoinOld   Stage = "rejoin-old-owner"
	fenceOne    Stage = "fence"
	powerOn     Stage = "power-on"
	rejoin      Stage = "rejoin"
	release     Stage = "release"
	copyOwner   Stage = "copy"
	restartAll  Stage = "restart"
)

var stagesOf = map[Kind][]Stage{
	Adopt:    {prove, newEpoch, claim, takeOver, awaitFences, unfence, arm, promote, point},
	Failover: {check, newEpoch, stopOthers, recheck, takeOver, awaitFences, unfence, arm, promote, point},
	Switchover: {
		keepingUp, newEpoch, shield, stopOthers, catchUp, takeOver, awaitFences, arm, promote, point, rejoinOld,
	},
	Abort:   {awaitFences, unfence, arm, promote, point},
	Fence:   {fenceOne},
	Return:  {awaitFences, powerOn, rejoin, release},
	Rebuild: {awaitFences, powerOn, copyOwner, rejoin, release},
	Restart: {restartAll},
}

// stages holds what each stage does for the operation's site. A stage is run
// at every step until it holds, and again by a new leader, so each may be repeated.
var stages = map[Stage]func(*step, Site) verdict{
	check:       (*step).check,
	keepingUp:   (*step).keepingUp,
	prove:       (*step).prove,
	newEpoch:    (*step).newEpoch,
	claim:       (*step).claim,
	shield:      (*step).shielded,
	stopOthers:  (*step).stopOthers,
	recheck:     (*step).recheck,
	catchUp:     (*step).catchUp,
	takeOver:    (*step).takeOver,
	awaitFences: (*step).awaitFences,
	unfence:     (*step).unfence,
	arm:         (*step).arm,
	promote:     (*step).promote,
	point:       (*step).point,
	rejoinOld:   (*step).rejoinOld,
	fenceOne:    (*step).fenceOne,
	powerOn:     (*step).powerOn,
	rejoin:      (*step).rejoin,
	release:     (*step).release,
	copyOwner:   (*step).copyOwner,
	restartAll:  (*step).restartAll,
}

// operate takes the running operation, if any, as far as it can go now.
func (s *step) operate() {
	op := s.Status.Operation
	if op == nil {
		return
	}
	s.outbidTargets()
	for {
		v := stages[op.Stage](s, s.site(op.Site))
		switch {
		case s.Ended || v.pending():
			return
		case v.failed() && op.Kind == Switchover && !op.past(takeOver):
			s.abandon(v)
			return
		case v.failed():
			s.block(v.reason)
			return
		}
		s.report()
		s.Status.unblock()
		order := stagesOf[op.Kind]
		next := slices.Index(order, op.Stage) + 1
		if next == len(order) {
			s.end(verdict{reason: op.failure()})
			return
		}
		op.Stage = order[next]
		// What was true of the site before this stage says nothing now.
		s.forget(op.Site)
	}
}

func (o *Operation) failure() *Reason {
	if o.Failure == "" {
		return nil
	}
	reason := Reason{Code: Unspecified}
	if o.Cause != nil {
		reason = *o.Cause
	}
	reason.Message = o.Failure
	return &reason
}

// lagRefresh is the least time between two writes of a block whose lag or figures alone have changed.
const lagRefresh = 5 * time.Second

func (s *step) block(reason *Reason) {
	before, recorded := s.Status.Reason, timer{what: "block recorded"}
	if !sameWords(reason.Message, s.Status.Blocked) {
		s.trouble("Blocked: %s", reason.Message)
	} else if before != nil && before.Code == reason.Code && before.Binding == reason.Binding {
		rested := s.now.Elapsed >= s.since(recorded)+lagRefresh
		hasMoved := reason.Message != s.Status.Blocked || lagHasMoved(before.LagSeconds, reason.LagSeconds)
		if !rested || !hasMoved {
			return
		}
	}
	s.Status.Blocked, s.Status.Reason = reason.Message, reason
	delete(s.timers, recorded)
	s.since(recorded)
}

// lagHasMoved ignores a change of less than a tenth: a lag may grow for hours, and each change is a write.
func lagHasMoved(before, now *float64) bool {
	if before == nil || now == nil {
		return before != now
	}
	return math.Abs(*now-*before) > *before/10
}

func (s *step) end(v verdict) verdict {
	s.Status.Operation = nil
	s.Status.unblock()
	s.Ended, s.Failure, s.Wait = true, v.reason, 0
	return v
}

// endIfFailed gives the operation up, for a stage that leaves nothing half done.
func (s *step) endIfFailed(v verdict) verdict {
	if v.failed() {
		return s.end(v)
	}
	return v
}

func (s *step) newEpoch(Site) verdict {
	number := s.Status.Operation.Number
	s.Status.Operation.ThirdSiteRuns = false
	s.Status.beginEpoch()
	s.Status.Attestations = where(s.Status.Attestations, func(a Attestation) bool { return a.Operation == number })
	s.note("Epoch %d begins", s.Status.Epoch)
	s.countAutomatic()
	s.enterContext()
	return done
}

func (s *step) prove(site Site) verdict {
	ready := s.readyToAdopt(site, nil)
	if v := s.endIfFailed(all(s.othersStopped(), s.promotable(site))); !v.holds {
		return v
	}
	return ready
}

func (s *step) claim(site Site) verdict {
	loss := noLoss(site)
	ready := s.readyToAdopt(site, loss)
	if v := s.endIfFailed(s.othersStopped()); !v.holds {
		return v
	}
	if s.needsNoPromotion(site).holds {
		loss = nil
	}
	return s.withProof(ready, loss)
}

// readyToAdopt is the readiness gate of a failover, for an adoption that would promote its site.
func (s *step) readyToAdopt(site Site, loss *Loss) verdict {
	return anyOf(s.needsNoPromotion(site).quietly(), s.ready(site, s.now.Elapsed, loss))
}

// needsNoPromotion holds for a site that serves. A deposed one that runs on behind a fence or a dead-man does not,
// nor does a cold one that its dead-man or the want of a lease holds back.
func (s *step) needsNoPromotion(site Site) verdict {
	if !site.Has(driver.RoleSwitchover) {
		healthy := anyOf(each(site.With(driver.RoleHealth), s.seeing(driver.Healthy))...)
		open := allOf(site.With(driver.RoleDeadMan), s.seeing(driver.Armed, driver.Disarmed))
		return all(s.serves(site), open, anyOf(holdsIf(!s.plan.Fencing.BootsFenced), healthy))
	}
	if s.Status.Site(site.Name).NotFollowing != Diverged {
		return s.serves(site)
	}
	closers := slices.Concat(site.With(driver.RoleFence), site.With(driver.RoleDeadMan))
	return all(s.serves(site), allOf(closers, s.seeing(driver.Unfenced, driver.Armed, driver.Disarmed)))
}

// serves holds if the site is in its active role already.
func (s *step) serves(site Site) verdict {
	if site.Has(driver.RoleSwitchover) {
		return allOf(site.With(driver.RoleSwitchover), s.seeing(driver.Active))
	}
	return allOf(site.Required(driver.RoleFence), s.seeing(driver.Unfenced))
}

func (s *step) takeOver(site Site) verdict {
	if s.Status.Owner != site.Name {
		s.beginHandover(site)
	}
	s.Status.Owner, s.silenceCountsFrom = site.Name, s.now.Elapsed
	if s.Status.Handover.From == "" && (s.Status.Operation.Kind == Adopt || s.Status.Site(site.Name).Replaced) {
		s.leaveBehindIfPromoted(site)
	}
	s.Status.Recoveries, s.Status.Ailing, s.Status.Withheld = 0, "", ""
	s.Status.reinstate(site.Name)
	s.Status.Site(site.Name).Replaced = false
	s.note("Site %s is the owner", site.Name)
	return done
}

// reinstate clears what stood against the site that is to be active.
func (s *Status) reinstate(site string) {
	s.forgive(site)
	s.OwnerFenced, s.OwnerSwitchedOff = false, false
	known := s.Site(site)
	known.Excluded, known.ReturnTried, known.Demoted, known.Restarted = false, false, false, false
	known.Drift, known.NotFollowing, known.Unseen = "", "", false
}

func (s *step) fenceOne(site Site) verdict {
	v := s.fenceSite(site)
	if v.holds {
		s.Status.forgive(site.Name)
		s.Proof = &Proof{Evidence: s.evidenceOn(site)}
	}
	return s.endIfFailed(v)
}
