package main

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/app"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) cluster() *cobra.Command {
	return cli.Group("cluster", "Add and remove nodes, and see how they stand",
		c.clusterInvite(),
		c.clusterRecover(),
		&cobra.Command{
			Use:   "status",
			Short: "Show the nodes, and whether they have quorum",
			Args:  cli.Takes(),
			RunE:  cli.WithNode(c.clusterStatus),
		},
		&cobra.Command{
			Use:   "remove NODE",
			Short: "Take a node out of the cluster for good; if it runs, it stops",
			Args:  cli.Takes("NODE"),
			RunE:  cli.WithNode(c.removeNode),
		},
		&cobra.Command{
			Use:   "rotate-key",
			Short: "Change the cluster key and the data key, and drop the old ones",
			Long: "Change the cluster key and the data key, and drop the old ones.\n\n" +
				"Do it after a node is removed or stolen. Every node must be up. All sign-ins and invites end; tokens stay.",
			Args: cli.Takes(),
			RunE: cli.WithNode(c.rotateClusterKey),
		},
	)
}

func (c commands) rotateClusterKey(ctx context.Context, node *client.Client, _ []string) error {
	rotation, err := node.RotateClusterKey(ctx)
	if err != nil {
		return err
	}
	return c.Print(rotation, func() {
		c.Say("Every node has the new cluster key, and the old keys are gone. Everyone must sign in again.")
		c.Say("If the old key was stolen, change the stored secrets themselves, and the passphrase of the backups.")
	})
}

func (c commands) clusterStatus(ctx context.Context, node *client.Client, _ []string) error {
	node.OnStale = nil // the status says it
	status, err := node.Cluster(ctx)
	if err != nil {
		return err
	}
	return c.Print(status, func() { c.showCluster(status) })
}

func (c commands) removeNode(ctx context.Context, node *client.Client, args []string) error {
	removal, err := node.RemoveNode(ctx, args[0])
	if err != nil {
		return err
	}
	return c.Print(removal, func() {
		c.Say("Node %s is removed. %s", removal.Removed, removal.Next)
	})
}

func (c commands) showCluster(status wire.ClusterStatus) {
	rows := [][]string{{"NODE", "SITE", "ROLE", "STATE", "ADDRESS", "VERSION"}}
	for _, m := range status.Nodes {
		role := "follower"
		if m.Leader {
			role = "leader"
		}
		rows = append(rows, []string{m.Name, m.Site, role, m.State(), m.Address, m.Version})
	}
	c.Table(rows...)
	switch {
	case !status.Quorum:
		c.Say("This may be stale: %s.", status.Trouble)
	case status.Spare == 0:
		c.Say("The cluster has quorum, and loses it if one more voter fails.")
	default:
		c.Say("The cluster has quorum, with %d to spare.", status.Spare)
	}
}

func (c commands) clusterInvite() *cobra.Command {
	var lifetime time.Duration
	cmd := &cobra.Command{Use: "invite", Short: "Print an invite for one node's `serve --join-file`", Args: cli.Takes()}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if lifetime < time.Second {
			return cli.Usage(cmd, "--expires takes a second or more")
		}
		terms := wire.InviteTerms{ExpiresInSeconds: int32(min(lifetime.Seconds(), math.MaxInt32))}
		invite, err := node.InviteNode(ctx, terms)
		if err != nil {
			return err
		}
		return c.Print(invite, func() { c.Say("%s", invite.Text) })
	})
	cmd.Flags().DurationVar(&lifetime, "expires", time.Hour, "how long it can be used")
	return cmd
}

func (c commands) clusterRecover() *cobra.Command {
	var dataDir string
	var yes bool
	cmd := &cobra.Command{
		Use: "recover", Short: "After a lasting loss of quorum, make this stopped node a cluster of one", Args: cli.Takes(),
		Long: "After a lasting loss of quorum, make this stopped node a cluster of one.\n\n" +
			"Writes that it never received are lost. Every plan returns to INITIALIZING, and must be adopted again.",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !yes && c.ForPeople() {
			yes = c.Confirm(cmd.Context(), "Two clusters could each promote a site. Is every other voter stopped for good?")
		}
		if !yes {
			return fault.New(fault.Refused, "nothing was changed; once every other voter is stopped, answer y or give --yes")
		}
		name, err := app.Recover(cmd.Context(), dataDir, cli.LogOptions{Level: slog.LevelWarn}.Logger(c.CLI))
		if err != nil {
			return err
		}
		return c.Print(map[string]string{"node": name}, func() {
			c.Say("Node %s is a cluster of one. Start it, invite new nodes, and adopt each plan again.", name)
		})
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", string(datadir.Default()), "the node's data `folder`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "confirm that every other voter is stopped")
	return cmd
}
