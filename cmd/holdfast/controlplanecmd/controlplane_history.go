package controlplanecmd

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/client"
	"holdfast/backend/wire"
	"holdfast/cmd/holdfast/cli"
)

func (c commands) controlPlaneHistory(target *planeTarget) *cobra.Command {
	var diffs bool
	cmd := &cobra.Command{Use: "history", Short: "List the manifest's revisions, newest first", Args: cli.Takes()}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		revisions, err := node.ControlPlaneRevisions(ctx, target.node)
		if err != nil {
			return err
		}
		return c.Print(revisions, func() { c.showPlaneRevisions(revisions.Items, diffs) })
	})
	cmd.Flags().BoolVar(&diffs, "diff", false, "show what each one changed, with secrets masked")
	return cmd
}

func (c commands) showPlaneRevisions(revisions []wire.ControlPlaneRevision, diffs bool) {
	rows := [][]string{{"GENERATION", "STATE", "TIME", "BY", "CAUSE", "IMAGE"}}
	for _, r := range revisions {
		state := "never served"
		if r.Active {
			state = "active"
		} else if r.Served {
			state = "served"
		}
		rows = append(rows,
			[]string{
				strconv.FormatInt(r.Generation, 10), state, r.CreatedAt.Format(time.RFC3339), r.Author, string(r.Cause),
				r.Image,
			})
	}
	c.Table(rows...)
	for _, r := range revisions {
		if diffs && r.Diff != "" {
			c.Say("\nGeneration %d\n%s", r.Generation, r.Diff)
		}
	}
}

func (c commands) controlPlaneRollback(target *planeTarget) *cobra.Command {
	var (
		to             uint32
		dryRun, noWait bool
		timeout        time.Duration
		reason         string
	)
	cmd := &cobra.Command{
		Use: "rollback", Short: "Go back to an earlier manifest", Args: cli.Takes(),
		Long: `Go back to an earlier manifest, as a new generation.

The volumes stay as they are now, and no rollback can undo what a Controller
has changed in an external database.`,
	}
	cmd.RunE = cli.WithNode(func(ctx context.Context, node *client.Client, _ []string) error {
		result, err := node.RollBackControlPlane(ctx, target.node, to, reason, dryRun)
		if noWait {
			timeout = 0
		}
		return c.FinishApply(ctx, node, result, err, timeout)
	})
	cli.ReasonFlag(cmd, &reason)
	flags := cmd.Flags()
	flags.Uint32Var(&to, "to", 0, "the `generation` (default: the newest one that has served and differs)")
	flags.BoolVar(&dryRun, "dry-run", false, "show the diff and its effects, and store nothing")
	flags.BoolVar(&noWait, "no-wait", false, "return as soon as the manifest is stored")
	flags.DurationVar(&timeout, "timeout", cli.DefaultWait, "how long to wait")
	return cmd
}
