package engine

import (
	"fmt"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Trigger is a reason for the leader to act unasked. The names are a stored format.
type Trigger string

// The triggers.
const (
	Silence   Trigger = "silence"
	Death     Trigger = "death"
	Unhealthy Trigger = "health"
	Following Trigger = "follow"
	Recovery  Trigger = "self-fence"
	Stuck     Trigger = "stuck"
	Rested    Trigger = "return"
)

// choosesSite reports whether any site will do for the trigger's failover.
func (t Trigger) choosesSite() bool {
	return t == Silence || t == Death || t == Unhealthy || t == Recovery || t == Stuck
}

// Alarm is a trigger that has fired.
type Alarm struct {
	Trigger Trigger `json:"trigger"`
	// Cause completes the sentence "It was started as …".
	Cause string `json:"cause"`
	// After is for how long the owner had been seen not to serve.
	After time.Duration `json:"after,omitempty"`
}

// Breaker limits automatic failovers.
// It holds no times: each leader measures the window and the cooldown from its own start.
type Breaker struct {
	// Recent holds the numbers of those within the window.
	Recent []uint64 `json:"recent,omitempty"`
	// Cooling is the number of the latest, until its cooldown has passed.
	Cooling uint64 `json:"cooling,omitempty"`
	Tripped bool   `json:"tripped,omitempty"`
}

// Pause suspends the automatic triggers, fencing for drift, and self-fencing.
type Pause struct {
	// Left is counted down by the leader, a minute at a time. Until is for people.
	Left   time.Duration `json:"left_nanoseconds"`
	Until  time.Time     `json:"until"`
	By     string        `json:"by"`
	Reason string        `json:"reason,omitempty"`
}

// age lets the things that run out do so.
func (s *step) age() {
	breaker, op := &s.Status.Breaker, s.Status.Operation
	breaker.Recent = where(breaker.Recent, func(number uint64) bool {
		return !s.lasted(timer{what: "window", number: number}, s.plan.Automatic.Window)
	})
	cooling := breaker.Cooling != 0 && (op == nil || op.Number != breaker.Cooling || op.past(takeOver))
	if cooling && s.lasted(timer{what: "cooldown", number: breaker.Cooling}, s.plan.Automatic.Cooldown) {
		breaker.Cooling = 0
	}
	s.countPauseDown()
	for i, debt := range s.Status.Debts {
		if !debt.Overdue && s.lasted(timer{what: "debt", of: debt.Site}, s.plan.Fencing.DebtAlertAfter) {
			s.Status.Debts[i].Overdue = true
			s.alert("Site %s has not been confirmed fenced for %s", debt.Site, s.plan.Fencing.DebtAlertAfter)
		}
	}
}

func (s *step) countPauseDown() {
	pause := s.Status.Pause
	if pause == nil {
		return
	}
	minute := timer{what: "pause", number: uint64(pause.Until.UnixNano())}
	if !s.lasted(minute, min(pause.Left, time.Minute)) {
		return
	}
	delete(s.timers, minute)
	s.Wait = 0
	if pause.Left <= time.Minute {
		s.Status = s.Status.Resumed()
		s.note("The pause is over")
		return
	}
	s.Status = s.Status.Paused(s.now.Wall, pause.Left-time.Minute, pause.By, pause.Reason)
}

// countAutomatic is called as an operation takes its epoch. One that was called off before that does not count.
func (s *step) countAutomatic() {
	op, breaker := s.Status.Operation, &s.Status.Breaker
	if op.Alarm.Trigger == "" {
		return
	}
	breaker.Recent = append(breaker.Recent, op.Number)
	if op.Site != op.From {
		breaker.Cooling = op.Number
	}
	if len(breaker.Recent) >= s.plan.Automatic.Most {
		breaker.Tripped = true
		s.alert("The breaker has tripped: no automatic failover follows this one until `holdfast plan rearm`")
	}
}

// gateForOwner says why a plan may not even restore its owner automatically now, or returns "".
func (s *step) gateForOwner(status *Status) string {
	switch {
	case !s.Automatic:
		return "the leader runs without --automatic-failover"
	case status.Pause != nil:
		return "the plan is paused"
	case status.Breaker.Tripped:
		return "the breaker has tripped"
	}
	return ""
}

// gate says why a plan may not move automatically now, or returns "".
func (s *step) gate(status *Status) string {
	why := s.gateForOwner(status)
	if why == "" && status.Breaker.Cooling != 0 {
		return "the cooldown after the last one has not passed"
	}
	return why
}

// automate starts the operation that the plan calls for, if any. An operation that is blocked does not hold that up.
func (s *step) automate() {
	op, blocked := s.Status.Operation, s.Status.Blocked != ""
	if s.Status.Owner == "" {
		return
	}
	switch {
	case op == nil || op.aside() || blocked && (op.Stage == point || op.Failure != ""):
		alarm, site := s.alarm()
		s.failOver(alarm, site)
	case blocked && op.waitsForItsSite():
		s.failOverElsewhere()
	case blocked:
		s.watchOwnersHealth()
	}
	if s.Status.Operation != nil {
		return
	}
	if site, ok := s.returnable(); ok {
		s.Status.Site(site.Name).ReturnTried = true
		s.begin(Command{Return, site.Name}, Alarm{Trigger: Rested, Cause: "the plan returns fenced sites automatically"})
	}
}

// waitsForItsSite reports whether another site could get past what blocks the operation, and it would not try one.
func (o *Operation) waitsForItsSite() bool {
	if o.Kind == Abort || o.past(takeOver) {
		return true
	}
	return o.Kind == Failover && (o.Stage == check || o.Stage == recheck) && !o.Alarm.Trigger.choosesSite()
}

// failOverElsewhere takes the place of a blocked operation, but only for a site that can take over now.
// Otherwise it would undo what an operator is doing to unblock that one.
func (s *step) failOverElsewhere() {
	alarm, to := s.alarm()
	if s.isStuck() && alarm.Trigger == "" {
		alarm = Alarm{Stuck, "site " + s.Status.Owner + " could not be made active", s.outage()}
	}
	var sites []Site
	switch {
	case alarm.Trigger.choosesSite():
		sites = s.candidatesFor(alarm.Trigger)
	case alarm.Trigger == Following:
		sites = []Site{s.site(to)}
	}
	others := where(sites, func(site Site) bool { return site.Name != s.Status.Operation.Site })
	best, v := s.bestSite(others, func(site Site) verdict { return all(s.dependenciesMet(site), s.canTakeOverNow(site)) })
	if !v.pending() {
		s.failOver(alarm, best.Name)
	}
}

// isStuck reports whether an automatic failover has long been unable to make its new owner active.
func (s *step) isStuck() bool {
	op := s.Status.Operation
	activates := op.Alarm.Trigger.choosesSite() && op.past(takeOver)
	return activates && s.lasted(timer{what: "stuck", number: op.Number}, longWait)
}

// failOver begins an automatic failover to a site, if one is named and nothing withholds that.
func (s *step) failOver(alarm Alarm, site string) {
	why := s.gate(&s.Status)
	if site == s.Status.Owner {
		why = s.gateForOwner(&s.Status)
	}
	withheld := ""
	switch {
	case site == "":
	case why == "":
		s.begin(Command{Failover, site}, alarm)
	default:
		withheld = fmt.Sprintf("An automatic failover is called for, as %s, but %s", alarm.Cause, why)
	}
	if withheld != "" && withheld != s.Status.Withheld {
		s.alert("%s", withheld)
	}
	s.Status.Withheld = withheld
}

func (s *step) begin(command Command, alarm Alarm) {
	s.Status = begin(s.configured, s.Status, command)
	s.Status.Operation.Alarm = alarm
	s.Started = true
	if s.plan != s.configured {
		s.dropStaleEvidence(s.configured)
	}
}

// watchOwnersHealth is watchHealth, unless an operation has claimed the owner.
func (s *step) watchOwnersHealth() (ailing string) {
	op := s.Status.Operation
	waitsForOthers := op != nil && s.Status.Blocked != "" && op.Site == op.From && op.Kind == Failover &&
		!op.past(stopOthers)
	if s.claims(s.Status.Owner) && !waitsForOthers {
		return ""
	}
	s.watching = true
	defer func() { s.watching = false }()
	return s.watchHealth(s.owner())
}

// alarm returns the trigger that has fired, and a site to go to. The failover's first stage chooses the best.
func (s *step) alarm() (Alarm, string) {
	owner, automatic, next := s.owner(), s.configured.Automatic, ""
	if candidates := s.candidates(); len(candidates) > 0 {
		next = candidates[0].Name
	}
	ailing := s.watchOwnersHealth()
	if plan, to := s.followed(); to != "" {
		return Alarm{Trigger: Following, Cause: fmt.Sprintf("plan %s %s to site %s", plan, s.howItMoves(plan), to)}, to
	}
	death := s.confirmedDeath()
	silence := s.ownersSilence(death != "")
	silent := silence > 0 && s.reached(s.now.Elapsed+automatic.Silence-silence)
	recovers := s.Status.OwnerFenced && s.configured.Fencing.SelfFence.AutoRecover && !s.switchedOff(owner)
	switch {
	case recovers && (silence == 0 || next == "" || s.canSwitchOn(owner)):
		return Alarm{Recovery, "site " + owner.Name + " had fenced itself", s.outage()}, owner.Name
	case next == "":
	case death != "" && automatic.WhenDead:
		return Alarm{Death, death, s.outage()}, next
	case silent && (automatic.Failover || recovers):
		cause := fmt.Sprintf("site %s has had no reachable voter for %s", owner.Name, automatic.Silence)
		return Alarm{Silence, cause, s.outage()}, next
	case ailing != "" && automatic.Health != nil && automatic.Health.FailOver:
		cause := fmt.Sprintf("%s at site %s stays unhealthy", ailing, owner.Name)
		return Alarm{Unhealthy, cause, s.outage()}, next
	}
	return Alarm{}, ""
}

// ownersSilence leaves out the time before the site took over, and that in which its host may still be booting.
func (s *step) ownersSilence(isDead bool) time.Duration {
	silence := s.silenceOf(s.Status.Owner)
	if silence == 0 {
		s.silenceCountsFrom = min(s.silenceCountsFrom, s.now.Elapsed)
		return 0
	}
	if isDead { // a clean stop excuses no site that is dead
		silence = min(s.fullSilenceOf(s.Status.Owner), s.now.Elapsed-s.born)
	}
	return max(min(silence, s.now.Elapsed-s.silenceCountsFrom), 1)
}

// silenceOf is for how long a site has had no voter that anyone hears, less the grace of a clean stop. It is 0
// for a site that has no voter at all. It counts from this leader's start at the earliest: after an outage of
// the whole network, the owner gets its time to come back.
func (s *step) silenceOf(site string) time.Duration {
	silence, hasVoter := s.now.Elapsed-s.born, false
	for _, voter := range s.Voters {
		if voter.Site != site {
			continue
		}
		if voter.Reached {
			return 0
		}
		silence, hasVoter = min(silence, voter.Silence-voter.Grace), true
	}
	if !hasVoter {
		return 0
	}
	return max(silence, 1)
}

func (s *step) answersAt(site string) bool {
	return slices.ContainsFunc(s.Voters, func(voter Voter) bool { return voter.Site == site && voter.Reached })
}

// canSwitchOn reports whether a site is silent only because it has switched itself off.
func (s *step) canSwitchOn(site Site) bool {
	return slices.ContainsFunc(site.Bindings, func(b Binding) bool {
		return isCompute(b) && s.Status.binding(b).State == Fenced
	})
}

// calledOff says why an automatic failover that has not stopped the owner is not needed after all, or returns "".
func (s *step) calledOff() string {
	op := s.Status.Operation
	trigger := op.Alarm.Trigger
	switch {
	case trigger == "" || op.Supersedes:
	case s.Status.Pause != nil:
		return "the plan is paused"
	case op.Plan.Fingerprint != s.configured.Fingerprint:
		return "the plan has been edited"
	case trigger == Recovery && !s.Status.OwnerFenced:
		return "site " + op.From + " is open again"
	case trigger == Silence && s.answersAt(op.From):
		return "site " + op.From + " answers again"
	case trigger == Death && s.latestLife(s.owner()) != nil:
		s.deathWasRefuted = true
		return "site " + op.From + " runs again"
	case trigger == Unhealthy && s.isHealthy(s.owner()):
		return "site " + op.From + " is healthy again"
	case trigger == Following:
		if _, to := s.followed(); to != op.Site {
			return "the plan that it follows has moved on"
		}
	}
	return ""
}

func (s *step) isHealthy(site Site) bool {
	return allOf(site.With(driver.RoleHealth), s.seeing(driver.Healthy)).holds
}
