// Package hostcmd has the commands that manage hosts and addresses, and run the agent.
package hostcmd

import (
	"github.com/spf13/cobra"

	"holdfast/cmd/holdfast/cli"
)

type commands struct{ *cli.CLI }

// Commands returns the package's top-level commands.
func Commands(shared *cli.CLI) []*cobra.Command {
	c := commands{shared}
	return []*cobra.Command{c.host(), c.rollout(), c.subnet(), c.find(), c.agent()}
}
