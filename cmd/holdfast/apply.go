package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

// applying is the flags that apply and diff share.
type applying struct {
	paths   []string
	prune   bool
	options wire.ApplyOptions
}

func (a *applying) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&a.paths, "file", "f", nil,
		"a `path` to a file or folder, or - for standard input; may be repeated")
	flags.StringVar(&a.options.Node, "node", "", "the `node` that is to run a ControlPlane")
	flags.BoolVar(&a.prune, "prune", false, "also delete the objects that -l selects, and that the files lack")
	flags.StringVarP(&a.options.Prune, "selector", "l", "",
		"the `labels` of what --prune may delete, such as repo=network")
	flags.StringVar(&a.options.PruneNamespace, "prune-namespace", "", "prune this `namespace` alone (default: all)")
}

func (c commands) readFiles(cmd *cobra.Command, a *applying) ([]manifest.File, error) {
	switch {
	case len(a.paths) == 0:
		return nil, cli.Usage(cmd, "name a file or folder with -f, or standard input with -f -")
	case a.prune && a.options.Prune == "":
		return nil, cli.Usage(cmd, "--prune takes a selector, such as -l repo=network")
	case !a.prune && a.options.Prune+a.options.PruneNamespace != "":
		return nil, cli.Usage(cmd, "-l and --prune-namespace go with --prune")
	}
	return client.ReadFiles(a.paths, c.Stdin)
}

func (c commands) apply() *cobra.Command {
	var (
		a           applying
		noWait, yes bool
		timeout     time.Duration
	)
	cmd := &cobra.Command{
		Use: "apply -f FILE|DIR|-", Aliases: []string{"deploy"}, Args: cli.Takes(),
		Short: "Store manifests, all or none, and wait until they are reconciled",
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if yes && !a.prune {
			return cli.Usage(cmd, "--yes goes with --prune, as nothing else asks")
		}
		files, err := c.readFiles(cmd, &a)
		if err == nil && a.prune && !yes && !a.options.DryRun {
			a.options.Pruned, err = c.confirmPruning(ctx, node, files, &a)
		}
		if err != nil {
			return err
		}
		result, err := node.Apply(ctx, files, a.options)
		if noWait {
			timeout = 0
		}
		return c.FinishApply(ctx, node, result, err, timeout)
	})
	a.addFlags(cmd)
	flags := cmd.Flags()
	cli.ReasonFlag(cmd, &a.options.Reason)
	flags.BoolVar(&a.options.DryRun, "dry-run", false, "show the diff and its effects, and store nothing")
	flags.BoolVar(&a.options.Force, "force", false,
		"save a document even if it equals the one last saved, and abandon a ControlPlane's update")
	flags.BoolVarP(&yes, "yes", "y", false, "prune with no preview and no question")
	flags.BoolVar(&noWait, "no-wait", false, "return as soon as the documents are stored")
	flags.DurationVar(&timeout, "timeout", cli.DefaultWait, "how long to wait")
	return cmd
}

// confirmPruning shows what would be deleted, if anything, and asks. Its digest holds the apply to that.
func (c commands) confirmPruning(
	ctx context.Context, node *client.Client, files []manifest.File, a *applying,
) (string, error) {
	options := a.options
	options.DryRun = true
	preview, err := node.Apply(ctx, files, options)
	if err != nil {
		return "", err
	}
	if len(wire.Remaining(preview.Changes)) == len(preview.Changes) {
		return preview.Pruned, nil
	}
	c.ShowChanges(preview)
	if !c.ForPeople() || slices.Contains(a.paths, "-") {
		return "", fault.New(fault.InvalidArgument, cli.NoWayToAsk)
	}
	if !c.Confirm(ctx, "Apply and delete?") {
		return "", fault.New(fault.Refused, "nothing was changed; answer y, or give --yes")
	}
	return preview.Pruned, nil
}
