package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) token() *cobra.Command {
	return cli.Group("token", "Make and revoke API tokens; `holdfast get tokens` lists them",
		c.tokenCreate(),
		&cobra.Command{
			Use:   "revoke TOKEN",
			Short: "End a token, by its id, its name or its text",
			Args:  cli.Takes("TOKEN"),
			RunE:  cli.WithNode(c.revokeToken),
		},
	)
}

func (c commands) revokeToken(ctx context.Context, node *client.Client, args []string) error {
	token, err := node.RevokeToken(ctx, args[0])
	if err != nil {
		return err
	}
	return c.Print(token, func() {
		c.Say("Token %s of %s is revoked", token.ID, token.Owner)
	})
}

func (c commands) tokenCreate() *cobra.Command {
	var wanted wire.NewToken
	var host, namespace, plan, site string
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Make a token, and print it this once; NAME says what it is for",
		Args:  cli.Takes("[NAME]"),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		if len(args) > 0 {
			wanted.Name = args[0]
		}
		var issued wire.IssuedToken
		var err error
		switch {
		case namespace != "" && host == "", (plan == "") != (site == ""), plan != "" && host != "":
			return cli.Usage(cmd, "give either --host, perhaps with -n, or both --plan and --site; "+
				"to narrow a token, give --namespaces or --plans")
		case host != "":
			issued, err = node.CreateHostToken(ctx, namespace, host, wanted)
		case plan != "":
			issued, err = node.CreateLeaseToken(ctx, plan, site, wanted)
		default:
			issued, err = node.CreateToken(ctx, wanted)
		}
		if err != nil {
			return err
		}
		return c.Print(issued, func() { c.showToken(issued) })
	})
	cmd.Flags().StringVar(&wanted.Role, "role", "", "a `role` below the account's own")
	cmd.Flags().StringVar(&wanted.Expires, "expires", "",
		"its `lifetime`, such as 12h or 30d, or for a script never (default 90d)")
	cmd.Flags().StringVar(&wanted.For, "for", "", "the service `account` that it is for (default: you)")
	cmd.Flags().StringVar(&host, "host", "", "make it good for this `host`'s agent alone, and last until it is revoked")
	cmd.Flags().StringVar(&plan, "plan", "", "make it good for this `plan`'s leases alone, and last until it is revoked")
	cmd.Flags().StringVar(&site, "site", "", "the `site` that those leases are for")
	cmd.Flags().StringSliceVar(&wanted.Namespaces, "namespaces", nil,
		"narrow it, so that it may change these `namespaces`")
	cmd.Flags().StringSliceVar(&wanted.Plans, "plans", nil, "narrow it, so that it may change and operate these `plans`")
	cmd.Flags().BoolVar(&wanted.ControlPlane, "control-plane", false, "narrow it, so that it may change the ControlPlane")
	cli.NamespaceFlag(cmd, &namespace)
	return cmd
}

func (c commands) showToken(issued wire.IssuedToken) {
	until := "until it is revoked"
	if issued.Expires != nil {
		until = "until " + issued.Expires.Local().Format(time.DateTime)
	}
	c.Remark("Token %s of %s works %s. It is not shown again.", issued.ID, issued.Owner, until)
	c.Say("%s", issued.Text)
}
