package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/approval"
	"holdfast/backend/client"
)

func (c *cli) approval() *cobra.Command {
	var consent approval.Consent
	approve := c.decision("approve", "Approve a request, which takes its step", &consent)
	approve.Flags().BoolVar(&consent.AcceptRisk, "accept-risk", false, "acknowledge that the change is high risk")
	return group("approval", "Decide on requests; `holdfast get approvals` lists them",
		approve,
		c.decision("reject", "Close a request without taking its step", &consent),
	)
}

func (c *cli) decision(verb, summary string, consent *approval.Consent) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " ID", Short: summary, Args: takes("ID"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			request, err := client.Call[approval.Request](ctx, node, http.MethodPost, client.Path(nil, "approvals", args[0], verb), consent)
			if err != nil {
				return err
			}
			return c.print(request, func() { c.say("Approval %s is %s: %s", request.ID, request.State, request.Summary) })
		}),
	}
	cmd.Flags().StringVar(&consent.Comment, "comment", "", "`text` to keep with the decision")
	return cmd
}
