package main

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/base/secret"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) user() *cobra.Command {
	return cli.Group("user",
		"Look after accounts; `holdfast get users` lists them, and `holdfast delete user` removes one",
		c.userAdd(), c.userSetRole(), c.userPassword(),
		c.userSwitch("disable",
			"End an account's sign-ins, tokens and streams, and refuse new ones", (*client.Client).DisableUser),
		c.userSwitch("enable", "Let a disabled account sign in again", (*client.Client).EnableUser),
	)
}

func (c commands) userAdd() *cobra.Command {
	var role string
	var service, fromStdin bool
	cmd := &cobra.Command{
		Use:   "add NAME --role ROLE",
		Short: "Add a local account, or a service account",
		Args:  cli.Takes("NAME"),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		wanted := wire.NewUser{Name: args[0], Role: role, Service: service}
		switch {
		case role == "":
			return cli.Usage(cmd, "give --role viewer, operator or admin")
		case service && fromStdin:
			return cli.Usage(cmd, "a service account has tokens, and takes no password")
		case !service:
			password, err := c.NewPassword(cmd, fromStdin)
			if err != nil {
				return err
			}
			wanted.Password = secret.New(password)
		}
		user, err := node.AddUser(ctx, wanted)
		if err != nil {
			return err
		}
		return c.Print(user, func() {
			c.Say("User %s created, with the role %s", user.Name, user.Role)
			if service {
				c.Say("Make it a token with `holdfast token create --for %s`.", user.Name)
			}
		})
	})
	cmd.Flags().StringVar(&role, "role", "", "the `role`: viewer, operator or admin")
	cmd.Flags().BoolVar(&service, "service", false, "make an account for a script, which has tokens and no password")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password from standard input")
	return cmd
}

func (c commands) userSetRole() *cobra.Command {
	return &cobra.Command{
		Use: "set-role NAME ROLE", Short: "Change an account's role", Args: cli.Takes("NAME", "ROLE"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			user, err := node.SetRole(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return c.Print(user, func() {
				c.Say("User %s has the role %s", user.Name, user.Role)
			})
		}),
	}
}

func (c commands) userPassword() *cobra.Command {
	var fromStdin bool
	cmd := &cobra.Command{
		Use: "password [NAME]", Short: "Change your own password, or reset someone's", Args: cli.Takes("[NAME]"),
		Long: "With no NAME, change your own password; that takes the current one first.\n" +
			"With a NAME, reset that account's, which also revokes its tokens. Either way its sign-ins end.",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		var change wire.PasswordChange
		if len(args) == 0 {
			me, err := node.Me(ctx)
			if err != nil {
				return err
			}
			current, err := c.Password(cmd, "Current password", fromStdin)
			if err != nil {
				return err
			}
			args = []string{me.Name}
			change.Current = secret.New(current)
		}
		password, err := c.NewPassword(cmd, fromStdin)
		if err != nil {
			return err
		}
		change.Password = secret.New(password)
		user, err := node.SetPassword(ctx, args[0], change)
		if err != nil {
			return err
		}
		return c.Print(user, func() {
			c.Say("User %s has a new password, and must sign in again", user.Name)
		})
	})
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the passwords from standard input, one to a line")
	return cmd
}

// switchUser is a method of the client that disables or enables an account.
type switchUser func(node *client.Client, ctx context.Context, name string) (wire.User, error)

func (c commands) userSwitch(verb, summary string, send switchUser) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: summary, Args: cli.Takes("NAME"),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			user, err := send(node, ctx, args[0])
			if err != nil {
				return err
			}
			return c.Print(user, func() { c.Say("User %s is %sd", user.Name, verb) })
		}),
	}
}
