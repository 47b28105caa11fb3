package controlplanecmd

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) controlPlaneProvision(target *planeTarget) *cobra.Command {
	var wanted wire.SystemFog
	var passwordOnStdin bool
	cmd := &cobra.Command{
		Use:   "provision",
		Short: "Make a system fog in this Controller, and provision the node as that",
		Args:  cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) (err error) {
		if passwordOnStdin {
			wanted.Password, err = c.lineOfStdin()
			if err != nil {
				return err
			}
		}
		outcome, err := node.ProvisionSystemFog(ctx, target.node, wanted)
		return c.showProvisioning(outcome, "The node is provisioned, as the fog %s.", err)
	})
	flags := cmd.Flags()
	flags.StringVar(&wanted.Name, "name", "", "the fog's `name` (default: the node's)")
	flags.StringVar(&wanted.Host, "host", "",
		"the `host` at which other fogs reach it (default: that of spec.controller.publicUrl, else this machine's name)")
	flags.StringVar(&wanted.Username, "username", "",
		"the `name` of one of the Controller's admins (default: the manifest's bootstrap account)")
	flags.BoolVar(&passwordOnStdin, "password-stdin", false, "read that admin's password from standard input")
	flags.StringVar(&wanted.TOTP, "totp", "", "that admin's one-time `code`")
	return cmd
}

func (c commands) lineOfStdin() (string, error) {
	text, err := io.ReadAll(io.LimitReader(c.Stdin, 64<<10))
	return strings.TrimRight(string(text), "\r\n"), err
}

func (c commands) provision() *cobra.Command {
	cmd := &cobra.Command{
		Use: "provision KEY|-", Short: "Make the node an agent of the ioFog Controller that `holdfast config` names",
		Args: cli.Takes("KEY"),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) (err error) {
		key := args[0]
		if key == "-" {
			key, err = c.lineOfStdin()
			if err != nil {
				return err
			}
		}
		outcome, err := node.Provision(ctx, key)
		return c.showProvisioning(outcome, "The node is provisioned, as the fog %s.", err)
	})
	return cmd
}

func (c commands) deprovision() *cobra.Command {
	var scope string
	var purge, keepLocal bool
	cmd := &cobra.Command{
		Use:   "deprovision",
		Short: "End the node's life as an agent; its ControlPlane and volumes stay",
		Args:  cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if keepLocal {
			scope = "local"
		}
		outcome, err := node.Deprovision(ctx, scope, purge)
		return c.showProvisioning(outcome, "The node is no longer the fog %s.", err)
	})
	flags := cmd.Flags()
	flags.BoolVar(&purge, "purge-volumes", false,
		"as in Edgelet, where it spares the Controller's volumes; a node has no others")
	flags.StringVar(&scope, "scope", "all", "as in Edgelet: all or local; either `scope` spares the Controller")
	flags.BoolVar(&keepLocal, "keep-local", false, "the same as --scope local")
	return cmd
}

func (c commands) showProvisioning(outcome wire.FogOutcome, format string, err error) error {
	if err != nil {
		return err
	}
	return c.Print(outcome, func() {
		if outcome.AgentUUID != "" {
			c.Say(format, outcome.AgentUUID)
		}
		for _, warning := range outcome.Warnings {
			c.Remark("warning: %s", warning)
		}
	})
}
