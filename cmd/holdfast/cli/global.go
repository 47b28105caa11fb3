package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// globals are the flags that every command takes, before or after its name, as Edgelet's commands do.
type globals struct {
	timeout        time.Duration
	quiet, noColor bool
	socket         string
}

// AddGlobalFlags gives the root command the flags that all others inherit. A command's own --timeout takes the place
// of this one.
func (c *CLI) AddGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&c.Output, "output", "o", "table", "output `format`: table, json or yaml")
	flags.DurationVar(&c.timeout, "timeout", 0, "give up after this long; what the node has accepted goes on")
	flags.BoolVar(&c.quiet, "quiet", false, "show no progress")
	flags.BoolVar(&c.noColor, "no-color", false, "show progress as plain lines")
	flags.Bool("verbose", false, "print each call to the node on standard error")
	flags.Bool("debug", false, "the same as --verbose")
	flags.StringVar(&c.socket, "socket", "", "refused")
	_ = flags.MarkHidden("socket") // the flag exists
	root.PersistentPreRunE = c.begin
}

func (c *CLI) begin(cmd *cobra.Command, args []string) error {
	switch {
	case c.socket != "":
		return Usage(cmd, "a node has no socket; name it in HOLDFAST_URL")
	case c.timeout < 0:
		return Usage(cmd, "--timeout must be above 0")
	case c.timeout > 0 && slices.Contains([]string{"serve", "demo"}, cmd.Name()):
		return Usage(cmd, "this command runs until it is stopped, and takes no --timeout")
	case c.timeout > 0:
		ctx, cancel := context.WithTimeout(cmd.Context(), c.timeout)
		cobra.OnFinalize(cancel)
		cmd.SetContext(ctx)
	}
	return c.CheckOutput(cmd, args)
}

func isVerbose(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"verbose", "debug"}, func(name string) bool {
		set, err := cmd.Flags().GetBool(name)
		return err == nil && set
	})
}
