package main

import (
	"context"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
)

func (c *cli) secret() *cobra.Command {
	return group("secret", "Keep the secrets that local:NAME refers to; `holdfast get secrets` lists their names",
		&cobra.Command{
			Use: "set NAME[#KEY]", Short: "Store standard input as a secret, on the node that answers", Args: takes("NAME"),
			Long: "Store standard input as a secret, on the node that answers. It can never be read back.\nA JSON object gives a secret with several keys; NAME#KEY sets one of them.",
			RunE: withNode(c.setSecret),
		},
		&cobra.Command{
			Use: "delete NAME[#KEY]", Short: "Remove a secret from the node that answers", Args: takes("NAME"),
			RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
				return request(ctx, c, node, http.MethodDelete, client.Path(nil, "secrets", args[0]), nil,
					func(gone wire.Secret) { c.say("Secret %s deleted from node %s", args[0], gone.Node) })
			}),
		},
		&cobra.Command{
			Use: "rotate-key", Short: "Encrypt all stored secrets under a new key", Args: takes(),
			RunE: withNode(func(ctx context.Context, node *client.Client, _ []string) error {
				return request(ctx, c, node, http.MethodPost, client.Path(nil, "keys", "rotate"), nil,
					func(rotation wire.KeyRotation) { c.say("All secrets are now encrypted under key %s", rotation.Key) })
			}),
		},
	)
}

func (c *cli) setSecret(ctx context.Context, node *client.Client, args []string) (err error) {
	var value string
	if c.onTerminal() {
		value, err = c.askUnseen(ctx, "Value")
	} else {
		var content []byte
		content, err = io.ReadAll(io.LimitReader(c.stdin, 512<<10))
		value = string(content)
	}
	if err != nil {
		return err
	}
	return request(ctx, c, node, http.MethodPut, client.Path(nil, "secrets", args[0]), map[string]string{"value": value},
		func(set wire.Secret) { c.say("Secret local:%s set on node %s", set.Name, set.Node) })
}

func (c *cli) webhook() *cobra.Command {
	return group("webhook", "Try webhooks out; `holdfast apply` makes them", &cobra.Command{
		Use: "test NAME", Short: "Send a webhook a test message", Args: takes("NAME"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPost, client.Path(nil, "webhooks", args[0], "test"), nil,
				func(map[string]bool) { c.say("Webhook %s took the message", args[0]) })
		}),
	})
}
