// Package controlplanecmd has the commands that manage the ioFog Controller's container and its images.
package controlplanecmd

import (
	"github.com/spf13/cobra"

	"holdfast/cmd/holdfast/cli"
)

type commands struct{ *cli.CLI }

// Commands returns the package's top-level commands.
func Commands(shared *cli.CLI) []*cobra.Command {
	c := commands{shared}
	return []*cobra.Command{
		c.controlPlane(), c.microservices(), c.registry(), c.image(), c.fogConfig(), c.provision(), c.deprovision(),
		c.system(),
	}
}
