package failover

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// ReserveAddresses makes some addresses the ones that a plan holds, or says who has one of them.
type ReserveAddresses func(ctx context.Context, tx *store.Tx, plan string, addresses []netip.Addr) error

// FindHosts returns the ids of the IpamHosts that go by a name, or by NAMESPACE/NAME.
type FindHosts func(r store.Reader, name string) ([]string, error)

// Hosts tells the other domains, and load balancers, what plans mean for a machine. It checks no role.
type Hosts struct {
	store *store.Store
	cache *state.Cache
	// node is this node's name, and site its site.
	node, site string
	protected  Protected
}

// ActiveInstance is where a plan runs now.
type ActiveInstance struct {
	Plan, Site string
	// Hosts are the names that its machine may go by.
	Hosts []string
	// Standby is a site that the plan could switch over to, or "".
	Standby string
}

// ActiveInstances lists those of all plans.
func (h *Hosts) ActiveInstances(ctx context.Context) (all []ActiveInstance, _ error) {
	snapshot, err := h.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range snapshot.Graph.Plans {
		if p := snapshot.Plan(id); p != nil {
			all = append(all, activeInstanceOf(p, snapshot.Graph))
		}
	}
	return all, snapshot.Err()
}

func activeInstanceOf(p *state.PlanState, graph *state.Graph) ActiveInstance {
	active := ActiveInstance{Plan: p.PlanRow.ID, Site: p.Status.Owner}
	for _, instance := range p.PlanRow.Config.Instances {
		if instance.Site == active.Site {
			active.Hosts = hostsOf(instance, graph)
			continue
		}
		site, _ := p.PlanRow.Resolved.Site(instance.Site)
		known := p.Status.Site(instance.Site)
		isStandby := known != nil && known.State == engine.Standby
		if active.Standby == "" && isStandby && site.Has(driver.RoleSwitchover) {
			active.Standby = site.Name
		}
	}
	return active
}

func hostsOf(instance wire.InstanceConfig, graph *state.Graph) (names []string) {
	if instance.Host != "" {
		return []string{instance.Host}
	}
	if instance.Resource != nil {
		names = append(names, instance.Resource.Resource)
	}
	for _, b := range instance.Bindings {
		if controller := graph.Controllers[b.Controller]; controller != nil {
			names = append(names, controller.Nodes()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Bindings lists what the plans and their running operations bind on this node's own controllers of a type.
// It needs no quorum.
func (h *Hosts) Bindings(ctx context.Context, controllerType string) (bindings []driver.Bound, _ error) {
	controllers, err := state.ReadControllers(h.store.Reader(ctx))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(controllers, func(_ string, c *state.Controller) bool {
		return c.Config.Type != controllerType || !slices.Contains(c.Config.Nodes(), h.node)
	})
	if len(controllers) == 0 {
		return nil, nil
	}
	snapshot, err := h.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range snapshot.Graph.Plans {
		p := snapshot.Plan(id)
		if p == nil {
			continue
		}
		for _, b := range slices.Concat(p.PlanRow.Resolved.Bindings(), p.Plan.Bindings()) {
			if controllers[b.Controller] != nil {
				bindings = append(bindings, boundOf(p, b))
			}
		}
	}
	return bindings, snapshot.Err()
}

func boundOf(p *state.PlanState, b engine.Binding) driver.Bound {
	bound := driver.Bound{ID: b.ID, Call: driver.Call{
		Capability: b.Capability, Resource: b.Resource, Params: b.Params, Plan: p.PlanRow.ID, Site: b.Site,
	}}
	if pause := p.Status.Pause; pause != nil {
		bound.PausedFor = pause.Left
	}
	bound.ReliedOn = isReliedOn(p.Status.Site(b.Site), b)
	return bound
}

// isReliedOn reports whether a fence or a shield was last seen on, or is out of sight at a site that counts as fenced.
func isReliedOn(site *engine.SiteStatus, b engine.Binding) bool {
	if site == nil {
		return false
	}
	return slices.ContainsFunc(site.Bindings, func(known engine.BindingStatus) bool {
		seen := driver.State(strings.ToLower(string(known.State)))
		unseen := seen == driver.Unknown && b.Role == driver.RoleFence && site.State == engine.SiteFenced
		return known.ID == b.ID && (seen == driver.Fenced || seen == driver.Raised || unseen)
	})
}

// Serves answers a load balancer, and needs neither an identity nor quorum. It reports whether clients should go
// to a site for writes, or else for reads. The site may be "" for this node's own.
func (h *Hosts) Serves(ctx context.Context, id, site string, writes bool) bool {
	graph, err := h.cache.Graph(ctx)
	if err != nil || !slices.Contains(graph.Plans, id) { // a stranger's names must not fill the cache
		return false
	}
	p, err := h.cache.Plan(ctx, id)
	if err != nil || p == nil {
		return false
	}
	site = cmp.Or(site, h.site)
	if writes {
		return p.Status.TakesWrites(site)
	}
	return p.Status.TakesReads(site)
}

// Protector names the plan that holds this node's ControlPlane back, if any, and the node's site in that plan.
// It needs no quorum.
func (h *Hosts) Protector(ctx context.Context) (plan, site string, _ error) {
	var found []string
	err := h.store.View(ctx, func(r store.Reader) error {
		controllers, err := state.ReadControllers(r)
		if err != nil {
			return err
		}
		// Most clusters have no such controller, and a repair should not wait for all plans to be read.
		protects := func(c *state.Controller) bool { return c.Config.Type == h.protected.Type }
		if !slices.ContainsFunc(slices.Collect(maps.Values(controllers)), protects) {
			return nil
		}
		plans, err := store.Select[state.Plan](r, nil)
		estate := state.EstateOf(controllers, plans)
		for _, p := range plans {
			nodes := h.protected.nodesOf(estate, p.ID)
			if at, held := nodes[h.node]; held {
				plan, site = p.ID, at
				found = append(found, p.ID)
			}
		}
		return err
	})
	if len(found) > 1 {
		err = fault.New(fault.Conflict, "the plans %s all protect it; keep one", strings.Join(found, " and "))
	}
	return plan, site, err
}
