package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
)

// applied is what `apply -o json` prints.
type applied struct {
	*wire.ApplyResult
	Progress []wire.Progress `json:"progress,omitempty"`
}

func (c *cli) apply() *cobra.Command {
	var (
		paths   []string
		options wire.ApplyOptions
		noWait  bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use: "apply -f FILE|DIR|-", Aliases: []string{"deploy"}, Args: takes(),
		Short: "Store manifests, all or none, and wait until they are reconciled",
	}
	cmd.RunE = withNode(func(ctx context.Context, node *client.Client, _ []string) error {
		if len(paths) == 0 {
			return usage(cmd, "name a file or folder with -f, or standard input with -f -")
		}
		files, err := client.ReadFiles(paths, c.stdin)
		if err != nil {
			return err
		}
		result, err := node.Apply(ctx, files, options)
		if noWait {
			timeout = 0
		}
		return c.finishApply(ctx, node, result, err, timeout)
	})
	flags := cmd.Flags()
	reasonFlag(cmd, &options.Reason)
	flags.StringArrayVarP(&paths, "file", "f", nil,
		"a `path` to a file or folder, or - for standard input; may be repeated")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the diff and its effects, and store nothing")
	flags.BoolVar(&options.Force, "force", false,
		"save a document even if it equals the one last saved, and abandon a ControlPlane's update")
	flags.StringVar(&options.Node, "node", "", "the `node` that is to run a ControlPlane")
	flags.BoolVar(&noWait, "no-wait", false, "return as soon as the documents are stored")
	flags.DurationVar(&timeout, "timeout", defaultWait, "how long to wait")
	return cmd
}

const defaultWait = 15 * time.Minute

// finishApply shows what was applied, and waits until it is reconciled unless timeout is 0.
func (c *cli) finishApply(
	ctx context.Context, node *client.Client, result *wire.ApplyResult, err error, timeout time.Duration,
) error {
	if err != nil {
		return err
	}
	c.showChanges(result)
	outcome := applied{ApplyResult: result}
	if !result.DryRun && result.Approval == "" && timeout > 0 {
		outcome.Progress, err = c.awaitReconciled(ctx, node, result.Changes, timeout)
	}
	return errors.Join(err, c.print(outcome, func() { c.showProgress(outcome.Progress) }))
}

func (c *cli) showChanges(result *wire.ApplyResult) {
	if !c.forPeople() {
		return
	}
	for _, warning := range result.Warnings {
		c.remark("warning: %s", warning)
	}
	for _, change := range result.Changes {
		c.showChange(change, result.DryRun)
	}
	if result.DryRun {
		c.say("This was a dry run; nothing was stored.")
	}
	c.showHeld(result.Approval)
}

// showHeld says what to do about a change that waits for a request, if it does.
func (c *cli) showHeld(request string) {
	if request != "" {
		c.say("Nothing is stored yet: it awaits approval %[1]s.\nSomeone else can read it with `holdfast approval show "+
			"%[1]s`, and approve it.", request)
	}
}

func (c *cli) showChange(change wire.Change, dryRun bool) {
	switch {
	case dryRun && change.Action != wire.ChangeUnchanged:
		c.say("%s would be %s\n%s", change.Ref, change.Action, change.Diff)
	case change.Approval != "":
		c.say("%s would be %s", change.Ref, change.Action)
	default:
		c.say("%s %s", change.Ref, change.Action)
	}
	if change.NeedsTwo != "" {
		c.say("  It takes two people, as %s.", change.NeedsTwo)
	}
	for _, note := range change.Notes {
		c.say("  %s", strings.ReplaceAll(strings.TrimSpace(note), "\n", "\n    "))
	}
}

// awaitReconciled fails if anything did, or is not done in time.
func (c *cli) awaitReconciled(
	ctx context.Context, node *client.Client, changes []wire.Change, timeout time.Duration,
) ([]wire.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	meter := c.newMeter()
	defer meter.clear()
	progress, err := node.AwaitReconciled(ctx, changes, func(waiting []wire.Progress) {
		line := fmt.Sprintf("waiting for %s", waiting[0].Ref)
		if len(waiting) > 1 {
			line += fmt.Sprintf(" and %d more", len(waiting)-1)
		} else if waiting[0].Message != "" {
			line += ": " + waiting[0].Message
		}
		meter.show(line, waiting[0].Percent)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return progress, fault.New(notReconciled,
			"everything is stored, but not all was reconciled within %s; the node goes on with it", timeout)
	}
	failures := 0
	for _, p := range progress {
		if p.Phase == wire.ProgressFailed {
			failures++
		}
	}
	if err == nil && failures > 0 {
		err = fault.New(notReconciled, "everything is stored, but %d of the objects failed to reconcile", failures)
	}
	return progress, err
}

var phaseWords = map[wire.ProgressPhase]string{
	wire.ProgressReconciling:      "is still reconciling",
	wire.ProgressAwaitingApproval: "awaits approval",
	wire.ProgressFailed:           "failed",
}

func (c *cli) showProgress(progress []wire.Progress) {
	for _, p := range progress {
		words, notable := phaseWords[p.Phase]
		switch {
		case notable && p.Message != "":
			c.say("%s %s: %s", p.Ref, words, p.Message)
		case notable:
			c.say("%s %s", p.Ref, words)
		case p.Message != "":
			c.say("%s: %s", p.Ref, p.Message)
		}
	}
}
