package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
)

func (c *cli) console() *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a link that signs a browser in as you, once", Args: takes(),
		RunE: withNode(func(ctx context.Context, node *client.Client, _ []string) error {
			link, err := client.Call[map[string]string](ctx, node, http.MethodPost, client.Path(nil, "sign-in-links"), nil)
			if err != nil {
				return err
			}
			return c.print(link, func() { c.say("%s", link["url"]) })
		}),
	}
}
