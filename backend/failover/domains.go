package failover

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file is what plans mean for the other domains.

// reserve keeps the addresses that a plan moves between hosts from being given to one.
func (a staging) reserve(tx *store.Tx, at place, plan *engine.Plan, id string, controllers map[string]*controllerRow) {
	var moved []netip.Addr
	for _, b := range plan.Services {
		if addr, err := netip.ParseAddr(b.Resource); err == nil && controllers[b.Controller] != nil && a.types[controllers[b.Controller].Config.Type].Spread {
			moved = append(moved, addr)
		}
	}
	if err := a.reserveAddresses(tx, id, moved); err != nil {
		at.key("service").problem("%v", err)
	}
}

// ActiveInstance is where a plan runs now.
type ActiveInstance struct {
	Plan, Site string
	// Hosts are the names that its machine may go by.
	Hosts []string
	// Standby is a site that the plan could switch over to, or "".
	Standby string
}

// ActiveInstances lists those of all plans. It is for the node's own use.
func (s *Service) ActiveInstances(ctx context.Context) (all []ActiveInstance, _ error) {
	graph, err := s.graphs.Get(ctx)
	if err != nil {
		return nil, err
	}
	view := s.newView(ctx, graph)
	for _, id := range graph.ids {
		p := view.plan(id)
		if p == nil {
			continue
		}
		active := ActiveInstance{Plan: id, Site: p.Status.Owner}
		for _, instance := range p.row.Config.Instances {
			site, _ := p.row.Resolved.Site(instance.Site)
			if known := p.Status.Site(site.Name); site.Name == active.Site {
				active.Hosts = hostsOf(instance, graph)
			} else if known != nil && known.State == engine.Standby && site.Has(driver.RoleSwitchover) {
				active.Standby = cmp.Or(active.Standby, site.Name)
			}
		}
		all = append(all, active)
	}
	return all, view.err
}

func hostsOf(instance InstanceConfig, graph *planGraph) (names []string) {
	if instance.Host != "" {
		return []string{instance.Host}
	} else if instance.Resource != nil {
		names = append(names, instance.Resource.Resource)
	}
	for _, b := range instance.Bindings {
		if controller := graph.controllers[b.Controller]; controller != nil {
			names = append(names, controller.nodes()...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
