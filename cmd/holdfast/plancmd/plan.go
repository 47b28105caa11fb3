package plancmd

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) plan() *cobra.Command {
	return cli.Group("plan", "Operate an availability plan; `holdfast get plans` lists them",
		c.planOperation(engine.Adopt,
			"Name the owner of a new plan, once every other site is verified fenced or standby"),
		c.planOperation(engine.Failover, "Fence the owner, verify that, promote a site and move the services"),
		c.planOperation(engine.Switchover, "Move the plan as planned work, fencing nothing and losing nothing"),
		c.planOperation(engine.Fence, "Fence a site that does not own the plan"),
		c.planOperation(engine.Return, "Return a fenced site to standby"),
		c.planOperation(engine.Abort,
			"Give up an operation that has not changed the owner yet, and restore that owner"),
		c.planAttest(), c.planOverride(), c.planRetire(),
		c.planPause(), c.planResume(), c.planRearm(),
		c.planDrill(), c.planReport(),
	)
}

func (c commands) planOperation(kind engine.Kind, summary string) *cobra.Command {
	command := engine.Command{Kind: kind}
	cmd := &cobra.Command{Use: string(kind) + " ID", Short: summary, Args: cli.Takes("ID")}
	if kind != engine.Abort {
		cmd.Use += " --site SITE"
		cmd.Flags().StringVar(&command.Site, "site", "", "the `site`")
	}
	rebuild := false
	if kind == engine.Return {
		cmd.Flags().BoolVar(&rebuild, "rebuild", false, "take a new copy of the owner's data, and keep the old data aside")
	}
	noWait, requestID := operationFlags(cmd)
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if kind != engine.Abort && command.Site == "" {
			return cli.Usage(cmd, "name the site with --site")
		}
		if rebuild {
			command.Kind = engine.Rebuild
		}
		operation, err := node.StartPlanOperation(ctx, args[0], command, *requestID)
		if err != nil {
			return err
		}
		return c.follow(ctx, node, operation, *noWait)
	})
	return cmd
}

func operationFlags(cmd *cobra.Command) (noWait *bool, requestID *string) {
	noWait = cmd.Flags().Bool("no-wait", false, "return as soon as the operation has started")
	requestID = cmd.Flags().String("request-id", "",
		"any `text`; a command that repeats it follows the same operation, and starts no other")
	return noWait, requestID
}

// follow shows an operation that has begun, until it has ended or is blocked.
func (c commands) follow(
	ctx context.Context, node *client.Client, operation wire.PlanOperation, noWait bool,
) (err error) {
	if !noWait {
		operation, err = node.AwaitPlanOperation(ctx, operation, c.showEntry)
	}
	if err != nil {
		return err
	}
	if err := c.Print(operation, func() { c.showOutcome(operation) }); err != nil {
		return err
	}
	return failureOf(operation)
}

func (c commands) showEntry(entry wire.TimelineEntry) {
	if c.ForPeople() {
		c.Remark("%s  %s", entry.Time.Local().Format("15:04:05.000"), entry.Text)
	}
}

func (c commands) showOutcome(o wire.PlanOperation) {
	switch {
	case o.State == wire.PlanOperationRunning:
		c.Say("Started %s; follow it with `holdfast get plan %s`.", o.Kind.Name(o.Site), o.Plan)
	case o.State == wire.PlanOperationDone && o.Kind == engine.Fence:
		c.Say("Site %s of plan %s is fenced.", o.Site, o.Plan)
	case o.State == wire.PlanOperationDone && o.Kind.Returns():
		c.Say("Site %s of plan %s is a standby.", o.Site, o.Plan)
	case o.State == wire.PlanOperationDone && o.Kind == engine.Restart:
		c.Say("The servers of plan %s are restarted.", o.Plan)
	case o.State == wire.PlanOperationDone:
		c.Say("Plan %s is ACTIVE at site %s.", o.Plan, o.Site)
	}
}

func failureOf(o wire.PlanOperation) error {
	switch o.State {
	case wire.PlanOperationBlocked:
		return fault.New(fault.Refused, "plan %s is BLOCKED: %s\nHoldfast keeps trying. "+
			"Fix the cause, or see `holdfast plan --help` for abort, failover, attest and override.",
			o.Plan, o.Reason)
	case wire.PlanOperationFailed:
		return fault.New(fault.Refused, "%s failed: %s", o.Kind.Name(o.Site), o.Reason)
	case wire.PlanOperationSuperseded:
		return fault.New(fault.Conflict, "%s did not finish: %s", o.Kind.Name(o.Site), o.Reason)
	}
	return nil
}
