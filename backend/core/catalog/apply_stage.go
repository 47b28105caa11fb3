package catalog

import (
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
)

// ApplyStage is Apply for a caller that has built its documents itself, as from a spreadsheet, and has checked the
// caller's role. A change that takes two people waits with the kept files, which must make the same changes when
// they are applied. With none, it is refused.
func (c *Catalog) ApplyStage(
	ctx context.Context, options Options, stage Stage, kept ...manifest.File,
) (*Result, error) {
	stage = c.scoped(ctx, stage)
	if len(kept) > 0 && !options.DryRun {
		changes, request, err := c.commit(ctx, submission{Files: kept, Options: options}, stage)
		if err != nil {
			return nil, err
		}
		return &Result{Changes: changes, Approval: request, Warnings: []fault.Problem{}}, nil
	}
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
			if change.NeedsTwo != "" && len(kept) == 0 {
				return fault.New(fault.Refused, "%s takes two people, as %s; apply it as a document", change.Ref, change.NeedsTwo)
			}
		}
		result.Changes = changes
		result.Forecast = forecastOf(changes)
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
