package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"holdfast/backend/access/auth"
	"holdfast/backend/client"
)

func (c *cli) user() *cobra.Command {
	return group("user", "Look after accounts; `holdfast get users` lists them, and `holdfast delete user` removes one",
		c.userAdd(), c.userSetRole(), c.userPassword(),
		c.userSwitch("disable", "End an account's sign-ins, tokens and streams, and refuse new ones"),
		c.userSwitch("enable", "Let a disabled account sign in again"),
	)
}

func (c *cli) userAdd() *cobra.Command {
	var role string
	var service, fromStdin bool
	cmd := &cobra.Command{Use: "add NAME --role ROLE", Short: "Add a local account, or a service account", Args: takes("NAME")}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) (err error) {
		body := map[string]any{"name": args[0], "role": role, "service": service}
		switch {
		case role == "":
			return usage(cmd, "give --role viewer, operator or admin")
		case service && fromStdin:
			return usage(cmd, "a service account has tokens, and takes no password")
		case !service:
			if body["password"], err = c.newPassword(cmd, fromStdin); err != nil {
				return err
			}
		}
		return request(ctx, c, node, http.MethodPost, client.Path(nil, "users"), body, func(user auth.User) {
			if c.say("User %s created, with the role %s", user.Name, user.Role); service {
				c.say("Make it a token with `holdfast token create --for %s`.", user.Name)
			}
		})
	})
	cmd.Flags().StringVar(&role, "role", "", "the `role`: viewer, operator or admin")
	cmd.Flags().BoolVar(&service, "service", false, "make an account for a script, which has tokens and no password")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password from standard input")
	return cmd
}

func (c *cli) userSetRole() *cobra.Command {
	return &cobra.Command{
		Use: "set-role NAME ROLE", Short: "Change an account's role", Args: takes("NAME", "ROLE"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPut, client.Path(nil, "users", args[0], "role"), map[string]string{"role": args[1]},
				func(user auth.User) { c.say("User %s has the role %s", user.Name, user.Role) })
		}),
	}
}

func (c *cli) userPassword() *cobra.Command {
	var fromStdin bool
	cmd := &cobra.Command{
		Use: "password [NAME]", Short: "Change your own password, or reset someone's", Args: takes("[NAME]"),
		Long: "With no NAME, change your own password; that takes the current one first.\nWith a NAME, reset that account's, which also revokes its tokens. Either way its sign-ins end.",
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, args []string) (err error) {
		body := map[string]string{}
		if len(args) == 0 {
			me, err := client.Call[map[string]string](ctx, node, http.MethodGet, client.Path(nil, "me"), nil)
			if args = []string{me["name"]}; err == nil {
				body["current"], err = c.password(cmd, "Current password", fromStdin)
			}
			if err != nil {
				return err
			}
		}
		if body["password"], err = c.newPassword(cmd, fromStdin); err != nil {
			return err
		}
		return request(ctx, c, node, http.MethodPut, client.Path(nil, "users", args[0], "password"), body,
			func(user auth.User) { c.say("User %s has a new password, and must sign in again", user.Name) })
	})
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the passwords from standard input, one to a line")
	return cmd
}

func (c *cli) userSwitch(verb, summary string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: summary, Args: takes("NAME"),
		RunE: withNode(func(ctx context.Context, node *client.Client, args []string) error {
			return request(ctx, c, node, http.MethodPost, client.Path(nil, "users", args[0], verb), nil,
				func(user auth.User) { c.say("User %s is %sd", user.Name, verb) })
		}),
	}
}
