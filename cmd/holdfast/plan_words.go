package main

import (
	"context"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/core/approval"
	"holdfast/backend/failover"
)

// planWord makes a command that gives an operator's word. Its terms are read once the flags are.
func (c *cli) planWord(verb, flags, summary string, terms func(*cobra.Command) (map[string]any, error)) *cobra.Command {
	var reason string
	cmd := &cobra.Command{Use: verb + " ID " + flags, Short: summary, Args: takes("ID")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		body, err := terms(cmd)
		if err != nil {
			return err
		}
		body["reason"] = reason
		return request(ctx, c, node, http.MethodPost, client.Path(nil, "plans", args[0], verb), body, func(r approval.Request) {
			if r.State == approval.Approved {
				c.say("Approved: %s.", r.Summary)
			} else {
				c.say("%s.\nIt takes two people. The other runs `holdfast approval approve %s`.", r.Summary, r.ID)
			}
		})
	})
	reasonFlag(cmd, &reason)
	return cmd
}

// named returns the terms of a word that takes one flag.
func named(flag string) func(*cobra.Command) (map[string]any, error) {
	return func(cmd *cobra.Command) (map[string]any, error) {
		value, _ := cmd.Flags().GetString(flag)
		if value == "" {
			return nil, usage(cmd, "name the %s with --%[1]s", flag)
		}
		return map[string]any{flag: value}, nil
	}
}

func (c *cli) planAttest() *cobra.Command {
	cmd := c.planWord("attest", "--binding BINDING --reason TEXT", "Give your word that a fence's target is off, so that a blocked failover goes on", named("binding"))
	cmd.Flags().String("binding", "", "the `fence` whose target you know to be off")
	return cmd
}

func (c *cli) planRetire() *cobra.Command {
	cmd := c.planWord("retire", "--site SITE", "Write off a site that is gone for good, and clear its debt", named("site"))
	cmd.Flags().String("site", "", "the `site`")
	return cmd
}

func (c *cli) planOverride() *cobra.Command {
	var lag float64
	var unknown bool
	cmd := c.planWord("override", "(--max-lag-seconds N | --accept-unknown-lag) --reason TEXT", "Accept a loss of data, so that a failover to a site that is not ready goes on",
		func(cmd *cobra.Command) (map[string]any, error) {
			switch {
			case cmd.Flags().Changed("max-lag-seconds") == unknown, !(lag >= 0 && lag < 1e9):
				return nil, usage(cmd, "give either --max-lag-seconds with 0 or more, or --accept-unknown-lag")
			case unknown:
				return map[string]any{"accept_unknown_lag": true}, nil
			}
			return map[string]any{"max_lag_seconds": lag}, nil
		})
	cmd.Flags().Float64Var(&lag, "max-lag-seconds", 0, "how many `seconds` of writes may be lost")
	cmd.Flags().BoolVar(&unknown, "accept-unknown-lag", false, "accept any loss")
	return cmd
}

func (c *cli) planPause() *cobra.Command {
	var length time.Duration
	var reason string
	cmd := &cobra.Command{Use: "pause ID", Short: "For maintenance, suspend automatic failover and fencing for drift", Args: takes("ID")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		return request(ctx, c, node, http.MethodPost, client.Path(nil, "plans", args[0], "pause"), map[string]any{"seconds": length.Seconds(), "reason": reason}, c.showAutomation)
	})
	cmd.Flags().DurationVar(&length, "for", time.Hour, "how long the pause lasts")
	cmd.Flags().StringVar(&reason, "reason", "", "`text` for the audit trail, and for whoever sees the plan")
	return cmd
}

func (c *cli) planSteer(verb, summary string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: summary, Args: takes("ID"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPost, client.Path(nil, "plans", args[0], verb), nil, c.showAutomation)
		}),
	}
}

func (c *cli) showAutomation(plan failover.PlanView) {
	switch {
	case plan.Pause != nil:
		c.say("Plan %s is paused until %s.", plan.ID, plan.Pause.Until.Local().Format(time.DateTime))
	case plan.Breaker.Tripped:
		c.say("Plan %s is not paused, but its breaker has tripped.", plan.ID)
	default:
		c.say("Plan %s is not paused, and its breaker is armed.", plan.ID)
	}
}
