package ipam

import (
	"cmp"
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/sheet"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// Documents applies documents and spreadsheets, and tries them out. It is the catalog's Applier for all five kinds.
type Documents struct {
	store        *store.Store
	transactions *transactions
	catalog      *catalog.Catalog
}

// Kinds implements catalog.Applier.
func (*Documents) Kinds() []string {
	return []string{spec.KindHost, spec.KindSubnet, spec.KindTemplate, spec.KindPool, spec.KindIPaddr}
}

// Prepare implements catalog.Applier.
func (d *Documents) Prepare(
	ctx context.Context, documents []*manifest.Document, options catalog.Options,
) (catalog.Stage, error) {
	batch := spec.ReadBatch(documents)
	return func(tx *store.Tx) (changes []catalog.Change, err error) {
		err = d.transactions.join(ctx, tx, func(t *transaction) (err error) {
			changes, err = applyBatch(t, batch, options)
			return err
		})
		return changes, err
	}, nil
}

// Progress implements catalog.Applier.
func (d *Documents) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	return view.Progress(ctx, d.store, refs)
}

// applyBatch stages a batch. A dry run also says in its notes what would become of the hosts.
func applyBatch(t *transaction, batch *spec.Batch, options catalog.Options) ([]catalog.Change, error) {
	changes, err := t.stage.batch(batch, options.Force)
	if err != nil || !options.DryRun || !batch.Valid() {
		return changes, err
	}
	impact, err := t.files.Forecast(t.hosts, t.jobs.Queued())
	if err != nil {
		return nil, err
	}
	review.Annotate(impact, changes)
	return changes, nil
}

// Import applies a spreadsheet of hosts. Like any apply, it is all or nothing.
func (d *Documents) Import(
	ctx context.Context, file manifest.File, namespace string, options catalog.Options,
) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Operator, "import hosts"); err != nil {
		return nil, err
	}
	read := sheet.Read(file, namespace)
	var batch *spec.Batch
	result, err := d.catalog.ApplyStage(ctx, options, func(tx *store.Tx) (changes []catalog.Change, err error) {
		err = d.transactions.join(ctx, tx, func(t *transaction) (err error) {
			batch, err = read.Batch(t.layout, t.hosts)
			if err != nil {
				return err
			}
			changes, err = applyBatch(t, batch, options)
			return cmp.Or(err, fault.Invalid(manifest.ProblemsOf(batch.Documents)))
		})
		return changes, err
	})
	if err != nil {
		return nil, err
	}
	for _, document := range batch.Documents {
		result.Warnings = append(result.Warnings, document.Warnings...)
	}
	result.Warnings = append(result.Warnings, read.Warnings()...)
	return result, nil
}

// Impact says what applying the files would do to hosts and Subnets, and stores nothing.
func (d *Documents) Impact(ctx context.Context, files []manifest.File) (*wire.HostImpact, error) {
	if err := identity.Require(ctx, identity.Operator, "try documents out"); err != nil {
		return nil, err
	}
	documents, problems := manifest.Read(files...)
	var impact *wire.HostImpact
	err := d.tryOut(ctx, spec.ReadBatch(documents), func(t *transaction) (err error) {
		impact, err = t.files.Forecast(t.hosts, t.jobs.Queued())
		return err
	})
	if err != nil {
		return nil, err
	}
	return impact, fault.Invalid(append(problems, manifest.ProblemsOf(documents)...))
}

// tryOut stages a batch in a dry run, and calls look unless a document has a problem.
func (d *Documents) tryOut(ctx context.Context, batch *spec.Batch, look func(*transaction) error) error {
	if !batch.Valid() {
		return nil
	}
	return d.transactions.dryRun(ctx, func(t *transaction) error {
		_, err := t.stage.batch(batch, false)
		if err != nil || !batch.Valid() {
			return err
		}
		return look(t)
	})
}
