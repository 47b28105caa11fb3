package main

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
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
secret, policy or webhook.`,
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
	var namespace, reason string
	cmd := &cobra.Command{Use: "delete KIND NAME", Short: "Delete one object", Args: cli.Takes("KIND", "NAME")}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		kind, err := node.ResolveKind(ctx, args[0])
		if err != nil {
			return err
		}
		if !kind.Deletable {
			return cli.Usage(cmd, "%s cannot be deleted", kind.Plural)
		}
		change, err := node.DeleteObject(ctx, kind.Plural, namespace, args[1], reason)
		if err != nil {
			return err
		}
		return c.Print(change, func() {
			c.ShowChange(change, false)
			c.ShowHeld(change.Approval)
		})
	})
	cli.ReasonFlag(cmd, &reason)
	cli.NamespaceFlag(cmd, &namespace)
	return cmd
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
