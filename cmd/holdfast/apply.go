package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) apply() *cobra.Command {
	var (
		paths   []string
		options wire.ApplyOptions
		noWait  bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use: "apply -f FILE|DIR|-", Aliases: []string{"deploy"}, Args: cli.Takes(),
		Short: "Store manifests, all or none, and wait until they are reconciled",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if len(paths) == 0 {
			return cli.Usage(cmd, "name a file or folder with -f, or standard input with -f -")
		}
		files, err := client.ReadFiles(paths, c.Stdin)
		if err != nil {
			return err
		}
		result, err := node.Apply(ctx, files, options)
		if noWait {
			timeout = 0
		}
		return c.FinishApply(ctx, node, result, err, timeout)
	})
	flags := cmd.Flags()
	cli.ReasonFlag(cmd, &options.Reason)
	flags.StringArrayVarP(&paths, "file", "f", nil,
		"a `path` to a file or folder, or - for standard input; may be repeated")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the diff and its effects, and store nothing")
	flags.BoolVar(&options.Force, "force", false,
		"save a document even if it equals the one last saved, and abandon a ControlPlane's update")
	flags.StringVar(&options.Node, "node", "", "the `node` that is to run a ControlPlane")
	flags.BoolVar(&noWait, "no-wait", false, "return as soon as the documents are stored")
	flags.DurationVar(&timeout, "timeout", cli.DefaultWait, "how long to wait")
	return cmd
}
