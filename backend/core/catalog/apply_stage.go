package catalog

import (
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
)

// ApplyStage is Apply for a caller that has built its documents itself, as from a spreadsheet, and has checked the
// caller's role. With no files to keep for a second person, it refuses a change that takes two.
func (c *Catalog) ApplyStage(ctx context.Context, options Options, stage Stage) (*Result, error) {
	run := c.store.Update
	if options.DryRun {
		run = c.store.DryRun
	}
	result := &Result{DryRun: options.DryRun, Warnings: []fault.Problem{}}
	err := run(ctx, func(tx *store.Tx) error {
		changes, err := stage(tx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if change.NeedsTwo != "" {
				return fault.New(fault.Refused, "%s takes two people, as %s; apply it as a document", change.Ref, change.NeedsTwo)
			}
		}
		result.Changes = changes
		if options.DryRun {
			return nil
		}
		return record(ctx, tx, changes, options.Reason)
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}
