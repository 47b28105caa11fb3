package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
)

// This file takes operators' commands. Each function returns the next status, or an
// error that says why the command is refused and what to do instead.

// Command is an operation that an operator asks for. Abort takes no site.
type Command struct {
	Kind Kind
	Site string
}

// Start returns the status with the command's operation running, in the place of any other.
func Start(plan *Plan, status Status, command Command) (Status, error) {
	status = status.Fit(plan)
	if command.Kind == Abort {
		command.Site = status.Owner
	}
	if command.Kind == Abort && status.Operation != nil && status.Operation.harmless() {
		status.Operations++
		status.Operation = nil
		status.unblock()
		status.deriveState()
		return status, nil
	}
	if err := status.admits(plan, command); err != nil {
		return status, err
	}
	return begin(plan, status, command), nil
}

func begin(plan *Plan, status Status, command Command) Status {
	earlier := status.Operation
	interrupts := earlier != nil && !earlier.harmless()
	op := &Operation{
		Number: status.Operations + 1, Kind: command.Kind, Site: command.Site, From: status.Owner,
		Stage: stagesOf[command.Kind][0], Supersedes: interrupts && !earlier.past(promote), Plan: plan,
	}
	// Going back to a site takes off the fences that leaving it put on.
	goesBack := op.Site == status.Owner || interrupts && op.Site == earlier.From
	op.Unfence = plan.Fencing.UnfenceOnPromote && op.Kind != Switchover || goesBack
	status.Operations, status.Operation, status.Withheld = op.Number, op, ""
	status.unblock()
	status = status.Fit(plan)
	if command.Kind == Abort {
		status.Operation.Abandons = earlier.Kind == Switchover
		status.beginEpoch()
		status.Attestations = nil
		status.reinstate(op.Site)
	}
	status.deriveState()
	return status
}

func (s *Status) admits(plan *Plan, command Command) error {
	site, exists := plan.Site(command.Site)
	switch {
	case command.Kind == Abort && (exists || s.Operation == nil || s.Owner == ""):
		return s.admitsAbort()
	case !exists:
		return fmt.Errorf("the plan has no site %s", command.Site)
	case command.Kind == Adopt && s.Owner != "":
		return fmt.Errorf("site %s owns the plan already; to move it, fail over", s.Owner)
	case (command.Kind == Failover || command.Kind == Switchover) && s.Owner == "":
		return errors.New("the plan has no owner to move from; adopt one first")
	}
	if err := s.givesWayTo(command); err != nil {
		return err
	}
	switch {
	case command.Kind == Rebuild && !site.Has(driver.RoleSwitchover):
		return fmt.Errorf("site %s has no switchover binding, so nothing can copy the owner's data to it", site.Name)
	case command.Kind.Returns():
		return s.admitsReturn(plan, site)
	case command.Kind == Restart:
		return s.admitsRestart(site)
	case site.Name == s.Owner:
		return s.admitsAtOwner(command)
	case command.Kind == Fence:
		return nil
	case s.Site(site.Name) != nil && s.Site(site.Name).Retired:
		return fmt.Errorf("site %s is retired; if it is back, return it to standby first", site.Name)
	case site.NeverPromote:
		return fmt.Errorf("site %s is set to never_promote; choose another site, or change the plan", site.Name)
	case command.Kind == Switchover:
		return s.admitsSwitchover(plan, site)
	}
	return nil
}

// givesWayTo refuses a command that may not take the place of the running operation.
func (s *Status) givesWayTo(command Command) error {
	op, blocked := s.Operation, s.State == Blocked
	switch {
	case op == nil, command.Kind == Failover && (blocked || op.aside()), blocked && s.Owner == "":
		return nil
	case blocked:
		return fmt.Errorf("%s is blocked; abort it, or fail over again", op)
	}
	return fmt.Errorf("%s is under way; wait for it to end", op)
}

func (s *Status) admitsAtOwner(command Command) error {
	moving := s.Operation != nil && !s.Operation.aside()
	switch {
	case command.Kind == Failover && (moving || s.ownerWasSeenDown()):
		return nil
	case command.Kind == Fence:
		return fmt.Errorf("site %s owns the plan; to fence it, fail over to another site", s.Owner)
	}
	return fmt.Errorf("site %s owns the plan already", s.Owner)
}

func (s *Status) admitsSwitchover(plan *Plan, to Site) error {
	owner, _ := plan.Site(s.Owner)
	for _, site := range []Site{owner, to} {
		if !site.Has(driver.RoleSwitchover) {
			const message = "site %s has no switchover binding; use `holdfast plan failover`, which fences the owner"
			return fmt.Errorf(message, site.Name)
		}
	}
	if known := s.Site(to.Name); known != nil && known.State == SiteFenced {
		return fmt.Errorf("site %s is fenced; return it to standby first", to.Name)
	}
	if s.OwnerFenced {
		return fmt.Errorf("site %s has fenced itself; use `holdfast plan failover`", s.Owner)
	}
	return nil
}

func (s *Status) admitsAbort() error {
	op := s.Operation
	switch {
	case op == nil || op.Kind != Failover && op.Kind != Switchover:
		return errors.New("no failover or switchover is under way, so there is nothing to abort")
	case op.past(takeOver):
		return fmt.Errorf("site %s is the owner by now, and may have taken writes; to go back, fail over", s.Owner)
	}
	return nil
}

// Attestation is an operator's statement that one fence's target is off. Its JSON names are a stored format.
type Attestation struct {
	Binding string   `json:"binding"`
	Reason  string   `json:"reason"`
	By      []string `json:"by"`
	// Operation is the number of the failover that it was given for.
	Operation uint64 `json:"operation,omitempty"`
}

func (a *Attestation) String() string { return "by " + strings.Join(a.By, " and ") + ": " + a.Reason }

// attestation returns the one in force for a fence, or nil. A new failover rests on none of an earlier one's.
func (s *Status) attestation(b Binding) *Attestation {
	op := s.Operation
	for i, a := range s.Attestations {
		outdated := op != nil && op.Stage == check && a.Operation != op.Number
		if a.Binding == b.ID && !outdated {
			return &s.Attestations[i]
		}
	}
	return nil
}

func (s *Status) isAttested(b Binding) bool { return s.attestation(b) != nil }

func (s *Status) dropAttestation(b Binding) {
	s.Attestations = where(s.Attestations, func(a Attestation) bool { return a.Binding != b.ID })
}

// Attest lets the running failover go on without one fence. The caller collects the approvals.
func Attest(plan *Plan, status Status, attestation Attestation) (Status, error) {
	status = status.Fit(plan)
	plan = status.InForce(plan)
	op := status.Operation
	b, _ := plan.Binding(attestation.Binding)
	switch {
	case !plan.Fencing.Attesting.Allowed:
		return status, errors.New("fencing.attestation.allowed is false")
	case b.Role != driver.RoleFence || !b.Required:
		return status, fmt.Errorf("%s is not one of its required fences", attestation.Binding)
	case op == nil || op.Kind != Failover || b.Site == op.Site:
		return status, fmt.Errorf("no failover is fencing site %s, so there is nothing to attest", b.Site)
	case op.Stage == check && (b.Site == op.From || !status.Site(b.Site).Excluded):
		return status, fmt.Errorf("the failover has not begun to fence site %s, so there is nothing to attest", b.Site)
	case status.isAttested(b):
		return status, fmt.Errorf("%s is attested already", b.ID)
	}
	if err := status.admitsAttestation(plan, b); err != nil {
		return status, err
	}
	attestation.Operation = op.Number
	status.dropAttestation(b)
	status.Attestations = append(status.Attestations, attestation)
	return status, nil
}

func (s *Status) admitsAttestation(plan *Plan, fence Binding) error {
	op, known, minFailing := s.Operation, s.binding(fence), plan.Fencing.Attesting.MinFailing
	target, _ := plan.Site(op.Site)
	shields := target.Required(driver.RoleShield)
	lowered := where(shields, func(b Binding) bool { return s.binding(b).State != capitals(driver.Raised) })
	switch {
	case len(shields) == 0:
		return fmt.Errorf("an attestation needs a required shield at site %s, which has none", op.Site)
	case known.Objection != "":
		return fmt.Errorf("%s; stop the site, and attest once that shows", known.Objection)
	case !known.Attestable && known.State == Fenced:
		return fmt.Errorf("%s is verified fenced", fence.ID)
	case !known.Attestable && minFailing > 0:
		return fmt.Errorf("the leader has not yet seen %s fail for %s", fence.ID, minFailing)
	case len(lowered) > 0 && op.Stage != check:
		// While the owner serves, a shield would cut it off. It goes up once the owner is being fenced.
		return fmt.Errorf("the shield %s at site %s is not verified raised", lowered[0].ID, op.Site)
	}
	return nil
}

// Override is the loss of data that an operator accepts for one operation.
type Override struct {
	MaxLagSeconds float64 `json:"max_lag_seconds"`
	// UnknownLag accepts any loss.
	UnknownLag bool `json:"unknown_lag,omitempty"`
}

// Accept lets the running failover or adoption lose data. The plan's cap lowers what the operator names.
func Accept(plan *Plan, status Status, override Override) (Status, error) {
	status = status.Fit(plan)
	rules, op := status.InForce(plan).Override, status.Operation
	switch {
	case !rules.Allowed:
		return status, errors.New("readiness_override.allowed is false")
	case override.UnknownLag && rules.MaxLagSeconds != nil:
		return status, fmt.Errorf("it accepts a lag of %g s at most, so not one that is unknown", *rules.MaxLagSeconds)
	case !status.awaitsReadiness():
		return status, errors.New("no failover or adoption waits for a site to be ready; start one first")
	case rules.MaxLagSeconds != nil:
		override.MaxLagSeconds = min(override.MaxLagSeconds, *rules.MaxLagSeconds)
	}
	op.Override = &override
	return status, nil
}

func (s *Status) awaitsReadiness() bool {
	o := s.Operation
	if o == nil || o.Site == o.From && !s.Site(o.Site).Replaced {
		return false
	}
	return o.Kind == Failover && !o.past(recheck) || o.Kind == Adopt && !o.past(claim)
}

// Overridable reports whether an operator could unblock the plan by accepting a loss of data.
func (s *Status) Overridable() bool {
	return s.awaitsReadiness() && s.Operation.Plan.Override.Allowed && s.BlockReason().AboutData()
}

// Retire writes off a site that is gone for good. The caller collects the approvals.
func Retire(plan *Plan, status Status, site string) (Status, error) {
	status = status.Fit(plan)
	known := status.Site(site)
	switch {
	case known == nil:
		return status, fmt.Errorf("the plan has no site %s", site)
	case site == status.Owner || site == status.claimant():
		return status, fmt.Errorf("site %s owns the plan, or is about to; fail over first, and attest its fence", site)
	case known.Retired:
		return status, fmt.Errorf("site %s is retired already", site)
	case known.lastSeen(driver.Active, driver.Standby, driver.Healthy):
		return status, fmt.Errorf("site %s still answers; fence it", site)
	case !status.Owes(site) && known.State != Unproven:
		return status, fmt.Errorf("site %s owes no fence; to be rid of it, take it out of the plan", site)
	}
	plan = status.InForce(plan)
	gone, _ := plan.Site(site)
	for _, b := range plan.switchesOf(gone) {
		if status.binding(b).State == capitals(driver.Unfenced) {
			return status, fmt.Errorf("%s reads unfenced, and nothing shows site %s stopped; fence it", b.ID, site)
		}
	}
	known.Retired, known.Forgiven, known.Drift = true, status.Owes(site), ""
	status.forgive(site)
	status.Unsettled = slices.DeleteFunc(status.Unsettled, func(i Intent) bool { return i.Site == site })
	return status, nil
}

// Rearm lets a plan whose breaker has tripped fail over automatically again.
func Rearm(status Status) (Status, error) {
	if !status.Breaker.Tripped {
		return status, errors.New("its breaker has not tripped")
	}
	status.Breaker = Breaker{Cooling: status.Breaker.Cooling}
	return status, nil
}

// Paused returns the status of a plan that somebody has paused for a time.
func (s Status) Paused(now time.Time, length time.Duration, by, reason string) Status {
	s.Pause = &Pause{Left: length, Until: now.Add(length), By: by, Reason: reason}
	return s
}

// Resumed returns the status with no pause.
func (s Status) Resumed() Status {
	s.Pause = nil
	return s
}

// SelfFencedAt takes in a node's report that it fenced its site while it had no quorum.
func (s Status) SelfFencedAt(site string, epoch uint64, verified bool) Status {
	s.Doubts++
	if verified && site == s.Owner && epoch == s.Epoch && (s.Operation == nil || s.Operation.harmless()) {
		s.OwnerFenced = true
	}
	s.deriveState()
	return s
}
