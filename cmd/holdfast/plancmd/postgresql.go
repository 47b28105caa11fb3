package plancmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) postgresql() *cobra.Command {
	return cli.Group("postgresql", "Protect PostgreSQL servers with a plan, and look after them",
		c.protect(), c.postgresqlStatus(), c.postgresqlRestart())
}

func (c commands) postgresqlStatus() *cobra.Command {
	return &cobra.Command{
		Use: "status [PLAN]", Args: cli.Takes("[PLAN]"),
		Short: "Show each server's role, position and lag, and the settings that differ or await a restart",
		RunE: cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
			if len(args) == 0 {
				all, err := node.Databases(ctx)
				if err != nil {
					return err
				}
				return c.Print(all, func() { c.showDatabases(all.Items...) })
			}
			one, err := node.Database(ctx, args[0])
			if err != nil {
				return err
			}
			if len(one.Servers) == 0 {
				return fault.New(fault.NotFound, "plan %s has no PostgreSQL servers", args[0])
			}
			return c.Print(one, func() { c.showDatabases(one) })
		}),
	}
}

func (c commands) showDatabases(all ...wire.DatabaseStatus) {
	if len(all) == 0 {
		c.Say("No plan has PostgreSQL servers. `holdfast postgresql protect` makes one.")
		return
	}
	rows := [][]string{
		{"PLAN", "SITE", "ROLE", "TIMELINE", "POSITION", "LAG BYTES", "LAG SECONDS", "SYNC", "PENDING RESTART"},
	}
	var remarks []string
	for _, status := range all {
		for _, s := range status.Servers {
			rows = append(rows, append([]string{status.Plan}, serverCells(s)...))
		}
		remarks = append(remarks, remarksOn(status)...)
	}
	c.Table(rows...)
	if len(remarks) > 0 {
		c.Say("\n%s", strings.Join(remarks, "\n"))
	}
}

func serverCells(s wire.DatabaseServer) []string {
	number := func(format string, value *float64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, *value)
	}
	role, timeline := s.Role, ""
	if s.Role == "standby" && !s.Streaming {
		role += ", not streaming"
	}
	if s.Timeline > 0 {
		timeline = fmt.Sprint(s.Timeline)
	}
	return []string{
		s.Site, role, timeline, s.Position, number("%.0f", s.LagBytes), number("%.1f", s.LagSeconds), s.SyncState,
		strings.Join(s.PendingRestart, ","),
	}
}

func remarksOn(status wire.DatabaseStatus) (remarks []string) {
	for _, s := range status.Servers {
		for _, text := range append([]string{s.Detail}, s.Mistakes...) {
			if text != "" {
				remarks = append(remarks, fmt.Sprintf("%s at site %s: %s", status.Plan, s.Site, text))
			}
		}
	}
	for _, difference := range status.Differences {
		var values []string
		for _, v := range difference.Values {
			values = append(values, fmt.Sprintf("%q at site %s", v.Value, v.Site))
		}
		remarks = append(remarks, fmt.Sprintf("%s: %s differs: %s", status.Plan, difference.Name, strings.Join(values, ", ")))
	}
	return remarks
}

func (c commands) postgresqlRestart() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restart PLAN", Args: cli.Takes("PLAN"),
		Short: "Restart the servers one at a time, in the order that their changed settings call for, with no failover",
	}
	noWait, requestID := operationFlags(cmd)
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, args []string) error {
		operation, err := node.RestartDatabase(ctx, args[0], *requestID)
		if err != nil {
			return err
		}
		return c.follow(ctx, node, operation, *noWait)
	})
	return cmd
}
