package main

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/controlplane/fog"
)

func (c *cli) controlPlaneProvision(target *planeTarget) *cobra.Command {
	var name, host, username, totp string
	var passwordOnStdin bool
	cmd := &cobra.Command{Use: "provision", Short: "Make a system fog in this Controller, and provision the node as that", Args: takes()}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, _ []string) (err error) {
		body := map[string]string{"name": name, "host": host, "username": username, "totp": totp}
		if passwordOnStdin {
			if body["password"], err = c.lineOfStdin(); err != nil {
				return err
			}
		}
		outcome, err := client.Call[fog.Outcome](ctx, node, http.MethodPost, target.path("provision"), body)
		return c.showProvisioning(outcome, "The node is provisioned, as the fog %s.", err)
	})
	flags := cmd.Flags()
	flags.StringVar(&name, "name", "", "the fog's `name` (default: the node's)")
	flags.StringVar(&host, "host", "", "the `host` at which other fogs reach it (default: that of spec.controller.publicUrl, else this machine's name)")
	flags.StringVar(&username, "username", "", "the `name` of one of the Controller's admins (default: the manifest's bootstrap account)")
	flags.BoolVar(&passwordOnStdin, "password-stdin", false, "read that admin's password from standard input")
	flags.StringVar(&totp, "totp", "", "that admin's one-time `code`")
	return cmd
}

func (c *cli) lineOfStdin() (string, error) {
	text, err := io.ReadAll(io.LimitReader(c.stdin, 64<<10))
	return strings.TrimRight(string(text), "\r\n"), err
}

func (c *cli) provision() *cobra.Command {
	cmd := &cobra.Command{
		Use: "provision KEY|-", Short: "Make the node an agent of the ioFog Controller that `holdfast config` names", Args: takes("KEY"),
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) (err error) {
		key := args[0]
		if key == "-" {
			if key, err = c.lineOfStdin(); err != nil {
				return err
			}
		}
		path, body := client.EdgeletPath(nil, "system", "provision"), map[string]string{"provisioningKey": key}
		outcome, err := client.CallEdgelet[fog.Outcome](ctx, node, http.MethodPost, path, body)
		return c.showProvisioning(outcome, "The node is provisioned, as the fog %s.", err)
	})
	return cmd
}

func (c *cli) deprovision() *cobra.Command {
	var scope string
	var purge, keepLocal bool
	cmd := &cobra.Command{Use: "deprovision", Short: "End the node's life as an agent; its ControlPlane and volumes stay", Args: takes()}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if keepLocal {
			scope = "local"
		}
		path := client.EdgeletPath(map[string]string{"scope": scope, "purgeVolumes": strconv.FormatBool(purge)}, "system", "provision")
		outcome, err := client.CallEdgelet[fog.Outcome](ctx, node, http.MethodDelete, path, nil)
		return c.showProvisioning(outcome, "The node is no longer the fog %s.", err)
	})
	flags := cmd.Flags()
	flags.BoolVar(&purge, "purge-volumes", false, "as in Edgelet, where it spares the Controller's volumes; a node has no others")
	flags.StringVar(&scope, "scope", "all", "as in Edgelet: all or local; either `scope` spares the Controller")
	flags.BoolVar(&keepLocal, "keep-local", false, "the same as --scope local")
	return cmd
}

func (c *cli) showProvisioning(outcome fog.Outcome, format string, err error) error {
	if err != nil {
		return err
	}
	return c.print(outcome, func() {
		if outcome.AgentUUID != "" {
			c.say(format, outcome.AgentUUID)
		}
		for _, warning := range outcome.Warnings {
			c.remark("warning: %s", warning)
		}
	})
}
