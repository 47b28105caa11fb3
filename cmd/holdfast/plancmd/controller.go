package plancmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) controller() *cobra.Command {
	return cli.Group("controller", "Ask a controller; `holdfast get controllers` lists them",
		c.controllerCheck(), c.controllerResources())
}

func (c commands) controllerResources() *cobra.Command {
	cmd := &cobra.Command{Use: "resources ID", Short: "List what bindings can name", Args: cli.Takes("ID")}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		found, err := node.ControllerResources(ctx, args[0])
		if err != nil {
			return err
		}
		rows := [][]string{{"RESOURCE", "NAME"}}
		for _, resource := range found.Items {
			rows = append(rows, []string{resource.ID, resource.Name})
		}
		return c.Print(found, func() { c.Table(rows...) })
	})
	return cmd
}

func (c commands) controllerCheck() *cobra.Command {
	const summary = "Test a controller from every node that may call it, and change nothing"
	cmd := &cobra.Command{
		Use: "check ID", Short: summary, Args: cli.Takes("ID"),
		Long: summary + ".\n\n" +
			"It observes the bindings that use the controller or, if none does, what the controller lists. " +
			"It exits with 1 if a check fails.",
	}
	resource := cmd.Flags().String("resource", "", "observe this `resource` instead")
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		found, err := node.CheckController(ctx, args[0], *resource)
		if err != nil {
			return err
		}
		rows := [][]string{{"NODE", "ABOUT", "CHECK", "RESULT", "DETAIL"}}
		for _, f := range found.Items {
			rows = append(rows, []string{f.Node, f.About, f.Check, f.Result, f.Detail})
		}
		if err := c.Print(found, func() { c.Table(rows...) }); err != nil {
			return err
		}
		if slices.ContainsFunc(found.Items, func(f wire.ControllerFinding) bool { return f.Result == driver.Failed }) {
			return fault.New(fault.Failed, "controller %s failed a check", args[0])
		}
		return nil
	})
	return cmd
}
