package failover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// applier takes the controllers and plans of an apply. They are staged together, since a plan is checked
// against the controllers, and one document may hold many of both.
type applier struct {
	store      *store.Store
	cluster    *cluster.Cluster
	dispatcher *dispatch.Dispatcher
	types      spec.Types
	protected  Protected
	reserve    ReserveAddresses
	findHosts  FindHosts
}

func (*applier) Kinds() []string { return spec.Kinds }

func (a *applier) Prepare(
	ctx context.Context, documents []*manifest.Document, options catalog.Options,
) (catalog.Stage, error) {
	entries := spec.Read(documents)
	if err := mayApply(ctx, entries); err != nil {
		return nil, err
	}
	manifests, err := a.register(ctx, entries.Controllers, options.Force)
	if err != nil {
		return nil, err
	}
	input := &applyInput{
		Entries: entries, documents: documents, manifests: manifests, voters: state.Voters(ctx, a.cluster),
		format: a.store.Format(), force: options.Force, dryRun: options.DryRun, byNode: isNode(ctx),
	}
	stage := func(tx *store.Tx) ([]catalog.Change, error) {
		s := &staging{
			input: input, tx: tx, types: a.types, protected: a.protected, reserve: a.reserve, findHosts: a.findHosts,
		}
		return s.run(ctx)
	}
	// A dry run, so that the problems that need the stored state are reported with all the others.
	err = a.store.DryRun(ctx, func(tx *store.Tx) error {
		_, err := stage(tx)
		return err
	})
	return stage, err
}

// register contacts each controller that is new or changed, and returns the manifests that they serve, by id.
func (a *applier) register(
	ctx context.Context, entries []spec.ControllerEntry, force bool,
) (map[string]*driver.Manifest, error) {
	stored, err := state.ReadControllers(a.store.Reader(ctx))
	if err != nil {
		return nil, err
	}
	var changed []spec.ControllerEntry
	for _, entry := range entries {
		if force || !isStored(entry, stored[entry.Config.ID]) {
			changed = append(changed, entry)
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	if err := identity.Require(ctx, identity.Admin, "register or change controllers"); err != nil {
		return nil, err
	}
	found := make([]dispatch.Validations, len(changed))
	var contacting sync.WaitGroup
	for i, entry := range changed {
		wellWritten := spec.CheckController(entry.At, &entry.Config, a.types)
		if wellWritten && entry.Config.IsEnabled() {
			contacting.Go(func() { found[i] = a.dispatcher.Validate(ctx, &entry.Config) })
		}
	}
	contacting.Wait()
	manifests := map[string]*driver.Manifest{}
	for i, entry := range changed {
		manifests[entry.Config.ID] = found[i].Manifest()
		reportValidations(entry, a.types[entry.Config.Type], found[i])
	}
	return manifests, nil
}

func isStored(entry spec.ControllerEntry, stored *state.Controller) bool {
	return stored != nil && stored.Category == entry.Category && manifest.Equal(&stored.Config, &entry.Config)
}

// reportValidations tells the user what the nodes have found. One node that gets an answer is enough.
func reportValidations(entry spec.ControllerEntry, its driver.Type, found dispatch.Validations) {
	connection, served, failures := entry.At.Key("connection"), found.Manifest(), found.Failures()
	if served == nil {
		if len(failures) > 0 {
			connection.TemporaryProblem("%s; a controller must answer when it is registered", strings.Join(failures, "; "))
		}
		return
	}
	spec.CheckAgainstManifest(entry.At, &entry.Config, its, served)
	warnings, unfit := failures, map[string]string{}
	for _, validation := range found {
		warnings = append(warnings, validation.Warnings...)
		maps.Copy(unfit, validation.Unfit)
	}
	slices.Sort(warnings)
	for _, warning := range slices.Compact(warnings) {
		connection.Warn("%s", warning)
	}
	for i, capability := range entry.Config.Capabilities {
		if why := unfit[capability.ID]; why != "" {
			entry.At.Key("capabilities").Item(i).Problem("%s", why)
		}
	}
}

func (a *applier) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	all := catalog.AllReady(refs)
	for i, ref := range refs {
		describe := controllerProgress
		if ref.Kind == spec.KindPlan {
			describe = planProgress
		}
		if err := describe(a.store.Reader(ctx), &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func planProgress(r store.Reader, progress *catalog.Progress) error {
	row, err := state.ReadStatus(r, progress.Name)
	if err != nil {
		return err
	}
	if row.Status.Owner == "" {
		progress.Message = fmt.Sprintf(
			"it has no owner yet; name one with `holdfast plan adopt %s --site SITE`", progress.Name)
	}
	return nil
}

func controllerProgress(r store.Reader, progress *catalog.Progress) error {
	failure, err := store.Get[state.Failure](r, progress.Name)
	if failure != nil {
		progress.Phase, progress.Message = catalog.Failed, failure.Reason
	}
	return err
}
