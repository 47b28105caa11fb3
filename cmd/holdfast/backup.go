package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/app"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/text"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) backup() *cobra.Command {
	var file, passphraseFile string
	var withoutVolumes bool
	cmd := &cobra.Command{
		Use: "backup", Short: "Write all that a running node holds to one encrypted file", Args: cli.Takes(),
		Long: "Write all that a running node holds to one encrypted file.\n\n" +
			"That is the cluster's state and key, and the local secrets and Controller's database of the node that answers.",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if file == "" {
			return cli.Usage(cmd, "-f is missing")
		}
		passphrase, err := c.passphrase(cmd, passphraseFile, true)
		if err != nil {
			return err
		}
		terms := wire.BackupTerms{Passphrase: secret.New(passphrase), WithoutVolumes: withoutVolumes}
		download := func(w io.Writer) error { return node.Backup(ctx, terms, w) }
		if file == "-" {
			return download(c.Stdout)
		}
		if err := secret.WriteFileWith(file, download); err != nil {
			if local, ok := errors.AsType[*fs.PathError](err); ok { // its path is that of a temporary file
				return fault.New(fault.Failed, "cannot write %s: %v", file, local.Err)
			}
			return err
		}
		return c.Print(map[string]string{"file": file}, func() {
			c.Say("The backup is in %s. Nothing opens it but the passphrase.", file)
		})
	})
	cmd.Flags().StringVarP(&file, "file", "f", "",
		"the `path` to write, or - for standard output; an earlier backup there stays until this one is whole")
	cmd.Flags().BoolVar(&withoutVolumes, "without-volumes", false, "leave the Controller's database out")
	passphraseFlag(cmd, &passphraseFile)
	return cmd
}

func (c commands) restore() *cobra.Command {
	var file, passphraseFile, dataDir string
	cmd := &cobra.Command{
		Use: "restore", Short: "Make a new data folder from a backup", Args: cli.Takes(),
		Long: "Make a new data folder from a backup.\n\n" +
			"The node keeps its name, and is a cluster of one. Its plans act on nothing until each is adopted again.",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		source := c.Stdin
		if file == "" {
			return cli.Usage(cmd, "-f is missing")
		}
		if file != "-" {
			source, err = os.Open(file)
			if err != nil {
				return fault.New(fault.InvalidArgument, "%v", err)
			}
			defer source.Close()
		}
		passphrase, err := c.passphrase(cmd, passphraseFile, false)
		if err != nil {
			return err
		}
		logger := cli.LogOptions{Level: slog.LevelWarn}.Logger(c.CLI)
		restored, err := app.Restore(cmd.Context(), source, secret.New(passphrase), dataDir, logger)
		if err != nil {
			return err
		}
		return c.Print(restored, func() { c.showRestored(restored, dataDir) })
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the backup's `path`, or - for standard input")
	cmd.Flags().StringVar(&dataDir, "data-dir", string(datadir.Default()),
		"the `folder` to make, which must be absent or empty")
	passphraseFlag(cmd, &passphraseFile)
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

func passphraseFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "passphrase-file", "",
		"the `file` whose first line is the passphrase (default: ask on the terminal)")
}

func (c commands) passphrase(cmd *cobra.Command, file string, isNew bool) (string, error) {
	switch {
	case file == "" && !c.OnTerminal():
		return "", cli.Usage(cmd, "there is no terminal to ask for a passphrase on; give --passphrase-file")
	case file == "" && isNew:
		return c.AskTwice(cmd.Context(), "Passphrase")
	case file == "":
		return c.AskUnseen(cmd.Context(), "Passphrase")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		// Not the path, which may be the secret itself.
		return "", fault.New(fault.InvalidArgument, "--passphrase-file cannot be read: %v", errors.Unwrap(err))
	}
	line, _, _ := strings.Cut(string(text.Decode(content)), "\n")
	return strings.TrimRight(line, "\r"), nil
}
