package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) approval() *cobra.Command {
	return cli.Group("approval", "Decide on requests; `holdfast get approvals` lists them",
		&cobra.Command{
			Use:   "show ID",
			Short: "Show exactly what a request will do, and what has been said",
			Args:  cli.Takes("ID"),
			RunE:  cli.WithNode(c.showApproval),
		},
		c.approvalApprove(),
		c.approvalClose("reject", "Close a request without taking its step", (*client.Client).Reject),
		c.approvalClose("withdraw", "Close your own request", (*client.Client).Withdraw),
		&cobra.Command{
			Use:   "comment ID TEXT",
			Short: "Comment on a pending request",
			Args:  cli.Takes("ID", "TEXT"),
			RunE:  cli.WithNode(c.commentOnApproval),
		},
	)
}

func (c commands) showApproval(ctx context.Context, node *client.Client, args []string) error {
	found, err := node.Approval(ctx, args[0])
	if err != nil {
		return err
	}
	return c.Print(found, func() { c.showRequest(found) })
}

func (c commands) commentOnApproval(ctx context.Context, node *client.Client, args []string) error {
	commented, err := node.Comment(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	return c.Print(commented, func() { c.showState(commented) })
}

func (c commands) approvalApprove() *cobra.Command {
	var consent wire.Consent
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Approve a request; the last approval takes its step",
		Args:  cli.Takes("ID"),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		decided, err := node.Approve(ctx, args[0], consent)
		if err != nil {
			return err
		}
		return c.Print(decided, func() { c.showState(decided) })
	})
	commentFlag(cmd, &consent.Comment)
	cmd.Flags().BoolVar(&consent.AcceptRisk, "accept-risk", false, "acknowledge that the change is high risk")
	return cmd
}

// closeRequest is a method of the client that closes a request.
type closeRequest func(node *client.Client, ctx context.Context, id, comment string) (wire.Approval, error)

func (c commands) approvalClose(verb, summary string, send closeRequest) *cobra.Command {
	var comment string
	cmd := &cobra.Command{Use: verb + " ID", Short: summary, Args: cli.Takes("ID")}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		closed, err := send(node, ctx, args[0], comment)
		if err != nil {
			return err
		}
		return c.Print(closed, func() { c.showState(closed) })
	})
	commentFlag(cmd, &comment)
	return cmd
}

func commentFlag(cmd *cobra.Command, comment *string) {
	cmd.Flags().StringVar(comment, "comment", "", "`text` to keep with the decision")
}

func (c commands) showState(r wire.Approval) {
	c.Say("Approval %s is %s: %s", r.ID, r.State, r.Summary)
	if r.State == wire.ApprovalPending && r.Required > 1 {
		c.Say("It has %d of %d approvals. Someone else gives the next with `holdfast approval approve %s`.",
			len(r.Approvers()), r.Required, r.ID)
	}
}

func (c commands) showRequest(r wire.Approval) {
	c.showState(r)
	c.Fields(
		"asked by", r.RequestedBy,
		"asked at", r.RequestedAt.Format(time.RFC3339),
		"reason", r.Reason,
		"approved by", strings.Join(r.Approvers(), ", "),
	)
	if r.State == wire.ApprovalPending && r.ExpiresAt != nil {
		c.Fields("expires at", r.ExpiresAt.Format(time.RFC3339))
	}
	c.ShowDiff(r.Diff, r.Risks)
	for _, comment := range r.Comments {
		c.Say("%s commented: %s", comment.By, comment.Text)
	}
	for _, decision := range r.Decisions {
		if decision.Comment != "" {
			c.Say("%s %s it: %s", decision.By, decision.Verdict, decision.Comment)
		}
	}
}
