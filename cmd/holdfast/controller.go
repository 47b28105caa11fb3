package main

import (
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover"
	"holdfast/backend/failover/driver"
)

func (c *cli) controller() *cobra.Command {
	return group("controller", "Ask a controller; `holdfast get controllers` lists them", c.controllerCheck(), &cobra.Command{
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

func (c *cli) controllerCheck() *cobra.Command {
	var resource string
	cmd := &cobra.Command{
		Use: "check ID", Short: "Test a controller from every node that may call it, and change nothing", Args: takes("ID"),
		Long: "Test a controller from every node that may call it, and change nothing.\n\n" +
			"It observes the bindings that use the controller or, if none does, what the controller lists. It exits with 1 if a check fails.",
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		found, err := client.Call[client.List[failover.Finding]](ctx, node, http.MethodPost, client.Path(map[string]string{"resource": resource}, "controllers", args[0], "check"), nil)
		if err != nil {
			return err
		}
		rows := [][]string{{"NODE", "ABOUT", "CHECK", "RESULT", "DETAIL"}}
		for _, f := range found.Items {
			rows = append(rows, []string{f.Node, f.About, f.Check, f.Result, f.Detail})
		}
		if err := c.print(found, func() { c.table(rows...) }); err != nil || !slices.ContainsFunc(found.Items, func(f failover.Finding) bool { return f.Result == driver.Failed }) {
			return err
		}
		return fault.New(failed, "controller %s failed a check", args[0])
	})
	cmd.Flags().StringVar(&resource, "resource", "", "observe this `resource` instead")
	return cmd
}
