package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/ops/monitor"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check a node's engine, disk, clock, certificates, quorum, controllers and backups",
		Args:  cli.Takes(),
		Long: "Check a node's engine, disk, clock, certificates, quorum, controllers and backups, and say what to do.\n\n" +
			"It changes nothing. It exits with 1 if a check failed, and with 0 if there are only warnings.",
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
			checkup, err := node.Doctor(ctx)
			if errors.Is(err, client.ErrUnreachable) {
				c.remarkOnFullDisk()
			}
			if err != nil {
				return err
			}
			hasFailed := func(f wire.CheckupFinding) bool { return f.Result == monitor.Failed }
			if slices.ContainsFunc(checkup.Findings, hasFailed) {
				err = fault.New(fault.Failed, "node %s did not pass", checkup.Node)
			}
			return cmp.Or(c.Print(checkup, func() { c.showCheckup(checkup) }), err)
		}),
	}
}

// remarkOnFullDisk names a common reason why the node on this machine does not start.
func (c commands) remarkOnFullDisk() {
	space, err := monitor.CheckSpace(datadir.Default())
	if err == nil && space.Result == monitor.Failed {
		c.Remark("%s %s", space.Detail, space.Remedy)
	}
}

func (c commands) showCheckup(checkup wire.Checkup) {
	c.Say("Node %s", checkup.Node)
	for _, f := range checkup.Findings {
		c.Say("  %-6s  %-12s  %s", f.Result, f.Check, f.Detail)
		if f.Remedy != "" {
			c.Say("%24s%s", "", f.Remedy)
		}
	}
}
