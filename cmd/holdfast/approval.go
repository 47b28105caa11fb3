package main

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/core/approval"
)

func (c *cli) approval() *cobra.Command {
	var consent approval.Consent
	approve := c.decision("approve", "Approve a request; the last approval takes its step", &consent)
	approve.Flags().BoolVar(&consent.AcceptRisk, "accept-risk", false, "acknowledge that the change is high risk")
	return group("approval", "Decide on requests; `holdfast get approvals` lists them",
		&cobra.Command{
			Use: "show ID", Short: "Show exactly what a request will do, and what has been said", Args: takes("ID"),
			RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
				return request(ctx, c, node, http.MethodGet, client.Path(nil, "approvals", args[0]), nil, c.showRequest)
			}),
		},
		approve,
		c.decision("reject", "Close a request without taking its step", &consent),
		c.decision("withdraw", "Close your own request", &consent),
		&cobra.Command{
			Use: "comment ID TEXT", Short: "Comment on a pending request", Args: takes("ID", "TEXT"),
			RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
				return request(ctx, c, node, http.MethodPost, client.Path(nil, "approvals", args[0], "comment"), approval.Consent{Comment: args[1]}, c.showState)
			}),
		},
	)
}

func (c *cli) decision(verb, summary string, consent *approval.Consent) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " ID", Short: summary, Args: takes("ID"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPost, client.Path(nil, "approvals", args[0], verb), consent, c.showState)
		}),
	}
	cmd.Flags().StringVar(&consent.Comment, "comment", "", "`text` to keep with the decision")
	return cmd
}

func (c *cli) showState(r approval.Request) {
	if c.say("Approval %s is %s: %s", r.ID, r.State, r.Summary); r.State == approval.Pending && r.Required > 1 {
		c.say("It has %d of %d approvals. Someone else gives the next with `holdfast approval approve %s`.", len(r.Approvers()), r.Required, r.ID)
	}
}

func (c *cli) showRequest(r approval.Request) {
	c.showState(r)
	c.fields("asked by", r.RequestedBy, "asked at", r.RequestedAt.Format(time.RFC3339), "reason", r.Reason, "approved by", strings.Join(r.Approvers(), ", "))
	if r.State == approval.Pending && r.ExpiresAt != nil {
		c.fields("expires at", r.ExpiresAt.Format(time.RFC3339))
	}
	c.showDiff(r.Diff, r.Risks)
	for _, comment := range r.Comments {
		c.say("%s commented: %s", comment.By, comment.Text)
	}
	for _, decision := range r.Decisions {
		if decision.Comment != "" {
			c.say("%s %s it: %s", decision.By, decision.Verdict, decision.Comment)
		}
	}
}
