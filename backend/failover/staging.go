package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// applyInput is what an apply brings. It stays the same however often the apply is staged.
type applyInput struct {
	spec.Entries
	documents []*manifest.Document
	// manifests holds what the new and changed controllers serve, by id.
	manifests map[string]*driver.Manifest
	voters    []engine.Voter
	// format is the cluster's.
	format uint64
	force  bool
	dryRun bool
	// byNode is set for a node's own configuration file.
	byNode bool
}

// staging is one try at putting an apply into the store.
type staging struct {
	input     *applyInput
	tx        *store.Tx
	types     spec.Types
	protected Protected
	reserve   ReserveAddresses
	findHosts FindHosts

	// before is what is stored, and after is what will be.
	before, after spec.Estate
	// stored holds the plans as they were written before.
	stored     map[string]wire.PlanConfig
	changes    []catalog.Change
	fileOwners map[catalog.Ref]string
	// refusal is set if a plan wants another team's address.
	refusal error
}

func (s *staging) run(ctx context.Context) ([]catalog.Change, error) {
	s.tx.Guard(state.ConfigGuard)
	controllers, errControllers := state.ReadControllers(s.tx.Peek())
	plans, errPlans := store.Select[state.Plan](s.tx.Peek(), nil)
	fileOwners, errFiles := state.ReadFileOwners(s.tx)
	if err := errors.Join(errControllers, errPlans, errFiles); err != nil {
		return nil, err
	}
	s.fileOwners = fileOwners
	s.stored = map[string]wire.PlanConfig{}
	for _, plan := range plans {
		s.stored[plan.ID] = plan.Config
	}
	s.before = state.EstateOf(controllers, plans)
	s.after = state.EstateOf(controllers, plans)

	for _, entry := range s.input.Controllers {
		if err := s.stageController(entry, controllers[entry.Config.ID]); err != nil {
			return nil, err
		}
	}
	applied := map[string]bool{}
	for _, entry := range s.input.Plans {
		applied[entry.Config.ID] = true
		spec.CheckFormat(entry.At, &entry.Config, s.input.format)
		s.after.Plans[entry.Config.ID] = spec.Resolve(entry.At, &entry.Config, s.after.Controllers, s.types)
	}
	if err := s.checkBorders(ctx); err != nil {
		return nil, err
	}
	for _, plan := range plans {
		if !applied[plan.ID] {
			s.restagePlan(ctx, plan)
		}
	}
	for _, entry := range s.input.Plans {
		if err := s.stagePlan(ctx, entry); err != nil {
			return nil, err
		}
	}
	if s.refusal != nil {
		return nil, s.refusal
	}
	if len(manifest.ProblemsOf(s.input.documents)) > 0 {
		return s.changes, nil // the catalog reports them, and the rules below need whole plans
	}
	for _, plan := range plans {
		if err := s.protected.checkRelease(s.tx, plan.ID, s.before, s.after); err != nil {
			return nil, err
		}
	}
	s.markWhatNeedsTwo()
	if s.input.dryRun {
		return s.changes, s.forecast(plans)
	}
	return s.changes, nil
}

func (s *staging) markWhatNeedsTwo() {
	review := spec.NewReview(s.before, s.after, s.types)
	for i, change := range s.changes {
		switch {
		case change.Action == catalog.Unchanged:
		case change.Kind == spec.KindController:
			s.changes[i].NeedsTwo = review.Controller(change.Name)
		default:
			s.changes[i].NeedsTwo = review.Plan(change.Name)
		}
	}
}

// add notes a change, and refuses it if the object belongs to a configuration file.
func (s *staging) add(at spec.Place, change catalog.Change) {
	node := s.fileOwners[change.Ref]
	if node != "" && change.Action != catalog.Unchanged && !s.input.byNode {
		at.Problem("%s", readOnly(change.Ref, node))
	}
	s.changes = append(s.changes, change)
}

func (s *staging) stageController(entry spec.ControllerEntry, stored *state.Controller) error {
	id := entry.Config.ID
	var before *wire.ControllerConfig
	if stored != nil {
		before = &stored.Config
	}
	movesList := stored != nil && stored.Category != entry.Category
	change, err := catalog.Compare(state.ControllerRef(id), before, &entry.Config, s.input.force || movesList)
	if err != nil {
		return err
	}
	if change.Action == catalog.Unchanged {
		s.add(entry.At, change)
		return nil
	}
	if len(entry.Config.Labels) > 0 && s.input.format < spec.SecondFormat {
		entry.At.Key("labels").Problem("takes every node to run this version of Holdfast; finish the upgrade first")
	}
	pinned := s.manifestOf(entry, stored)
	if entry.Config.IsEnabled() {
		if pinned == nil && !entry.At.IsRefused() {
			entry.At.Problem("someone else changed this controller just now; apply it again")
		}
		if stored != nil && stored.Manifest != nil && !manifest.Equal(stored.Manifest, pinned) {
			change.Notes = append(change.Notes, "It serves another manifest than before, and that one is pinned now.")
		}
	}
	s.after.Controllers[id] = &spec.Controller{Config: entry.Config, Manifest: pinned}
	s.add(entry.At, change)
	if entry.At.IsRefused() {
		return nil // it may not even have an id
	}
	s.tx.Put(&state.Controller{Row: store.Row{ID: id}, Category: entry.Category, Config: entry.Config, Manifest: pinned})
	s.tx.Delete(&state.Failure{Row: store.Row{ID: id}})
	return nil
}

// manifestOf returns the manifest to pin. A disabled controller is not asked for one.
func (s *staging) manifestOf(entry spec.ControllerEntry, stored *state.Controller) *driver.Manifest {
	if entry.Config.IsEnabled() {
		return s.input.manifests[entry.Config.ID]
	}
	builtIn := s.types[entry.Config.Type].Manifest()
	if stored == nil {
		return builtIn
	}
	return cmp.Or(builtIn, stored.Manifest)
}

// restagePlan checks that a plan outside the apply still works with the controllers in it.
func (s *staging) restagePlan(ctx context.Context, plan *state.Plan) {
	isUsed := func(entry spec.ControllerEntry) bool { return plan.Config.Uses(entry.Config.ID) }
	used := slices.IndexFunc(s.input.Controllers, isUsed)
	if used < 0 {
		return
	}
	at := s.input.Controllers[used].At.ForStoredPlan(plan.ID)
	resolved := spec.Resolve(at, &plan.Config, s.after.Controllers, s.types)
	if manifest.Equal(resolved, plan.Resolved) {
		return
	}
	s.after.Plans[plan.ID] = resolved
	s.reserveAddresses(ctx, at, resolved)
	s.tx.Put(&state.Plan{Row: plan.Row, Config: plan.Config, Resolved: resolved})
}

func (s *staging) stagePlan(ctx context.Context, entry spec.PlanEntry) error {
	id := entry.Config.ID
	resolved := s.after.Plans[id]
	spec.CheckAgainstOthers(entry.At, resolved, s.after.Plans, s.input.voters)
	if id == "" {
		return nil // which has been reported
	}
	s.reserveAddresses(ctx, entry.At, resolved)
	stored, errPlan := store.Get[state.Plan](s.tx, id)
	if errPlan != nil {
		return errPlan
	}
	var before *wire.PlanConfig
	if stored != nil {
		before = &stored.Config
	}
	change, err := catalog.Compare(state.PlanRef(id), before, &entry.Config, s.input.force)
	if err != nil {
		return err
	}
	if change.Action == catalog.Unchanged && manifest.Equal(stored.Resolved, resolved) {
		s.add(entry.At, change)
		return nil
	}
	row, err := state.ReadStatus(s.tx, id)
	if err != nil {
		return err
	}
	if stored != nil {
		spec.CheckEdit(entry.At, row.Status, stored.Resolved, resolved)
	}
	change.Notes = notesOnPlan(s.before.Plans[id], resolved, row.Status)
	s.add(entry.At, change)
	s.tx.Put(&state.Plan{Row: store.Row{ID: id}, Config: entry.Config, Resolved: resolved})
	return nil
}

// notesOnPlan lists the effects of an edit that the user should know of. Before is nil for a new plan.
func notesOnPlan(before, after *engine.Plan, status engine.Status) (notes []string) {
	wasNetworkOnly := before != nil && before.Fencing.NetworkOnly
	if after.Fencing.NetworkOnly && !wasNetworkOnly {
		notes = append(notes, "It allows network-only fencing: a failover may leave the old owner running.")
	}
	if op := status.Operation; op != nil {
		notes = append(notes, fmt.Sprintf("Meanwhile %s keeps the configuration that it started with.", op))
	}
	return notes
}

// reserveAddresses keeps the addresses that a plan moves between hosts from being given to one.
func (s *staging) reserveAddresses(ctx context.Context, at spec.Place, plan *engine.Plan) {
	var moved []netip.Addr
	for _, b := range plan.Services {
		controller := s.after.Controllers[b.Controller]
		if controller == nil || !s.types[controller.Config.Type].Spread {
			continue
		}
		if addr, err := netip.ParseAddr(b.Resource); err == nil {
			moved = append(moved, addr)
		}
	}
	err := s.reserve(ctx, s.tx, plan.ID, moved)
	if fault.Is(err, fault.Forbidden) {
		s.refusal = err
	} else if err != nil {
		at.Key("service").Problem("%v", err)
	}
}
