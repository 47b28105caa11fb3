package controlplanecmd

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) system() *cobra.Command {
	return cli.Group("system", "Show Edgelet's reports on the node, as far as they concern the Controller",
		c.systemReport("status", "Show how the connection to the Controller stands"),
		c.systemReport("info", "Show the node's fog, its Controller and its Docker engine"),
		c.systemReport("version", "Show the node's version"),
	)
}

func (c commands) systemReport(name, summary string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: summary, Args: cli.Takes(),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
			report, err := node.SystemReport(ctx, name)
			if err != nil {
				return err
			}
			return c.Print(report, func() {
				for _, field := range slices.Sorted(maps.Keys(report)) {
					c.Fields(field, report[field])
				}
			})
		}),
	}
}
