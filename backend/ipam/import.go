package ipam

import (
	"cmp"
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/sheet"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// Import applies a table of hosts, addresses or Subnets. Like any apply, it is all or nothing.
func (d *Documents) Import(ctx context.Context, file manifest.File, request wire.Import) (*catalog.Result, error) {
	if err := identity.RequireOn(ctx, "import hosts"); err != nil {
		return nil, err
	}
	read := sheet.Read(file, request.Namespace, request.Map)
	var warnings []fault.Problem
	result, err := d.change(ctx, "import hosts", request.Edit, func(t *transaction) (all []catalog.Change, _ error) {
		builder := read.NewBuilder(sheet.Stored{Layout: t.layout, Hosts: t.hosts, Pins: t.pins, Allocator: t.allocator})
		warnings = nil
		for _, build := range []func() (*spec.Batch, error){builder.Subnets, builder.HostsAndAddresses} {
			batch, err := build()
			if err != nil {
				return nil, err
			}
			if err := mayStage(ctx, batch); err != nil {
				return nil, err
			}
			changes, err := t.stage.batch(batch, false)
			if err != nil || !batch.Valid() {
				return nil, cmp.Or(err, fault.Invalid(manifest.ProblemsOf(batch.Documents)))
			}
			all = append(all, changes...)
			for _, document := range batch.Documents {
				warnings = append(warnings, document.Warnings...)
			}
		}
		warnings = append(builder.Warnings(), warnings...)
		return append([]catalog.Change{}, all...), nil
	})
	if err != nil {
		return nil, err
	}
	result.Warnings = append(result.Warnings, warnings...)
	return result, nil
}

// ImportColumns says how an import would read each of a file's headings, for a person to correct.
func (d *Documents) ImportColumns(
	ctx context.Context, file manifest.File, mapping []string,
) (*wire.ImportColumns, error) {
	if err := identity.RequireOn(ctx, "import hosts"); err != nil {
		return nil, err
	}
	read := sheet.Read(file, "", mapping)
	if len(read.Columns) == 0 {
		return nil, read.Problems()
	}
	return &wire.ImportColumns{Columns: read.Columns, Choices: sheet.Choices()}, nil
}
