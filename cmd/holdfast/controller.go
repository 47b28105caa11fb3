package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/driver"
)

func (c *cli) controller() *cobra.Command {
	return group("controller", "Ask a controller; `holdfast get controllers` lists them", &cobra.Command{
		Use: "resources ID", Short: "List what bindings can name", Args: takes("ID"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodGet, client.Path(nil, "controllers", args[0], "resources"), nil, func(found client.List[driver.Discovered]) {
				rows := [][]string{{"RESOURCE", "NAME"}}
				for _, resource := range found.Items {
					rows = append(rows, []string{resource.ID, resource.Name})
				}
				c.table(rows...)
			})
		}),
	})
}
