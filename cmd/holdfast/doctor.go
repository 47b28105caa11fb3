package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/ops/monitor"
	"holdfast/backend/wire"
)

func (c *cli) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check a node's engine, disk, clock, certificates, quorum, controllers and backups", Args: takes(),
		Long: "Check a node's engine, disk, clock, certificates, quorum, controllers and backups, and say what to do.\n\n" +
			"It changes nothing. It exits with 1 if a check failed, and with 0 if there are only warnings.",
		RunE: withNode(func(ctx context.Context, node *client.Client, _ []string) error {
			checkup, err := client.Call[wire.Checkup](ctx, node, http.MethodGet, client.Path(nil, "doctor"), nil)
			if errors.Is(err, client.ErrUnreachable) {
				// A full disk is why a node on this machine would not start.
				if space, errSpace := monitor.CheckSpace(datadir.Default()); errSpace == nil && space.Result == monitor.Failed {
					c.remark("%s %s", space.Detail, space.Remedy)
				}
			}
			if err != nil {
				return err
			}
			if slices.ContainsFunc(checkup.Findings, func(f wire.CheckupFinding) bool { return f.Result == monitor.Failed }) {
				err = fault.New(failed, "node %s did not pass", checkup.Node)
			}
			return cmp.Or(c.print(checkup, func() { c.showCheckup(checkup) }), err)
		}),
	}
}

func (c *cli) showCheckup(checkup wire.Checkup) {
	c.say("Node %s", checkup.Node)
	for _, f := range checkup.Findings {
		if c.say("  %-6s  %-12s  %s", f.Result, f.Check, f.Detail); f.Remedy != "" {
			c.say("%24s%s", "", f.Remedy)
		}
	}
}
