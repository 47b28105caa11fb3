package controlplanecmd

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) registry() *cobra.Command {
	return cli.Group("registry", "Look after the registries that images come from; `holdfast apply` adds one",
		&cobra.Command{
			Use: "ls", Short: "List the registries", Args: cli.Takes(),
			RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
				all, err := node.Registries(ctx)
				if err != nil {
					return err
				}
				return c.Print(all, func() { c.showRegistries(all.Items...) })
			}),
		},
		&cobra.Command{
			Use: "inspect ID", Short: "Show one registry, without its password", Args: cli.Takes("ID"),
			RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
				found, err := node.Registry(ctx, args[0])
				if err != nil {
					return err
				}
				return c.Print(found, func() { c.showRegistries(found) })
			}),
		},
		c.registryRemove(),
	)
}

func (c commands) registryRemove() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "rm ID", Short: "Delete a registry that no ControlPlane pulls from", Args: cli.Takes("ID"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			answer, err := node.DeleteRegistry(ctx, args[0], reason)
			if err != nil {
				return err
			}
			return c.Print(answer, func() { c.Say("Registry %s deleted", args[0]) })
		}),
	}
	cli.ReasonFlag(cmd, &reason)
	return cmd
}

func (c commands) showRegistries(registries ...wire.Registry) {
	rows := [][]string{{"ID", "URL", "PRIVATE", "USERNAME", "OWN CA", "INSECURE", "TYPE"}}
	for _, r := range registries {
		rows = append(rows, []string{
			strconv.Itoa(r.ID), r.URL, strconv.FormatBool(r.Private), r.Username, strconv.FormatBool(r.CA != ""),
			strconv.FormatBool(r.Insecure), r.Type,
		})
	}
	c.Table(rows...)
}
