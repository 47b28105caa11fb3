package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) login() *cobra.Command {
	var (
		target               client.Target
		name                 string
		fromStdin, printOnly bool
	)
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Sign in for twelve hours: in a browser, or with --username to a local account",
		Args:  cli.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			target = target.Complete()
			target.Token = ""
			node, err := target.Client()
			if err != nil {
				return err
			}
			session, err := c.signIn(cmd, node, name, fromStdin)
			if err != nil {
				return err
			}
			if printOnly {
				return c.Print(session, func() { c.Say("%s", session.Token) })
			}
			target.Token = session.Token
			session.Token = ""
			if os.Getenv("HOLDFAST_TOKEN") != "" {
				c.Remark("warning: HOLDFAST_TOKEN is set, and commands use that first")
			}
			if err := target.Save(); err != nil {
				return err
			}
			return c.Print(session, func() {
				c.Say("Signed in to %s as %s, with the role %s, until %s", target.URL, session.Name, session.Role,
					session.Expires.Local().Format(time.DateTime))
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&target.URL, "url", "",
		"the node's `URL`, or several with commas between (default: as for any command)")
	flags.StringVar(&target.CAFile, "ca", "",
		"a `file` with the CA of the node's certificate (default: HOLDFAST_CA, or the system's)")
	flags.StringVar(&name, "username", "", "the `name` of a local account")
	flags.BoolVar(&fromStdin, "password-stdin", false, "read the password from standard input")
	flags.BoolVar(&printOnly, "print-token", false, "print the sign-in's token, and save nothing")
	return cmd
}

func (c commands) signIn(
	cmd *cobra.Command, node *client.Client, name string, fromStdin bool,
) (session wire.Session, err error) {
	if name != "" {
		password, err := c.Password(cmd, "Password", fromStdin)
		if err != nil {
			return session, err
		}
		return node.SignIn(cmd.Context(), name, password)
	}
	if fromStdin {
		return session, cli.Usage(cmd, "--password-stdin needs --username")
	}
	url, err := node.Provider(cmd.Context())
	if err != nil {
		return session, err
	}
	if url == "" {
		return session, cli.Usage(cmd, "the node has no identity provider; name a local account with --username")
	}
	return node.SignInWithBrowser(cmd.Context(), url, func(page string) {
		c.Remark("Sign in with a browser on this machine, at\n    %s", page)
		go func() { _ = exec.Command(browserProgram(), page).Run() }() // the link is there for when this fails
	})
}

func browserProgram() string {
	if runtime.GOOS == "darwin" {
		return cmp.Or(os.Getenv("BROWSER"), "open")
	}
	return cmp.Or(os.Getenv("BROWSER"), "xdg-open")
}

func (c commands) logout() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "End the sign-in that `holdfast login` saved", Args: cli.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			saved := client.SavedLogin()
			err := os.Remove(client.LoginFile())
			if errors.Is(err, fs.ErrNotExist) {
				return fault.New(fault.NotFound, "no sign-in is saved")
			}
			if err != nil {
				return err
			}
			node, err := saved.Client()
			if err == nil {
				err = node.SignOut(cmd.Context())
			}
			if err != nil && !fault.Is(err, fault.Unauthorized) {
				return fault.New(fault.Failed, "the sign-in is forgotten here, but works until it expires: %v", err)
			}
			return c.Print(map[string]bool{"signedOut": true}, func() { c.Say("Signed out of %s", saved.URL) })
		},
	}
}

func (c commands) whoami() *cobra.Command {
	return &cobra.Command{
		Use: "whoami", Short: "Say who commands run as", Args: cli.Takes(),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
			me, err := node.Me(ctx)
			if err != nil {
				return err
			}
			return c.Print(me, func() {
				c.Say("%s (%s), with the role %s", me.Name, me.Kind, me.Role)
				for _, target := range me.Operates.Targets() {
					c.Say("  and the role operator on %s", target)
				}
			})
		}),
	}
}

func (c commands) console() *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a link that signs a browser in as you, once", Args: cli.Takes(),
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
			link, err := node.CreateSignInLink(ctx)
			if err != nil {
				return err
			}
			return c.Print(link, func() { c.Say("%s", link.URL) })
		}),
	}
}
