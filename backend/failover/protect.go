package failover

import (
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/spec"
)

// Protected describes what nodes keep running by themselves, unless a plan holds them back: their ControlPlanes.
type Protected struct {
	// Type is that of the controllers through which a plan does so.
	Type string
	// IsOn reports whether a node has one.
	IsOn func(tx *store.Tx, node string) bool
}

// nodesOf gives the site of each node that a plan holds back. A plan that is not in the estate holds none.
func (p Protected) nodesOf(estate spec.Estate, id string) map[string]string {
	plan := estate.Plans[id]
	if plan == nil {
		return nil
	}
	sites := map[string]string{}
	for _, b := range plan.Bindings() {
		controller := estate.Controllers[b.Controller]
		if controller == nil || controller.Config.Type != p.Type {
			continue
		}
		for _, node := range controller.Config.Nodes() {
			sites[node] = b.Site
		}
	}
	return sites
}

// checkRelease refuses a change that lets go of a node which would then start its ControlPlane beside another's.
func (p Protected) checkRelease(tx *store.Tx, plan string, before, after spec.Estate) error {
	var deployed []string
	for _, node := range slices.Sorted(maps.Keys(p.nodesOf(before, plan))) {
		if p.IsOn(tx, node) {
			deployed = append(deployed, node)
		}
	}
	if len(deployed) < 2 {
		return nil
	}
	stillHeld := p.nodesOf(after, plan)
	for _, node := range deployed {
		if _, held := stillHeld[node]; !held {
			return fault.New(fault.Refused,
				"plan %s is what keeps the ControlPlanes of the nodes %s from running at once; "+
					"first delete those that are not to run, with `holdfast controlplane delete --node NODE`",
				plan, strings.Join(deployed, " and "))
		}
	}
	return nil
}
