package engine

import (
	"errors"
	"fmt"

	"holdfast/backend/failover/driver"
)

// Command is an operation that an operator asks for. Abort takes no site.
type Command struct {
	Kind Kind
	Site string
}

// Start returns the status with the command's operation running, in the place of any other.
// An error says why the command is refused, and what to do instead.
func Start(plan *Plan, status Status, command Command) (Status, error) {
	if command.Kind == Abort {
		command.Site = status.Owner
	}
	if status = status.Fit(plan); command.Kind == Abort && status.Operation != nil && status.Operation.harmless() {
		status.Operations, status.Operation, status.Blocked = status.Operations+1, nil, ""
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
	interrupts := earlier != nil && !earlier.aside() && (earlier.Stage != check || earlier.Supersedes)
	op := &Operation{
		Number: status.Operations + 1, Kind: command.Kind, Site: command.Site, From: status.Owner,
		Stage: stagesOf[command.Kind][0], Supersedes: interrupts && !earlier.past(promote), Plan: plan,
	}
	// Going back to a site takes off the fences that leaving it put on.
	goesBack := op.Site == status.Owner || interrupts && op.Site == earlier.From
	op.Unfence = plan.Fencing.UnfenceOnPromote && op.Kind != Switchover || goesBack
	status.Operations, status.Operation, status.Blocked, status.Withheld = op.Number, op, "", ""
	status = status.Fit(plan)
	if command.Kind == Abort {
		status.Operation.Abandons = earlier.Kind == Switchover
		status.beginEpoch()
		status.reinstate(op.Site)
	}
	status.deriveState()
	return status
}

func (s *Status) admits(plan *Plan, command Command) error {
	op := s.Operation
	site, exists := plan.Site(command.Site)
	replaces := command.Kind == Failover && op != nil && (s.State == Blocked || op.aside())
	switch {
	case command.Kind == Abort && (exists || op == nil || s.Owner == ""):
		return s.admitsAbort()
	case !exists:
		return fmt.Errorf("the plan has no site %s", command.Site)
	case command.Kind == Adopt && s.Owner != "":
		return fmt.Errorf("site %s owns the plan already; to move it, fail over", s.Owner)
	case (command.Kind == Failover || command.Kind == Switchover) && s.Owner == "":
		return errors.New("the plan has no owner to move from; adopt one first")
	case op != nil && !replaces && s.State == Blocked:
		return fmt.Errorf("%s is blocked; abort it, or fail over again", op)
	case op != nil && !replaces:
		return fmt.Errorf("%s is under way; wait for it to end", op)
	case command.Kind == Return:
		return s.admitsReturn(plan, site)
	case command.Kind != Fence && s.Site(site.Name) != nil && s.Site(site.Name).Retired:
		return fmt.Errorf("site %s is retired; if it is back, return it to standby first", site.Name)
	case site.Name != s.Owner && command.Kind == Switchover:
		return s.admitsSwitchover(plan, site)
	case site.Name != s.Owner, command.Kind == Failover && (s.ownerIsDown() || op != nil && !op.aside()):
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
			return fmt.Errorf("site %s has no switchover binding; use `holdfast plan failover`, which fences the owner", site.Name)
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
	switch op := s.Operation; {
	case op == nil || op.Kind != Failover && op.Kind != Switchover:
		return errors.New("no failover or switchover is under way, so there is nothing to abort")
	case op.past(takeOver):
		return fmt.Errorf("site %s is the owner by now, and may have taken writes; to go back, fail over", s.Owner)
	}
	return nil
}
