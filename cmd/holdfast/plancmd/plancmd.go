// Package plancmd has the commands that operate availability plans and their controllers.
package plancmd

import (
	"github.com/spf13/cobra"

	"holdfast/cmd/holdfast/cli"
)

type commands struct{ *cli.CLI }

// Commands returns the package's top-level commands.
func Commands(shared *cli.CLI) []*cobra.Command {
	c := commands{shared}
	return []*cobra.Command{c.plan(), c.controller(), c.lease(), c.postgresql()}
}
