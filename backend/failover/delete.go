package failover

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// deleter deletes plans and controllers.
type deleter struct {
	protected Protected
	reserve   ReserveAddresses
}

func (d *deleter) plan(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	plan, status, err := state.ReadPlan(tx, ref.Name)
	if err != nil {
		return catalog.Change{}, err
	}
	tx.Guard(state.ConfigGuard)
	before, err := state.ReadEstate(tx.Peek())
	if err != nil {
		return catalog.Change{}, err
	}
	after := spec.Estate{Controllers: before.Controllers, Plans: maps.Clone(before.Plans)}
	delete(after.Plans, plan.ID)
	if err := refuseIfInFile(tx, ref); err != nil {
		return catalog.Change{}, err
	}
	if err := checkDeletable(plan.Resolved, status.Status, after); err != nil {
		return catalog.Change{}, err
	}
	if err := d.protected.checkRelease(tx, plan.ID, before, after); err != nil {
		return catalog.Change{}, err
	}
	if err := d.removePlan(ctx, tx, plan, status); err != nil {
		return catalog.Change{}, err
	}
	change, err := catalog.Deletion(ref, &plan.Config)
	change.NeedsTwo = spec.DeletionNeedsTwo(plan.Resolved)
	change.Notes = []string{"Its sites, fences and services stay as they are, and nothing watches them any more."}
	return change, err
}

// checkDeletable lets a blocked plan go: when its controllers are gone for good, that is the last way out.
func checkDeletable(plan *engine.Plan, status engine.Status, rest spec.Estate) error {
	isThisPlan := func(d engine.Dependency) bool { return d.ID == plan.ID }
	for _, id := range slices.Sorted(maps.Keys(rest.Plans)) {
		if slices.ContainsFunc(rest.Plans[id].DependsOn, isThisPlan) {
			return fault.New(fault.Conflict, "plan %s depends on plan %s; take that dependency out first", id, plan.ID)
		}
	}
	if status.State == engine.Blocked {
		return nil
	}
	if status.Operation != nil {
		return fault.New(fault.Refused, "%s is under way; wait for it to end", status.Operation)
	}
	if armed := spec.ArmedDeadMen(status, plan); len(armed) > 0 {
		return fault.New(fault.Refused, "the dead-man %s is armed, and would trip; "+
			"first set fencing.self_fence.enabled to false, which disarms it", armed[0].ID)
	}
	return nil
}

// removePlan keeps the plan's status, so that a new plan with its id goes on from its epoch.
func (d *deleter) removePlan(ctx context.Context, tx *store.Tx, plan *state.Plan, status *state.Status) error {
	operations, err := store.Select[state.Operation](tx, store.Match{"plan": plan.ID})
	if err != nil {
		return err
	}
	for _, operation := range operations {
		tx.Delete(operation)
	}
	for _, site := range plan.Config.Sites {
		auth.RevokeScope(tx, leaseScope(plan.ID, site))
	}
	state.SupersedeRequests(tx, plan.ID, state.RequestKinds...)
	status.Status = status.Status.Deleted()
	tx.Put(status)
	tx.Delete(&state.Drill{Row: store.Row{ID: plan.ID}})
	tx.Delete(plan)
	return d.reserve(ctx, tx, plan.ID, nil)
}

func (*deleter) controller(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	if err := identity.Require(ctx, identity.Admin, "delete controllers"); err != nil {
		return catalog.Change{}, err
	}
	tx.Guard(state.ConfigGuard)
	controller, errController := store.Get[state.Controller](tx, ref.Name)
	users, errUsers := plansThatNeed(tx, ref.Name)
	if err := errors.Join(errController, errUsers); err != nil {
		return catalog.Change{}, err
	}
	if err := refuseIfInFile(tx, ref); err != nil {
		return catalog.Change{}, err
	}
	if controller == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	if len(users) > 0 {
		return catalog.Change{}, fault.New(fault.Conflict,
			"controller %s is in use; first take it out of the plans %s", ref.Name, strings.Join(users, ", "))
	}
	tx.Delete(controller)
	tx.Delete(&state.Failure{Row: store.Row{ID: ref.Name}})
	return catalog.Deletion(ref, &controller.Config)
}

// plansThatNeed lists the plans that name a controller, or whose running operation still does.
func plansThatNeed(tx *store.Tx, controller string) ([]string, error) {
	plans, errPlans := store.Select[state.Plan](tx.Peek(), nil)
	statuses, errStatuses := store.Select[state.Status](tx.Peek(), nil)
	ids := usersOf(controller, plans)
	usesIt := func(b engine.Binding) bool { return b.Controller == controller }
	for _, row := range statuses {
		op := row.Status.Operation
		if op != nil && slices.ContainsFunc(op.Plan.Bindings(), usesIt) {
			ids = append(ids, row.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(errPlans, errStatuses)
}
