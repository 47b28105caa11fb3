package main

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) get() *cobra.Command {
	var namespace, selector string
	var allNamespaces bool
	cmd := &cobra.Command{
		Use: "get KIND [NAME]", Short: "List objects, or show one", Args: cli.Takes("KIND", "[NAME]"),
		Long: `List objects, or show one.

KIND is singular or plural: controlplane, ipamhost, subnet, l2template,
subnetpool, ipaddr, rollout, controller, plan, approval, node, event, user, token,
secret, policy, rolebinding or webhook.`,
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		switch {
		case len(args) == 2 && (allNamespaces || selector != ""):
			return cli.Usage(cmd, "-A and -l select among many, so they do not go with a NAME")
		case allNamespaces && namespace != "":
			return cli.Usage(cmd, "give -n or -A, not both")
		}
		kind, err := node.ResolveKind(ctx, args[0])
		if err != nil {
			return err
		}
		query := client.ObjectQuery{
			Plural:        kind.Plural,
			Namespace:     namespace,
			AllNamespaces: allNamespaces,
			Selector:      selector,
		}
		if len(args) == 2 {
			query.Name = args[1]
		}
		return c.showObjects(ctx, node, query)
	})
	cli.NamespaceFlag(cmd, &namespace)
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "list the objects of every namespace")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "`labels` to match, such as rack=7,!spare")
	return cmd
}

func (c commands) showObjects(ctx context.Context, node *client.Client, query client.ObjectQuery) error {
	if !c.ForPeople() && query.Name == "" {
		return c.PrintList(func(visit func(json.RawMessage) error) error { return node.EachObject(ctx, query, visit) })
	}
	if !c.ForPeople() {
		objects, err := node.Objects(ctx, query)
		if err != nil {
			return err
		}
		return c.Print(objects, nil)
	}
	table, err := node.ObjectTable(ctx, query)
	if err != nil {
		return err
	}
	if len(table.Rows) == 0 {
		c.Remark("No %s found.", query.Plural)
		return nil
	}
	c.Table(append([][]string{table.Columns}, table.Rows...)...)
	return nil
}

func (c commands) delete() *cobra.Command {
	var query client.ObjectQuery
	var editing cli.Editing
	cmd := &cobra.Command{
		Use: "delete KIND [NAME]", Short: "Delete one object, or those that labels select", Args: cli.Takes("KIND", "[NAME]"),
		Long: "Delete one object, or with -l those that labels select, all or none.\n" +
			"With -l on a terminal, it shows what would happen, and asks.",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		switch {
		case (len(args) == 2) == (query.Selector != ""):
			return cli.Usage(cmd, "give a NAME, or labels with -l")
		case len(args) == 2 && editing.DryRun:
			return cli.Usage(cmd, "--dry-run goes with -l")
		}
		kind, err := node.ResolveKind(ctx, args[0])
		if err != nil {
			return err
		}
		if !kind.Deletable {
			return cli.Usage(cmd, "%s cannot be deleted", kind.Plural)
		}
		query.Plural = kind.Plural
		if len(args) == 1 && !kind.Namespaced {
			return cli.Usage(cmd, "%s have no labels; give a NAME", kind.Plural)
		}
		if len(args) == 1 {
			return c.deleteSelected(ctx, node, query, editing)
		}
		change, err := node.DeleteObject(ctx, kind.Plural, query.Namespace, args[1], editing.Reason)
		if err != nil {
			return err
		}
		return c.Print(change, func() {
			c.ShowChange(change, false)
			c.ShowHeld(change.Approval)
		})
	})
	cmd.Flags().StringVarP(&query.Selector, "selector", "l", "", "`labels` to match, such as rack=7,!spare")
	editing.AddFlags(cmd)
	cli.NamespaceFlag(cmd, &query.Namespace)
	return cmd
}

func (c commands) deleteSelected(
	ctx context.Context, node *client.Client, query client.ObjectQuery, e cli.Editing,
) error {
	e.Yes = e.Yes || !c.OnTerminal() || !c.ForPeople()
	result, err := c.PreviewAndSend(ctx, e, "Delete?", func(edit wire.Edit) (*wire.ApplyResult, error) {
		return node.DeleteSelected(ctx, query, edit)
	})
	if err != nil {
		return err
	}
	return c.Print(result, func() {
		c.ShowChanges(result)
		for _, change := range result.Changes {
			c.ShowHeld(change.Approval)
		}
		if len(result.Changes) == 0 {
			c.Remark("No %s match.", query.Plural)
		}
	})
}

func (c commands) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of all that `apply` takes, for your editor", Args: cli.Takes(),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
			schema, err := node.Schema(ctx)
			if err != nil {
				return err
			}
			if c.ForPeople() {
				return cli.WriteJSON(c.Stdout, schema)
			}
			return c.Print(schema, nil)
		}),
	}
}
