package plancmd

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// This file has the commands that open an approval request.

func (c commands) planAttest() *cobra.Command {
	var attestation wire.Attestation
	cmd := &cobra.Command{
		Use: "attest ID --binding BINDING --reason TEXT", Args: cli.Takes("ID"),
		Short: "Attest that a fence's target is off, so that a blocked failover goes on",
	}
	cmd.Flags().StringVar(&attestation.Binding, "binding", "", "the `fence` whose target you know to be off")
	cli.ReasonFlag(cmd, &attestation.Reason)
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if attestation.Binding == "" {
			return cli.Usage(cmd, "name the binding with --binding")
		}
		return c.showPlanRequest(node.Attest(ctx, args[0], attestation))
	})
	return cmd
}

func (c commands) planRetire() *cobra.Command {
	var retirement wire.Retirement
	cmd := &cobra.Command{
		Use: "retire ID --site SITE", Args: cli.Takes("ID"),
		Short: "Write off a site that is gone for good, and clear its debt",
	}
	cmd.Flags().StringVar(&retirement.Site, "site", "", "the `site`")
	cli.ReasonFlag(cmd, &retirement.Reason)
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if retirement.Site == "" {
			return cli.Usage(cmd, "name the site with --site")
		}
		return c.showPlanRequest(node.RetireSite(ctx, args[0], retirement))
	})
	return cmd
}

func (c commands) planOverride() *cobra.Command {
	var override wire.Override
	cmd := &cobra.Command{
		Use: "override ID (--max-lag-seconds N | --accept-unknown-lag) --reason TEXT", Args: cli.Takes("ID"),
		Short: "Accept a loss of data, so that a failover to a site that is not ready goes on",
	}
	lag := cmd.Flags().Float64("max-lag-seconds", 0, "how many `seconds` of writes may be lost")
	cmd.Flags().BoolVar(&override.AcceptUnknownLag, "accept-unknown-lag", false, "accept any loss")
	cli.ReasonFlag(cmd, &override.Reason)
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		namesLag := cmd.Flags().Changed("max-lag-seconds")
		inRange := *lag >= 0 && *lag < 1e9 // false of NaN too
		if namesLag == override.AcceptUnknownLag || !inRange {
			return cli.Usage(cmd, "give either --max-lag-seconds with 0 or more, or --accept-unknown-lag")
		}
		if namesLag {
			override.MaxLagSeconds = lag
		}
		return c.showPlanRequest(node.OverrideReadiness(ctx, args[0], override))
	})
	return cmd
}

func (c commands) showPlanRequest(request wire.Approval, err error) error {
	if err != nil {
		return err
	}
	return c.Print(request, func() {
		if request.State == wire.ApprovalApproved {
			c.Say("Approved: %s.", request.Summary)
			return
		}
		c.Say("%s.\nIt takes two people. The other runs `holdfast approval approve %s`.", request.Summary, request.ID)
	})
}
