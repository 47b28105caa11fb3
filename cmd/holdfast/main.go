// Command holdfast is a Holdfast node, and the command line that talks to one.
package main

import (
	"bufio"
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"holdfast/backend/app"
	"holdfast/backend/base/text"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	c := &cli{stdin: os.Stdin, lines: bufio.NewReader(text.NewReader(os.Stdin)), stdout: os.Stdout, stderr: os.Stderr}
	root := c.root()
	root.SetArgs(withTwoDashes(os.Args[1:]))
	os.Exit(c.report(root.ExecuteContext(ctx)))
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

func (c *cli) root() *cobra.Command {
	root := group("holdfast", "Keep a controller running, hosts addressed, and services active at exactly one site",
		c.serve(),
		c.demo(),
		c.demoSite(),
		c.apply(),
		c.get(),
		c.delete(),
		c.schema(),
		c.controlPlane(),
		c.microservices(), c.registry(), c.image(), c.fogConfig(), c.provision(), c.deprovision(),
		c.host(),
		c.rollout(),
		c.subnet(),
		c.find(),
		c.agent(),
		c.approval(),
		c.plan(),
		c.controller(),
		c.lease(),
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
	root.Long = root.Short + `.

Commands talk to the node at HOLDFAST_URL, with the token in HOLDFAST_TOKEN.
Without those they use the last login, or else the node on this machine, found by its data folder.`
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.PersistentFlags().StringVarP(&c.output, "output", "o", "table", "output `format`: table, json or yaml")
	root.PersistentPreRunE = c.checkOutput
	root.SetFlagErrorFunc(usageError)
	complete(root)
	return root
}

func (c *cli) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: takes(),
		RunE: func(*cobra.Command, []string) error {
			build := app.ThisBuild()
			return c.print(build, func() {
				c.say("holdfast %s, format %d, %s %s", build.Version, build.Format, build.Go, build.Platform)
			})
		},
	}
}
