package ipam

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// Documents applies documents and spreadsheets, and tries them out. It is the catalog's Applier for all five kinds.
type Documents struct {
	store        *store.Store
	transactions *transactions
	catalog      *catalog.Catalog
	readSecret   func(ctx context.Context, ref string) (secret.Value, error)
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
	named, err := d.readSecrets(ctx, batch)
	if err == nil && options.DryRun { // its forecast may render the whole fleet
		err = admission.Bulk(ctx)
	}
	if err == nil && batch.Valid() {
		err = d.transactions.rehearse(ctx, func(t *transaction) error {
			_, err := applyBatch(t, batch, named, options.Force)
			return cmp.Or(err, fault.Invalid(manifest.ProblemsOf(documents)))
		})
	}
	if err != nil {
		return nil, err
	}
	return func(tx *store.Tx) (changes []catalog.Change, err error) {
		err = d.transactions.join(ctx, tx, func(t *transaction) (err error) {
			changes, err = applyBatch(t, batch, named, options.Force)
			if err != nil || !options.DryRun || !batch.Valid() {
				return err
			}
			return forecast(t, changes)
		})
		return changes, err
	}, nil
}

// mayStage refuses a batch that has a document of another team's.
func mayStage(ctx context.Context, batch *spec.Batch) error {
	if !identity.From(ctx).IsTeam() {
		return nil
	}
	var targets []identity.Target
	for _, refs := range [][]catalog.Ref{
		refsOf(batch.Pools), refsOf(batch.Subnets), refsOf(batch.Templates), refsOf(batch.Hosts), refsOf(batch.IPaddrs),
	} {
		for _, ref := range refs {
			targets = append(targets, identity.Namespace(ref.Namespace))
		}
	}
	return identity.RequireOn(ctx, "change its objects", targets...)
}

func refsOf[Spec any](all []*spec.Incoming[Spec]) []catalog.Ref {
	return lists.Map(all, func(in *spec.Incoming[Spec]) catalog.Ref { return in.Ref })
}

// Progress implements catalog.Applier.
func (d *Documents) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	return view.Progress(ctx, d.store, refs)
}

// applyBatch stages a batch, and the secrets that it names. A document whose secret has a new value counts as changed.
func applyBatch(t *transaction, batch *spec.Batch, named []namedSecret, force bool) ([]catalog.Change, error) {
	notes := stageSecrets(t, named)
	changes, err := t.stage.batch(batch, force)
	for i := range changes {
		change := &changes[i]
		if note := notes[change.Ref]; note != "" {
			change.Notes = append(change.Notes, strings.TrimSpace(note))
			if change.Action == catalog.Unchanged {
				change.Action = catalog.Updated
			}
		}
	}
	return changes, err
}

// forecast adds to a dry run's changes what would become of the hosts.
func forecast(t *transaction, changes []catalog.Change) error {
	if !slices.ContainsFunc(changes, func(change catalog.Change) bool { return change.Action != catalog.Unchanged }) {
		return nil
	}
	impact, err := t.files.Forecast(t.hosts)
	if err != nil {
		return err
	}
	changes[0].Forecast = review.Tell(impact)
	return nil
}

// Impact says what applying the files would do to hosts and Subnets, and stores nothing.
func (d *Documents) Impact(ctx context.Context, files []manifest.File) (*wire.HostImpact, error) {
	if err := identity.RequireOn(ctx, "try documents out"); err != nil {
		return nil, err
	}
	if err := admission.Bulk(ctx); err != nil {
		return nil, err
	}
	documents, problems := manifest.Read(files...)
	var impact *wire.HostImpact
	err := d.tryOut(ctx, spec.ReadBatch(documents), func(t *transaction) (err error) {
		impact, err = t.files.Forecast(t.hosts)
		return err
	})
	if err != nil {
		return nil, err
	}
	return impact, fault.Invalid(append(problems, manifest.ProblemsOf(documents)...))
}

// tryOut stages a batch in a dry run, and calls look unless a document has a problem.
func (d *Documents) tryOut(ctx context.Context, batch *spec.Batch, look func(*transaction) error) error {
	if err := mayStage(ctx, batch); err != nil {
		return err
	}
	named, err := d.readSecrets(ctx, batch)
	if err != nil || !batch.Valid() {
		return err
	}
	return d.transactions.dryRun(ctx, func(t *transaction) error {
		_, err := applyBatch(t, batch, named, false)
		if err != nil || !batch.Valid() {
			return err
		}
		return look(t)
	})
}
