package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
)

func (c *cli) approval() *cobra.Command {
	return group("approval", "Decide on requests; `holdfast get approvals` lists them",
		&cobra.Command{
			Use:   "show ID",
			Short: "Show exactly what a request will do, and what has been said",
			Args:  takes("ID"),
			RunE:  withNode(c.showApproval),
		},
		c.approvalApprove(),
		c.approvalClose("reject", "Close a request without taking its step", (*client.Client).Reject),
		c.approvalClose("withdraw", "Close your own request", (*client.Client).Withdraw),
		&cobra.Command{
			Use:   "comment ID TEXT",
			Short: "Comment on a pending request",
			Args:  takes("ID", "TEXT"),
			RunE:  withNode(c.commentOnApproval),
		},
	)
}

func (c *cli) showApproval(ctx context.Context, node *client.Client, args []string) error {
	found, err := node.Approval(ctx, args[0])
	if err != nil {
		return err
	}
	return c.print(found, func() { c.showRequest(found) })
}

func (c *cli) commentOnApproval(ctx context.Context, node *client.Client, args []string) error {
	commented, err := node.Comment(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	return c.print(commented, func() { c.showState(commented) })
}

func (c *cli) approvalApprove() *cobra.Command {
	var consent wire.Consent
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Approve a request; the last approval takes its step",
		Args:  takes("ID"),
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		decided, err := node.Approve(ctx, args[0], consent)
		if err != nil {
			return err
		}
		return c.print(decided, func() { c.showState(decided) })
	})
	commentFlag(cmd, &consent.Comment)
	cmd.Flags().BoolVar(&consent.AcceptRisk, "accept-risk", false, "acknowledge that the change is high risk")
	return cmd
}

// closeRequest is a method of the client that closes a request.
type closeRequest func(node *client.Client, ctx context.Context, id, comment string) (wire.Approval, error)

func (c *cli) approvalClose(verb, summary string, send closeRequest) *cobra.Command {
	var comment string
	cmd := &cobra.Command{Use: verb + " ID", Short: summary, Args: takes("ID")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		closed, err := send(node, ctx, args[0], comment)
		if err != nil {
			return err
		}
		return c.print(closed, func() { c.showState(closed) })
	})
	commentFlag(cmd, &comment)
	return cmd
}

func commentFlag(cmd *cobra.Command, comment *string) {
	cmd.Flags().StringVar(comment, "comment", "", "`text` to keep with the decision")
}

func (c *cli) showState(r wire.Approval) {
	c.say("Approval %s is %s: %s", r.ID, r.State, r.Summary)
	if r.State == wire.ApprovalPending && r.Required > 1 {
		c.say("It has %d of %d approvals. Someone else gives the next with `holdfast approval approve %s`.",
			len(r.Approvers()), r.Required, r.ID)
	}
}

func (c *cli) showRequest(r wire.Approval) {
	c.showState(r)
	c.fields(
		"asked by", r.RequestedBy,
		"asked at", r.RequestedAt.Format(time.RFC3339),
		"reason", r.Reason,
		"approved by", strings.Join(r.Approvers(), ", "),
	)
	if r.State == wire.ApprovalPending && r.ExpiresAt != nil {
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
