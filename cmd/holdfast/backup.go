package main

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/app"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/secret"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) backup() *cobra.Command {
	var file cli.BackupFile
	var withoutVolumes bool
	cmd := &cobra.Command{
		Use: "backup", Short: "Write all that a running node holds to one encrypted file", Args: cli.Takes(),
		Long: "Write all that a running node holds to one encrypted file.\n\n" +
			"That is the cluster's state and key, and the local secrets and Controller's database of the node that answers.",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		return c.SaveBackup(cmd, file, func(passphrase secret.Value, w io.Writer) error {
			return node.Backup(ctx, wire.BackupTerms{Passphrase: passphrase, WithoutVolumes: withoutVolumes}, w)
		})
	})
	file.AddFlagsToWrite(cmd)
	cmd.Flags().BoolVar(&withoutVolumes, "without-volumes", false, "leave the Controller's database out")
	return cmd
}

func (c commands) restore() *cobra.Command {
	var file cli.BackupFile
	var dataDir string
	cmd := &cobra.Command{
		Use: "restore", Short: "Make a new data folder from a backup", Args: cli.Takes(),
		Long: "Make a new data folder from a backup.\n\n" +
			"The node keeps its name, and is a cluster of one. Its plans act on nothing until each is adopted again.",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.ReadBackup(cmd, file, func(source io.Reader, passphrase secret.Value) error {
			logger := cli.LogOptions{Level: slog.LevelWarn}.Logger(c.CLI)
			restored, err := app.Restore(cmd.Context(), source, passphrase, dataDir, logger)
			if err != nil {
				return err
			}
			return c.Print(restored, func() { c.showRestored(restored, dataDir) })
		})
	}
	file.AddFlagsToRead(cmd)
	cmd.Flags().StringVar(&dataDir, "data-dir", string(datadir.Default()),
		"the `folder` to make, which must be absent or empty")
	return cmd
}

func (c commands) showRestored(r app.Restored, dataDir string) {
	c.Say("Node %s is in %s as it was at %s, and is a cluster of one.", r.Backup.Node, dataDir,
		r.Backup.Time.Format(time.RFC3339))
	c.Say("Make sure that every node of the old cluster stays off. Then start this one.")
	if len(r.MissingSecrets) > 0 {
		c.Say("These local secrets were not on that node; set each with `holdfast secret set`: %s",
			strings.Join(r.MissingSecrets, ", "))
	}
	if len(r.Plans) > 0 {
		c.Say("These plans act on nothing until you run `holdfast plan adopt` with the site that is active now: %s",
			strings.Join(r.Plans, ", "))
	}
}
