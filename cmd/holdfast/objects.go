package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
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
		kind, err := resolveKind(ctx, node, args[0])
		if err != nil {
			return err
		}
		query := map[string]string{"namespace": namespace, "selector": selector}
		if allNamespaces {
			query["allNamespaces"] = "true"
		}
		return c.showObjects(ctx, node, query, append([]string{kind.Plural}, args[1:]...))
	})
	namespaceFlag(cmd, &namespace)
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "list the objects of every namespace")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "`labels` to match, such as rack=7,!spare")
	return cmd
}

func (c *cli) showObjects(ctx context.Context, node *client.Client, query map[string]string, path []string) error {
	if !c.forPeople() {
		objects, err := client.Call[json.RawMessage](ctx, node, http.MethodGet, client.Path(query, path...), nil)
		if err != nil {
			return err
		}
		return c.print(objects, nil)
	}
	query["view"] = "table"
	table, err := client.Call[wire.Table](ctx, node, http.MethodGet, client.Path(query, path...), nil)
	switch {
	case err != nil:
	case len(table.Rows) == 0:
		c.remark("No %s found.", path[0])
	default:
		c.table(append([][]string{table.Columns}, table.Rows...)...)
	}
	return err
}

func (c *cli) delete() *cobra.Command {
	var namespace, reason string
	cmd := &cobra.Command{Use: "delete KIND NAME", Short: "Delete one object", Args: takes("KIND", "NAME")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		kind, err := resolveKind(ctx, node, args[0])
		if err != nil {
			return err
		}
		if !kind.Deletable {
			return usage(cmd, "%s cannot be deleted", kind.Plural)
		}
		path := client.Path(map[string]string{"namespace": namespace, "reason": reason}, kind.Plural, args[1])
		return request(ctx, c, node, http.MethodDelete, path, nil, func(change catalog.Change) {
			c.showChange(change, false)
			c.showHeld(change.Approval)
		})
	})
	reasonFlag(cmd, &reason)
	namespaceFlag(cmd, &namespace)
	return cmd
}

func resolveKind(ctx context.Context, node *client.Client, word string) (catalog.Names, error) {
	kinds, err := client.Call[client.List[catalog.Names]](ctx, node, http.MethodGet, client.Path(nil, "kinds"), nil)
	if err != nil {
		return catalog.Names{}, err
	}
	return wire.ResolveKind(kinds.Items, word)
}
