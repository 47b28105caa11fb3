package failover

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

var (
	//go:embed fields/AvailabilityPlan.txt
	planFields string
	//go:embed fields/Controller.txt
	controllerFields string
)

// kinds returns plans and controllers, for `get` and `delete`.
func (s *Service) kinds() []catalog.Kind {
	return []catalog.Kind{{
		Names:   catalog.Names{Name: kindPlan, Plural: "plans", Aliases: []string{"plan", "availabilityplans"}},
		Columns: []string{"STATE", "OWNER", "EPOCH", "SITES", "REMARKS"},
		List: func(ctx context.Context, _, id string) ([]catalog.Item, error) {
			plans, err := s.Plans(ctx)
			return catalog.Items(plans, id, planItem), err
		},
		Delete: s.deletePlan,
		Schema: manifest.SchemaOf(printed[PlanConfig]{}, planFields), StoredIn: PlansTable,
	}, {
		Names:   catalog.Names{Name: kindController, Plural: "controllers"},
		Columns: []string{"TYPE", "SITE", "REACH", "STATE", "REASON"},
		List: func(ctx context.Context, _, id string) ([]catalog.Item, error) {
			controllers, err := s.Controllers(ctx)
			return catalog.Items(controllers, id, func(c *ControllerView) catalog.Item {
				declared := printed[ControllerConfig]{Kind: kindController, Category: c.Category, Config: c.Config}
				return catalog.Item{Name: c.ID, Object: c, Declared: declared, Cells: []string{c.Type(), c.Site(), strings.Join(c.Reach(), ","), string(c.State), c.Reason}}
			}), err
		},
		Delete: deleteController,
		Schema: manifest.SchemaOf(printed[ControllerConfig]{}, controllerFields), StoredIn: ControllersTable,
	}, {
		Names:   catalog.Names{Name: "ControllerType", Plural: "controllertypes"},
		Columns: []string{"CAPABILITIES", "WHAT"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			types, err := s.Types(ctx)
			return catalog.Items(types, name, typeItem), err
		},
	}}
}

// search is the catalog's Finder. To list plans or controllers is to read every plan, so it reads their ids alone.
func (s *Service) search(ctx context.Context, text string) ([]*catalog.Match, error) {
	kinds := s.kinds()
	for i, kind := range kinds {
		if kind.StoredIn != "" {
			kinds[i].List = func(ctx context.Context, _, _ string) ([]catalog.Item, error) {
				ids, err := s.idsIn(kind.StoredIn)(ctx)
				return catalog.Items(ids, "", func(id string) catalog.Item { return catalog.Item{Name: id} }), err
			}
		}
	}
	return catalog.NameFinder(kinds...)(ctx, text)
}

// Types lists the types of controller, each with its fields and capabilities.
func (s *Service) Types(ctx context.Context) (types []*driver.Type, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read the types of controller"); err != nil {
		return nil, err
	}
	for _, controllerType := range s.config.Types {
		types = append(types, &controllerType)
	}
	return types, nil
}

func typeItem(t *driver.Type) catalog.Item {
	var capabilities []string
	for _, offer := range t.Offers {
		capabilities = append(capabilities, offer.ID)
	}
	return catalog.Item{Name: t.Name, Object: t, Cells: []string{strings.Join(capabilities, ","), t.Help}}
}

func planItem(p *PlanView) catalog.Item {
	var sites []string
	for _, site := range p.Sites {
		sites = append(sites, site.Site+"="+string(site.State))
	}
	remarks := strings.Join(p.Attention, " ")
	return catalog.Item{Name: p.ID, Object: p, Declared: printed[PlanConfig]{Kind: kindPlan, Config: p.Config}, Cells: []string{string(p.State), p.Owner, strconv.FormatUint(p.Epoch, 10), strings.Join(sites, ","), remarks}}
}

func (s *Service) deletePlan(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	plan, status, err := readPlan(tx, ref.Name)
	if err != nil {
		return catalog.Change{}, err
	}
	tx.Guard(configGuard)
	controllers, err := readControllers(tx.Peek())
	held := s.config.Protected.nodesOf(plan.Resolved, controllers)
	if err := cmp.Or(err, refuseIfFiled(tx, ref), checkDeletable(tx, plan, status.Status), s.config.Protected.checkRelease(tx, plan.ID, held, nil)); err != nil {
		return catalog.Change{}, err
	}
	for _, site := range plan.Config.Sites {
		auth.RevokeScope(tx, leaseScope(plan.ID, site))
	}
	supersedeWords(tx, plan.ID)
	tx.Delete(&drillRow{Row: store.Row{ID: plan.ID}})
	operations, errOperations := store.Select[Operation](tx, store.Match{"plan": plan.ID})
	for _, operation := range operations {
		tx.Delete(operation)
	}
	status.Status = status.Status.Reset()
	status.Status.Debts, status.Status.Pause = nil, nil
	tx.Put(status)
	tx.Delete(plan)
	tx.Fail(s.config.ReserveAddresses(ctx, tx, plan.ID, nil))
	diff, errDiff := manifest.Diff(&plan.Config, nil)
	return catalog.Change{
		Ref: ref, Action: catalog.Deleted, Diff: diff, NeedsTwo: weakened(plan.Resolved, &engine.Plan{}),
		Notes: []string{"Its sites, fences and services stay as they are, and nothing watches them any more."},
	}, errors.Join(errOperations, errDiff)
}

// checkDeletable lets a blocked plan go: when its controllers are gone for good, that is the last way out.
func checkDeletable(tx *store.Tx, plan *planRow, status engine.Status) error {
	others, err := store.Select[planRow](tx.Peek(), nil)
	for _, other := range others {
		if slices.ContainsFunc(other.Resolved.DependsOn, func(d engine.Dependency) bool { return d.ID == plan.ID }) {
			return fault.New(fault.Conflict, "plan %s depends on plan %s; take that dependency out first", other.ID, plan.ID)
		}
	}
	switch armed := armedDeadMen(status, plan.Resolved); {
	case status.State == engine.Blocked:
	case status.Operation != nil:
		return fault.New(fault.Refused, "%s is under way; wait for it to end", status.Operation)
	case len(armed) > 0:
		return fault.New(fault.Refused, "the dead-man %s is armed, and would trip; first set fencing.self_fence.enabled to false, which disarms it", armed[0].ID)
	}
	return err
}

func deleteController(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	if err := identity.Require(ctx, identity.Admin, "delete controllers"); err != nil {
		return catalog.Change{}, err
	}
	tx.Guard(configGuard)
	controller, errController := store.Get[controllerRow](tx, ref.Name)
	users, errUsers := plansThatNeed(tx, ref.Name)
	switch err := cmp.Or(errController, errUsers, refuseIfFiled(tx, ref)); {
	case err != nil:
		return catalog.Change{}, err
	case controller == nil:
		return catalog.Change{}, catalog.NotFound(ref)
	case len(users) > 0:
		return catalog.Change{}, fault.New(fault.Conflict, "controller %s is in use; first take it out of the plans %s", ref.Name, strings.Join(users, ", "))
	}
	tx.Delete(controller)
	tx.Delete(&failureRow{Row: store.Row{ID: ref.Name}})
	diff, err := manifest.Diff(&controller.Config, nil)
	return catalog.Change{Ref: ref, Action: catalog.Deleted, Diff: diff}, err
}

// plansThatNeed lists the plans that name a controller, or whose running operation still does.
func plansThatNeed(tx *store.Tx, controller string) ([]string, error) {
	plans, errPlans := store.Select[planRow](tx.Peek(), nil)
	statuses, errStatuses := store.Select[statusRow](tx.Peek(), nil)
	ids := usersOf(controller, plans)
	for _, row := range statuses {
		op := row.Status.Operation
		if op != nil && slices.ContainsFunc(op.Plan.Bindings(), func(b engine.Binding) bool { return b.Controller == controller }) {
			ids = append(ids, row.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(errPlans, errStatuses)
}
