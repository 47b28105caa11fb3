package main

import (
	"context"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/access/auth"
	"holdfast/backend/client"
)

func (c *cli) token() *cobra.Command {
	return group("token", "Make and revoke API tokens; `holdfast get tokens` lists them", c.tokenCreate(), &cobra.Command{
		Use: "revoke TOKEN", Short: "End a token, by its id, its name or its text", Args: takes("TOKEN"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPost, client.Path(nil, "tokens", "revoke"), map[string]string{"token": args[0]},
				func(token auth.Token) { c.say("Token %s of %s is revoked", token.ID, token.Owner) })
		}),
	})
}

func (c *cli) tokenCreate() *cobra.Command {
	var wanted auth.NewToken
	var host, namespace, plan, site string
	cmd := &cobra.Command{Use: "create [NAME]", Short: "Make a token, and print it this once; NAME says what it is for", Args: takes("[NAME]")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) error {
		if len(args) > 0 {
			wanted.Name = args[0]
		}
		path := client.Path(nil, "tokens")
		switch {
		case namespace != "" && host == "", (plan == "") != (site == ""), plan != "" && host != "":
			return usage(cmd, "give either --host, perhaps with -n, or both --plan and --site")
		case host != "":
			path = client.Path(map[string]string{"namespace": namespace}, "ipamhosts", host, "tokens")
		case plan != "":
			path = client.Path(map[string]string{"site": site}, "plans", plan, "tokens")
		}
		return request(ctx, c, node, http.MethodPost, path, wanted, c.showToken)
	})
	cmd.Flags().StringVar(&wanted.Role, "role", "", "a `role` below the account's own")
	cmd.Flags().StringVar(&wanted.Expires, "expires", "", "its `lifetime`, such as 12h or 30d, or for a script never (default 90d)")
	cmd.Flags().StringVar(&wanted.For, "for", "", "the service `account` that it is for (default: you)")
	cmd.Flags().StringVar(&host, "host", "", "make it good for this `host`'s agent alone, and last until it is revoked")
	cmd.Flags().StringVar(&plan, "plan", "", "make it good for this `plan`'s leases alone, and last until it is revoked")
	cmd.Flags().StringVar(&site, "site", "", "the `site` that those leases are for")
	namespaceFlag(cmd, &namespace)
	return cmd
}

func (c *cli) showToken(issued auth.IssuedToken) {
	until := "until it is revoked"
	if issued.Expires != nil {
		until = "until " + issued.Expires.Local().Format(time.DateTime)
	}
	c.remark("Token %s of %s works %s. It is not shown again.", issued.ID, issued.Owner, until)
	c.say("%s", issued.Text)
}
