package cli

import (
	"context"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/wire"
)

// Editing is the flags of a command that works out its own changes.
type Editing struct {
	wire.Edit
	Yes bool
}

// AddFlags adds --dry-run, --yes and --reason.
func (e *Editing) AddFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.DryRun, "dry-run", false, "only show what would happen")
	cmd.Flags().BoolVarP(&e.Yes, "yes", "y", false, "do not show it first, or ask")
	ReasonFlag(cmd, &e.Reason)
}

// PreviewAndSend shows what send would change and asks the question, unless a flag says not to. Then it sends.
func (c *CLI) PreviewAndSend(
	ctx context.Context, e Editing, question string, send func(wire.Edit) (*wire.ApplyResult, error),
) (*wire.ApplyResult, error) {
	if e.Yes || e.DryRun {
		return send(e.Edit)
	}
	if !c.ForPeople() {
		return nil, fault.New(fault.InvalidArgument, NoWayToAsk)
	}
	preview, err := send(wire.Edit{DryRun: true})
	if err != nil {
		return nil, err
	}
	c.ShowChanges(preview)
	if len(preview.Changes) > 0 && !c.Confirm(ctx, question) {
		return nil, fault.New(fault.Refused, "nothing was changed; answer y, or give --yes")
	}
	return send(e.Edit)
}

// NoWayToAsk is what a command says when it cannot show a preview and ask.
const NoWayToAsk = "there is no way to ask here; look with --dry-run, then go on with --yes"
