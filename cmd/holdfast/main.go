// Command holdfast is a Holdfast node, and the command line that talks to one.
package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"holdfast/backend/app"
	"holdfast/cmd/holdfast/cli"
	"holdfast/cmd/holdfast/controlplanecmd"
	"holdfast/cmd/holdfast/hostcmd"
	"holdfast/cmd/holdfast/plancmd"
)

// commands makes the commands about the node itself, its people and objects of any kind.
type commands struct{ *cli.CLI }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	c := commands{cli.New()}
	root := c.root()
	root.SetArgs(withTwoDashes(os.Args[1:]))
	os.Exit(c.Report(root.ExecuteContext(ctx)))
}

// withTwoDashes lets `serve` take -automatic-failover, as it is spelt where plans come from.
func withTwoDashes(args []string) []string {
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		isFlagOfServe := slices.Contains(args[:i], "serve") && !slices.Contains(args[:i], "--")
		if name == "-automatic-failover" && isFlagOfServe {
			args[i] = "-" + arg
		}
	}
	return args
}

func (c commands) root() *cobra.Command {
	root := cli.Group("holdfast", "Keep a controller running, hosts addressed, and services active at exactly one site",
		c.serve(),
		c.demo(),
		c.demoSite(),
		c.apply(),
		c.diff(),
		c.get(),
		c.delete(),
		c.schema(),
		c.approval(),
		c.cluster(),
		c.doctor(), c.backup(), c.restore(),
		c.console(),
		c.login(),
		c.logout(),
		c.whoami(),
		c.user(),
		c.token(),
		c.secret(),
		c.audit(),
		c.webhook(),
		c.version(),
	)
	root.AddCommand(plancmd.Commands(c.CLI)...)
	root.AddCommand(hostcmd.Commands(c.CLI)...)
	root.AddCommand(controlplanecmd.Commands(c.CLI)...)
	root.Long = root.Short + `.

Commands talk to the node at HOLDFAST_URL, with the token in HOLDFAST_TOKEN.
Without those they use the last login, or else the node on this machine, found by its data folder.`
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.Version = app.Version()
	c.AddGlobalFlags(root)
	root.SetFlagErrorFunc(cli.UsageError)
	complete(root)
	return root
}

func (c commands) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: cli.Takes(),
		RunE: func(*cobra.Command, []string) error {
			build := app.ThisBuild()
			return c.Print(build, func() {
				c.Say("holdfast %s, format %d, %s %s", build.Version, build.Format, build.Go, build.Platform)
			})
		},
	}
}
