package failover

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Kinds returns what this service brings to `apply`, `get`, `delete` and `find`.
func (s *Service) Kinds() catalog.Group {
	plans := catalog.Kind{
		Names:    catalog.Names{Name: spec.KindPlan, Plural: "plans", Aliases: []string{"plan", "availabilityplans"}},
		Columns:  []string{"STATE", "OWNER", "EPOCH", "SITES", "REMARKS"},
		List:     listOf(s.Plans.List, planItem),
		Delete:   s.deleter.plan,
		Schema:   spec.PlanSchema(),
		StoredIn: state.PlansTable,
		Target:   func(ref catalog.Ref) identity.Target { return identity.Plan(ref.Name) },
	}
	controllers := catalog.Kind{
		Names:    catalog.Names{Name: spec.KindController, Plural: "controllers"},
		Columns:  []string{"TYPE", "SITE", "REACH", "STATE", "REASON"},
		List:     listOf(s.Controllers.List, controllerItem),
		Delete:   s.deleter.controller,
		Schema:   spec.ControllerSchema(),
		StoredIn: state.ControllersTable,
	}
	types := catalog.Kind{
		Names:   catalog.Names{Name: "ControllerType", Plural: "controllertypes"},
		Columns: []string{"CAPABILITIES", "WHAT"},
		List:    listOf(s.Controllers.Types, typeItem),
	}
	attention := catalog.Kind{
		Names:   catalog.Names{Name: "Attention", Plural: "attention"},
		Columns: []string{"KIND", "WHAT"},
		List:    listOf(s.Attention.List, concernItem),
	}
	operations := catalog.Kind{
		Names:   catalog.Names{Name: "Operation", Plural: "operations"},
		Columns: []string{"KIND", "SITE", "STATE", "STARTED", "TRIGGER", "TOOK", "REASON"},
		List:    listOf(s.Operations.All, operationItem),
	}
	st := s.Plans.store
	return catalog.Group{
		Kinds:   []catalog.Kind{plans, controllers, types, attention, operations},
		Applier: s.applier,
		Finder:  catalog.NameFinder(namesOnly(st, plans), namesOnly(st, controllers), types),
	}
}

// listOf makes a kind's List from a function that returns all its objects.
func listOf[T any](
	all func(context.Context) ([]T, error), itemOf func(T) catalog.Item,
) func(ctx context.Context, namespace, name string) ([]catalog.Item, error) {
	return func(ctx context.Context, _, name string) ([]catalog.Item, error) {
		objects, err := all(ctx)
		return catalog.Items(objects, name, itemOf), err
	}
}

// namesOnly returns a kind for a search, which need not read every plan as `get` does.
func namesOnly(st *store.Store, kind catalog.Kind) catalog.Kind {
	kind.List = listOf(state.IDs(st, kind.StoredIn), func(id string) catalog.Item { return catalog.Item{Name: id} })
	return kind
}

func planItem(p *Plan) catalog.Item {
	var sites []string
	for _, site := range p.Sites {
		sites = append(sites, site.Site+"="+string(site.State))
	}
	epoch := strconv.FormatUint(p.Epoch, 10)
	return catalog.Item{
		Name:     p.ID,
		Labels:   p.Config.Labels,
		Object:   &p.PlanView,
		Declared: spec.Printed[wire.PlanConfig]{Kind: spec.KindPlan, Config: p.Config},
		Cells:    []string{string(p.State), p.Owner, epoch, strings.Join(sites, ","), strings.Join(p.Attention, " ")},
	}
}

func operationItem(o *wire.PlanOperation) catalog.Item {
	took := ""
	if o.EndedAt != nil {
		took = o.EndedAt.Sub(o.StartedAt).Round(time.Millisecond).String()
	}
	return catalog.Item{Name: fmt.Sprintf("%s.%d", o.Plan, o.Number), Object: o, Cells: []string{
		string(o.Kind), o.Site, string(o.State), o.StartedAt.Format(time.RFC3339), o.Report.Trigger, took, o.Reason,
	}}
}

func controllerItem(c *Controller) catalog.Item {
	return catalog.Item{
		Name:     c.ID,
		Labels:   c.Config.Labels,
		Object:   &c.ControllerView,
		Declared: spec.Printed[wire.ControllerConfig]{Kind: spec.KindController, Category: c.Category, Config: c.Config},
		Cells:    []string{c.Type(), c.Site(), strings.Join(c.Reach(), ","), string(c.State), c.Reason},
	}
}

func typeItem(t *driver.Type) catalog.Item {
	var capabilities []string
	for _, offer := range t.Offers {
		capabilities = append(capabilities, offer.ID)
	}
	return catalog.Item{Name: t.Name, Object: t, Cells: []string{strings.Join(capabilities, ","), t.Help}}
}

func concernItem(c *wire.Concern) catalog.Item {
	return catalog.Item{Name: c.Name, Object: c, Cells: []string{c.Kind, c.Text}}
}
