package controlplanecmd

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/client"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) controlPlaneBackup(target *planeTarget) *cobra.Command {
	var file cli.BackupFile
	cmd := &cobra.Command{
		Use: "backup", Short: "Write the Controller's database to an encrypted file, while it serves", Args: cli.Takes(),
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		return c.SaveBackup(cmd, file, func(passphrase secret.Value, w io.Writer) error {
			return node.BackUpControlPlane(ctx, target.node, passphrase, w)
		})
	})
	file.AddFlagsToWrite(cmd)
	return cmd
}

func (c commands) controlPlaneRestore(target *planeTarget) *cobra.Command {
	var (
		file    cli.BackupFile
		reason  string
		yes     bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use: "restore", Short: "Put a backup in the place of the Controller's database", Args: cli.Takes(),
		Long: `Put a backup in the place of the Controller's database, as a new generation.

It takes a backup of the Controller, or of a whole node. If the Controller never
answers with it, the database comes back as it was.`,
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		return c.ReadBackup(cmd, file, func(backup io.Reader, passphrase secret.Value) error {
			const question = "Restart the Controller, and lose all that it has stored since the backup?"
			if !yes && c.OnTerminal() && !c.Confirm(ctx, question) {
				return fault.New(fault.Failed, "nothing was restored")
			}
			result, err := node.RestoreControlPlane(ctx, target.node, reason, passphrase, backup)
			return c.FinishApply(ctx, node, result, err, timeout)
		})
	})
	file.AddFlagsToRead(cmd)
	cli.ReasonFlag(cmd, &reason)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.Flags().DurationVar(&timeout, "timeout", cli.DefaultWait, "how long to wait")
	return cmd
}
