package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/client"
	"holdfast/backend/wire"
)

// DefaultWait is how long a command waits for an apply to be reconciled.
const DefaultWait = 15 * time.Minute

// FinishApply shows what was applied, and waits until it is reconciled unless timeout is 0.
func (c *CLI) FinishApply(
	ctx context.Context, node *client.Client, result *wire.ApplyResult, err error, timeout time.Duration,
) error {
	if err != nil {
		return err
	}
	c.ShowChanges(result)
	if !result.DryRun && result.Approval == "" && timeout > 0 {
		result.Progress, err = c.awaitReconciled(ctx, node, result.Changes, timeout)
	}
	return errors.Join(err, c.Print(result, func() { c.showProgress(result.Progress) }))
}

// ShowChanges prints what an apply did, or would do.
func (c *CLI) ShowChanges(result *wire.ApplyResult) {
	if !c.ForPeople() {
		return
	}
	for _, warning := range result.Warnings {
		c.Remark("warning: %s", warning)
	}
	for _, change := range result.Changes {
		c.ShowChange(change, result.DryRun)
	}
	for _, line := range result.Forecast {
		c.Say("%s", strings.ReplaceAll(strings.TrimSpace(line), "\n", "\n  "))
	}
	if result.DryRun {
		c.Say("This was a dry run; nothing was stored.")
	}
	c.ShowHeld(result.Approval)
}

// ShowHeld says what to do about a change that waits for a request, if it does.
func (c *CLI) ShowHeld(request string) {
	if request != "" {
		c.Say("Nothing is stored yet: it awaits approval %[1]s.\nSomeone else can read it with `holdfast approval show "+
			"%[1]s`, and approve it.", request)
	}
}

// ShowChange prints what became of one object.
func (c *CLI) ShowChange(change wire.Change, dryRun bool) {
	switch {
	case dryRun && change.Action != wire.ChangeUnchanged:
		c.Say("%s would be %s\n%s", change.Ref, change.Action, change.Diff)
	case change.Approval != "":
		c.Say("%s would be %s", change.Ref, change.Action)
	default:
		c.Say("%s %s", change.Ref, change.Action)
	}
	if change.NeedsTwo != "" {
		c.Say("  It takes two people, as %s.", change.NeedsTwo)
	}
	for _, note := range change.Notes {
		c.Say("  %s", strings.ReplaceAll(strings.TrimSpace(note), "\n", "\n    "))
	}
}

// awaitReconciled fails if anything did, or is not done in time.
func (c *CLI) awaitReconciled(
	ctx context.Context, node *client.Client, changes []wire.Change, timeout time.Duration,
) ([]wire.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	meter := c.NewMeter()
	defer meter.Clear()
	progress, err := node.AwaitReconciled(ctx, changes, func(waiting []wire.Progress) {
		line := fmt.Sprintf("waiting for %s", waiting[0].Ref)
		if len(waiting) > 1 {
			line += fmt.Sprintf(" and %d more", len(waiting)-1)
		} else if waiting[0].Message != "" {
			line += ": " + waiting[0].Message
		}
		meter.Show(line, waiting[0].Percent)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return progress, fault.New(NotReconciled,
			"everything is stored, but not all was reconciled within %s; the node goes on with it", timeout)
	}
	failures := 0
	for _, p := range progress {
		if p.Phase == wire.ProgressFailed {
			failures++
		}
	}
	if err == nil && failures > 0 {
		err = fault.New(NotReconciled, "everything is stored, but %d of the objects failed to reconcile", failures)
	}
	return progress, err
}

var phaseWords = map[wire.ProgressPhase]string{
	wire.ProgressReconciling:      "is still reconciling",
	wire.ProgressAwaitingApproval: "awaits approval",
	wire.ProgressFailed:           "failed",
}

func (c *CLI) showProgress(progress []wire.Progress) {
	for _, p := range progress {
		words, notable := phaseWords[p.Phase]
		switch {
		case notable && p.Message != "":
			c.Say("%s %s: %s", p.Ref, words, p.Message)
		case notable:
			c.Say("%s %s", p.Ref, words)
		case p.Message != "":
			c.Say("%s: %s", p.Ref, p.Message)
		}
	}
}
