package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"holdfast/backend/base/secret"
	"holdfast/backend/client"
)

func (c *cli) secret() *cobra.Command {
	return group("secret", "Keep the secrets that local:NAME refers to; `holdfast get secrets` lists their names",
		&cobra.Command{
			Use:   "set NAME[#KEY]",
			Short: "Store standard input as a secret, on the node that answers",
			Long: "Store standard input as a secret, on the node that answers. It can never be read back.\n" +
				"A JSON object gives a secret with several keys; NAME#KEY sets one of them.",
			Args: takes("NAME"),
			RunE: withNode(c.setSecret),
		},
		&cobra.Command{
			Use:   "delete NAME[#KEY]",
			Short: "Remove a secret from the node that answers",
			Args:  takes("NAME"),
			RunE:  withNode(c.deleteSecret),
		},
		&cobra.Command{
			Use:   "rotate-key",
			Short: "Encrypt all stored secrets under a new key",
			Args:  takes(),
			RunE:  withNode(c.rotateKey),
		},
	)
}

func (c *cli) setSecret(ctx context.Context, node *client.Client, args []string) error {
	value, err := c.readSecret(ctx)
	if err != nil {
		return err
	}
	set, err := node.SetSecret(ctx, args[0], secret.New(value))
	if err != nil {
		return err
	}
	return c.print(set, func() {
		c.say("Secret local:%s set on node %s", set.Name, set.Node)
	})
}

func (c *cli) readSecret(ctx context.Context) (string, error) {
	if c.onTerminal() {
		return c.askUnseen(ctx, "Value")
	}
	content, err := io.ReadAll(io.LimitReader(c.lines, 512<<10))
	return string(content), err
}

func (c *cli) deleteSecret(ctx context.Context, node *client.Client, args []string) error {
	gone, err := node.DeleteSecret(ctx, args[0])
	if err != nil {
		return err
	}
	return c.print(gone, func() {
		c.say("Secret %s deleted from node %s", args[0], gone.Node)
	})
}

func (c *cli) rotateKey(ctx context.Context, node *client.Client, _ []string) error {
	rotation, err := node.RotateKey(ctx)
	if err != nil {
		return err
	}
	return c.print(rotation, func() {
		c.say("All secrets are now encrypted under key %s", rotation.Key)
	})
}

func (c *cli) webhook() *cobra.Command {
	return group("webhook", "Try webhooks out; `holdfast apply` makes them", &cobra.Command{
		Use:   "test NAME",
		Short: "Send a webhook a test message",
		Args:  takes("NAME"),
		RunE:  withNode(c.testWebhook),
	})
}

func (c *cli) testWebhook(ctx context.Context, node *client.Client, args []string) error {
	delivery, err := node.TestWebhook(ctx, args[0])
	if err != nil {
		return err
	}
	return c.print(delivery, func() {
		c.say("Webhook %s took the message", args[0])
	})
}
