package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"holdfast/backend/base/secret"
	"holdfast/backend/client"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) secret() *cobra.Command {
	return cli.Group("secret", "Keep the secrets that local:NAME refers to; `holdfast get secrets` lists their names",
		&cobra.Command{
			Use:   "set NAME[#KEY]",
			Short: "Store standard input as a secret, on the node that answers",
			Long: "Store standard input as a secret, on the node that answers. It can never be read back.\n" +
				"A JSON object gives a secret with several keys; NAME#KEY sets one of them.",
			Args: cli.Takes("NAME"),
			RunE: cli.WithNode(c.setSecret),
		},
		&cobra.Command{
			Use:   "delete NAME[#KEY]",
			Short: "Remove a secret from the node that answers",
			Args:  cli.Takes("NAME"),
			RunE:  cli.WithNode(c.deleteSecret),
		},
		&cobra.Command{
			Use:   "rotate-key",
			Short: "Encrypt all stored secrets under a new key",
			Args:  cli.Takes(),
			RunE:  cli.WithNode(c.rotateKey),
		},
	)
}

func (c commands) setSecret(ctx context.Context, node *client.Client, args []string) error {
	value, err := c.readSecret(ctx)
	if err != nil {
		return err
	}
	set, err := node.SetSecret(ctx, args[0], secret.New(value))
	if err != nil {
		return err
	}
	return c.Print(set, func() {
		c.Say("Secret local:%s set on node %s", set.Name, set.Node)
	})
}

func (c commands) readSecret(ctx context.Context) (string, error) {
	if c.OnTerminal() {
		return c.AskUnseen(ctx, "Value")
	}
	content, err := io.ReadAll(io.LimitReader(c.Lines, 512<<10))
	return string(content), err
}

func (c commands) deleteSecret(ctx context.Context, node *client.Client, args []string) error {
	gone, err := node.DeleteSecret(ctx, args[0])
	if err != nil {
		return err
	}
	return c.Print(gone, func() {
		c.Say("Secret %s deleted from node %s", args[0], gone.Node)
	})
}

func (c commands) rotateKey(ctx context.Context, node *client.Client, _ []string) error {
	rotation, err := node.RotateKey(ctx)
	if err != nil {
		return err
	}
	return c.Print(rotation, func() {
		c.Say("All secrets are now encrypted under key %s", rotation.Key)
	})
}

func (c commands) webhook() *cobra.Command {
	return cli.Group("webhook", "Try webhooks out; `holdfast apply` makes them", &cobra.Command{
		Use:   "test NAME",
		Short: "Send a webhook a test message",
		Args:  cli.Takes("NAME"),
		RunE:  cli.WithNode(c.testWebhook),
	})
}

func (c commands) testWebhook(ctx context.Context, node *client.Client, args []string) error {
	delivery, err := node.TestWebhook(ctx, args[0])
	if err != nil {
		return err
	}
	return c.Print(delivery, func() {
		c.Say("Webhook %s took the message", args[0])
	})
}
