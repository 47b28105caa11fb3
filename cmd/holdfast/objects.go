package main

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
)

func (c *cli) get() *cobra.Command {
	var namespace, selector string
	var allNamespaces bool
	cmd := &cobra.Command{
		Use: "get KIND [NAME]", Short: "List objects, or show one", Args: takes("KIND", "[NAME]"),
		Long: `List objects, or show one.

KIND is singular or plural: controlplane, ipamhost, subnet, l2template,
subnetpool, ipaddr, rollout, controller, plan, approval, node, event, user, token,
secret, policy or webhook.`,
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		switch {
		case len(args) == 2 && (allNamespaces || selector != ""):
			return usage(cmd, "-A and -l select among many, so they do not go with a NAME")
		case allNamespaces && namespace != "":
			return usage(cmd, "give -n or -A, not both")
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
	namespaceFlag(cmd, &namespace)
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "list the objects of every namespace")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "`labels` to match, such as rack=7,!spare")
	return cmd
}

func (c *cli) showObjects(ctx context.Context, node *client.Client, query client.ObjectQuery) error {
	if !c.forPeople() {
		objects, err := node.Objects(ctx, query)
		if err != nil {
			return err
		}
		return c.print(objects, nil)
	}
	table, err := node.ObjectTable(ctx, query)
	if err != nil {
		return err
	}
	if len(table.Rows) == 0 {
		c.remark("No %s found.", query.Plural)
		return nil
	}
	c.table(append([][]string{table.Columns}, table.Rows...)...)
	return nil
}

func (c *cli) delete() *cobra.Command {
	var namespace, reason string
	cmd := &cobra.Command{Use: "delete KIND NAME", Short: "Delete one object", Args: takes("KIND", "NAME")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		kind, err := node.ResolveKind(ctx, args[0])
		if err != nil {
			return err
		}
		if !kind.Deletable {
			return usage(cmd, "%s cannot be deleted", kind.Plural)
		}
		change, err := node.DeleteObject(ctx, kind.Plural, namespace, args[1], reason)
		if err != nil {
			return err
		}
		return c.print(change, func() {
			c.showChange(change, false)
			c.showHeld(change.Approval)
		})
	})
	reasonFlag(cmd, &reason)
	namespaceFlag(cmd, &namespace)
	return cmd
}

func (c *cli) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of all that `apply` takes, for your editor", Args: takes(),
		RunE: withNode(func(ctx context.Context, node *client.Client, _ []string) error {
			schema, err := node.Schema(ctx)
			if err != nil {
				return err
			}
			if c.forPeople() {
				return writeJSON(c.stdout, schema)
			}
			return c.print(schema, nil)
		}),
	}
}
