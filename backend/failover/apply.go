package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// applier is the service as the catalog's taker of controllers and plans.
type applier struct{ *Service }

func (applier) Kinds() []string {
	return []string{manifest.KindConfiguration, kindPlan, kindController}
}

func (a applier) Prepare(ctx context.Context, documents []*manifest.Document, options catalog.Options) (catalog.Stage, error) {
	staged := staging{entries: readEntries(documents), force: options.Force, voters: a.cluster.Voters(ctx), byNode: isNode(ctx), types: a.types, protected: a.config.Protected}
	staged.reserveAddresses = func(tx *store.Tx, plan string, addresses []netip.Addr) error {
		return a.config.ReserveAddresses(ctx, tx, plan, addresses)
	}
	var err error
	if staged.manifests, err = a.register(ctx, staged.controllers, options.Force); err != nil {
		return nil, err
	}
	// A rehearsal, so that the problems that need the stored state come out with all the others.
	err = a.store.DryRun(ctx, func(tx *store.Tx) error {
		_, err := staged.stage(tx)
		return err
	})
	if slices.ContainsFunc(documents, func(d *manifest.Document) bool { return len(d.Problems) > 0 }) {
		err = nil // such as a row with no id
	}
	return staged.stage, err
}

func (a applier) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	all := make([]catalog.Progress, len(refs))
	for i, ref := range refs {
		all[i] = catalog.Progress{Ref: ref, Phase: catalog.Ready}
		var err error
		if ref.Kind == kindPlan {
			var status *statusRow
			if status, err = readStatus(a.store.Reader(ctx), ref.Name); err == nil && status.Status.Owner == "" {
				all[i].Message = fmt.Sprintf("it has no owner yet; name one with `holdfast plan adopt %s --site SITE`", ref.Name)
			}
		} else {
			var failure *failureRow
			if failure, err = store.Get[failureRow](a.store.Reader(ctx), ref.Name); failure != nil {
				all[i].Phase, all[i].Message = catalog.Failed, failure.Reason
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// staging is one apply on its way into the store.
type staging struct {
	entries
	manifests map[string]*driver.Manifest
	types     map[string]driver.Type
	protected Protected
	force     bool
	voters    []cluster.Voter
	// byNode is set for a node's own configuration file.
	byNode bool

	reserveAddresses func(*store.Tx, string, []netip.Addr) error
}

func (a staging) stage(tx *store.Tx) (changes []catalog.Change, err error) {
	tx.Guard(configGuard)
	controllers, errControllers := readControllers(tx.Peek())
	stored, errPlans := store.Select[planRow](tx.Peek(), nil)
	filed, errFiles := readFiled(tx)
	if err := errors.Join(errControllers, errPlans, errFiles); err != nil {
		return nil, err
	}
	add := func(at place, change catalog.Change) {
		if node := filed[change.Ref]; node != "" && change.Action != catalog.Unchanged && !a.byNode {
			at.problem("%s", readOnly(change.Ref, node))
		}
		changes = append(changes, change)
	}
	heldBack := map[string]map[string]string{}
	for _, plan := range stored {
		heldBack[plan.ID] = a.protected.nodesOf(plan.Resolved, controllers)
	}
	for _, entry := range a.controllers {
		before := controllers[entry.config.ID]
		change := a.stageController(tx, entry, controllers)
		change.NeedsTwo = weakenedByController(before, controllers[entry.config.ID], stored)
		add(entry.at, change)
	}
	all := map[string]*engine.Plan{}
	for _, plan := range stored {
		if all[plan.ID] = plan.Resolved; !slices.ContainsFunc(a.plans, func(entry planEntry) bool { return entry.config.ID == plan.ID }) {
			a.restagePlan(tx, plan, controllers)
		}
	}
	for _, entry := range a.plans {
		all[entry.config.ID] = resolvePlan(entry.at, &entry.config, controllers, a.types)
	}
	for _, entry := range a.plans {
		resolved := all[entry.config.ID]
		checkFencesDiffer(entry.at, resolved)
		checkDependencies(entry.at, resolved, all)
		checkAgainstCluster(entry.at, resolved, a.voters)
		a.reserve(tx, entry.at, resolved, entry.config.ID, controllers)
		add(entry.at, a.stagePlan(tx, entry, resolved))
	}
	for _, plan := range stored {
		err = cmp.Or(err, a.protected.checkRelease(tx, plan.ID, heldBack[plan.ID], a.protected.nodesOf(all[plan.ID], controllers)))
	}
	return changes, err
}

func (a staging) stageController(tx *store.Tx, entry controllerEntry, controllers map[string]*controllerRow) catalog.Change {
	id := entry.config.ID
	stored, change := controllers[id], catalog.Change{Ref: controllerRef(id), Action: catalog.Created}
	if entry.equals(stored) && !a.force {
		change.Action = catalog.Unchanged
		return change
	}
	row := &controllerRow{Row: store.Row{ID: id}, Category: entry.category, Config: entry.config, Manifest: a.manifests[id]}
	var before *ControllerConfig
	if stored != nil {
		before, change.Action = &stored.Config, catalog.Updated
		if !entry.config.enabled() {
			row.Manifest = stored.Manifest
		} else if stored.Manifest != nil && !manifest.Equal(stored.Manifest, row.Manifest) {
			change.Notes = append(change.Notes, "It serves another manifest than before, and that one is pinned now.")
		}
	}
	if !entry.config.enabled() {
		row.Manifest = cmp.Or(a.types[entry.config.Type].Manifest(), row.Manifest)
	}
	if row.Manifest == nil && entry.config.enabled() && len(entry.at.document.Problems) == 0 {
		entry.at.problem("someone else changed this controller just now; apply it again")
	}
	var err error
	change.Diff, err = manifest.Diff(before, &entry.config)
	tx.Fail(err)
	tx.Put(row)
	tx.Delete(&failureRow{Row: store.Row{ID: id}})
	controllers[id] = row
	return change
}

// restagePlan checks that a plan outside the apply still works with the controllers in it.
func (a staging) restagePlan(tx *store.Tx, plan *planRow, controllers map[string]*controllerRow) {
	used := slices.IndexFunc(a.controllers, func(entry controllerEntry) bool { return plan.Config.uses(entry.config.ID) })
	if used < 0 {
		return
	}
	blame := place{stored: func(path, message string) {
		a.controllers[used].at.problem("this apply would break plan %s, at its %s: %s", plan.ID, path, message)
	}}
	if resolved := resolvePlan(blame, &plan.Config, controllers, a.types); !manifest.Equal(resolved, plan.Resolved) {
		plan.Resolved = resolved
		a.reserve(tx, blame, resolved, plan.ID, controllers)
		tx.Put(plan)
	}
}

func (a staging) stagePlan(tx *store.Tx, entry planEntry, resolved *engine.Plan) catalog.Change {
	id := entry.config.ID
	change := catalog.Change{Ref: planRef(id), Action: catalog.Created}
	stored, errPlan := store.Get[planRow](tx, id)
	var before *PlanConfig
	if stored != nil {
		before, change.Action = &stored.Config, catalog.Updated
		if manifest.Equal(before, &entry.config) && !a.force {
			change.Action = catalog.Unchanged
		}
	}
	if change.Action == catalog.Unchanged && manifest.Equal(stored.Resolved, resolved) {
		return change
	}
	status, errStatus := readStatus(tx, id)
	if stored != nil {
		checkKept(entry.at, status.Status, stored.Resolved, resolved)
		change.NeedsTwo = weakened(stored.Resolved, resolved)
	}
	if resolved.Fencing.NetworkOnly && (stored == nil || !stored.Resolved.Fencing.NetworkOnly) {
		change.Notes = append(change.Notes, "It allows network-only fencing: a failover may leave the old owner running.")
	}
	if op := status.Status.Operation; op != nil {
		change.Notes = append(change.Notes, fmt.Sprintf("Meanwhile %s keeps the configuration that it started with.", op))
	}
	var errDiff error
	change.Diff, errDiff = manifest.Diff(before, &entry.config)
	tx.Fail(errors.Join(errPlan, errStatus, errDiff))
	tx.Put(&planRow{Row: store.Row{ID: id}, Config: entry.config, Resolved: resolved})
	return change
}
