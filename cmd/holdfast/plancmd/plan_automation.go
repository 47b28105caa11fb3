package plancmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) planPause() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pause ID", Short: "For maintenance, suspend automatic failover and fencing for drift", Args: cli.Takes("ID"),
	}
	length := cmd.Flags().Duration("for", time.Hour, "how long the pause lasts")
	reason := cmd.Flags().String("reason", "", "`text` for the audit trail, and for whoever sees the plan")
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		terms := wire.PauseTerms{Seconds: length.Seconds(), Reason: *reason}
		return c.showAutomation(node.PausePlan(ctx, args[0], terms))
	})
	return cmd
}

func (c commands) planResume() *cobra.Command {
	return &cobra.Command{
		Use: "resume ID", Short: "End a pause", Args: cli.Takes("ID"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			return c.showAutomation(node.ResumePlan(ctx, args[0]))
		}),
	}
}

func (c commands) planRearm() *cobra.Command {
	return &cobra.Command{
		Use: "rearm ID", Short: "Let a plan whose breaker has tripped fail over automatically again", Args: cli.Takes("ID"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			return c.showAutomation(node.RearmPlan(ctx, args[0]))
		}),
	}
}

func (c commands) showAutomation(plan wire.PlanView, err error) error {
	if err != nil {
		return err
	}
	return c.Print(plan, func() {
		switch {
		case plan.Pause != nil:
			c.Say("Plan %s is paused until %s.", plan.ID, plan.Pause.Until.Local().Format(time.DateTime))
		case plan.Breaker.Tripped:
			c.Say("Plan %s is not paused, but its breaker has tripped.", plan.ID)
		default:
			c.Say("Plan %s is not paused, and its breaker is armed.", plan.ID)
		}
	})
}
