package engine

import (
	"errors"
	"fmt"
	"slices"
)

// Command is what an operator asks of a plan. Abort takes no site.
type Command struct {
	Kind Kind
	Site string
}

// Start returns the status with the command's operation running, in the place of any other.
// An error says why the command is refused, and what to do instead.
func Start(plan *Plan, status Status, command Command) (Status, error) {
	if err := status.admits(command); err != nil {
		return status, err
	}
	earlier := status.Operation
	op := &Operation{
		Number: status.Operations + 1, Kind: command.Kind, Site: command.Site, From: status.Owner,
		Stage: stagesOf[command.Kind][0], Supersedes: earlier != nil && earlier.Kind != Fence, Plan: plan,
	}
	if command.Kind == Abort {
		op.Site = status.Owner
		status.Epoch++
	}
	if _, ok := plan.Site(op.Site); !ok {
		return status, fmt.Errorf("the plan has no site %s", op.Site)
	}
	// Going back to a site takes off the fences that leaving it put on.
	goesBack := op.Site == status.Owner || op.Supersedes && op.Site == earlier.From
	op.Unfence = plan.Fencing.UnfenceOnPromote || goesBack

	status.Operations, status.Operation, status.Blocked = op.Number, op, ""
	status = status.Fit(plan)
	if command.Kind == Abort {
		status.forgive(op.Site)
	}
	status.deriveState()
	return status, nil
}

func (s Status) admits(command Command) error {
	op := s.Operation
	switch {
	case command.Kind == Abort:
		return s.admitsAbort()
	case command.Kind == Adopt && s.Owner != "":
		return fmt.Errorf("site %s owns the plan already; to move it, fail over", s.Owner)
	case command.Kind == Failover && s.Owner == "":
		return errors.New("the plan has no owner to fail over from; adopt one first")
	case command.Kind == Failover && op != nil && (s.State == Blocked || op.Kind == Fence && command.Site != s.Owner):
		return nil
	case op != nil && s.State == Blocked:
		return fmt.Errorf("%s is blocked; abort it, or fail over again", op)
	case op != nil:
		return fmt.Errorf("%s is under way; wait for it to end", op)
	case command.Site != s.Owner, command.Kind == Failover && s.ownerIsDown():
		return nil
	case command.Kind == Fence:
		return fmt.Errorf("site %s owns the plan; to fence it, fail over to another site", s.Owner)
	}
	return fmt.Errorf("site %s owns the plan already", s.Owner)
}

func (s Status) admitsAbort() error {
	op := s.Operation
	if op == nil || op.Kind != Failover {
		return errors.New("no failover is under way, so there is nothing to abort")
	}
	if stages := stagesOf[Failover]; slices.Index(stages, op.Stage) > slices.Index(stages, takeOver) {
		return fmt.Errorf("site %s is the owner by now, and may have taken writes; to go back, fail over", s.Owner)
	}
	return nil
}

func (s *Status) forgive(site string) {
	s.Debts = slices.DeleteFunc(s.Debts, func(d Debt) bool { return d.Site == site })
}

var operationNames = map[Kind]string{
	Adopt:    "the adoption of site %s",
	Failover: "the failover to site %s",
	Fence:    "the fencing of site %s",
	Abort:    "the return to site %s",
}

// Name gives words for an operation, such as "the failover to site b".
func (k Kind) Name(site string) string { return fmt.Sprintf(operationNames[k], site) }

func (o *Operation) String() string { return o.Kind.Name(o.Site) }
