package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
)

func (c *cli) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of all that `apply` takes, for your editor", Args: takes(),
		RunE: withNode(func(ctx context.Context, node *client.Client, _ []string) error {
			schema, err := client.Call[json.RawMessage](ctx, node, http.MethodGet, client.Path(nil, "schema"), nil)
			if err != nil {
				return err
			}
			return c.print(schema, func() { _ = writeJSON(c.stdout, schema) })
		}),
	}
}
