package failover

import (
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
)

// Protected describes what nodes keep running by themselves, unless a plan holds them back: their ControlPlanes.
type Protected struct {
	// Type is that of the controllers through which a plan does so.
	Type string
	// IsOn reports whether a node has one.
	IsOn func(tx *store.Tx, node string) bool
}

// nodesOf gives the site of each node that a plan holds back.
func (p Protected) nodesOf(plan *engine.Plan, controllers map[string]*controllerRow) map[string]string {
	sites := map[string]string{}
	for _, b := range plan.Bindings() {
		if c := controllers[b.Controller]; c != nil && c.Config.Type == p.Type {
			for _, node := range c.Config.nodes() {
				sites[node] = b.Site
			}
		}
	}
	return sites
}

// checkRelease refuses to let go of a node that would then start its own beside another's.
func (p Protected) checkRelease(tx *store.Tx, plan string, before, after map[string]string) error {
	having := slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(node string) bool { return !p.IsOn(tx, node) })
	for _, node := range having {
		if _, held := after[node]; !held && len(having) > 1 {
			return fault.New(fault.Refused, "plan %s is what keeps the ControlPlanes of the nodes %s from running at once; first delete those that are not to run, with `holdfast controlplane delete --node NODE`",
				plan, strings.Join(having, " and "))
		}
	}
	return nil
}

// Protector names the plan that holds this node back, if any, and the node's site in it. It needs no quorum.
func (s *Service) Protector(ctx context.Context) (plan, site string, _ error) {
	var found []string
	err := s.store.View(ctx, func(r store.Reader) error {
		controllers, err := readControllers(r)
		// Most nodes have no such controller, and a repair should not wait for all plans to be read.
		if err != nil || !slices.ContainsFunc(slices.Collect(maps.Values(controllers)), func(c *controllerRow) bool { return c.Config.Type == s.config.Protected.Type }) {
			return err
		}
		plans, err := store.Select[planRow](r, nil)
		for _, p := range plans {
			if at, held := s.config.Protected.nodesOf(p.Resolved, controllers)[s.cluster.Name()]; held {
				plan, site, found = p.ID, at, append(found, p.ID)
			}
		}
		return err
	})
	if len(found) > 1 {
		err = fault.New(fault.Conflict, "the plans %s all protect it; keep one", strings.Join(found, " and "))
	}
	return plan, site, err
}
