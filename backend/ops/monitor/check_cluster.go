package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"holdfast/backend/base/fault"
	"holdfast/backend/failover"
	"holdfast/backend/wire"
)

func (m *Monitor) checkQuorum(ctx context.Context, f *findings) error {
	status, err := m.Cluster.Status(ctx)
	if err == nil {
		f.judgeQuorum(status)
	}
	return err
}

func (f *findings) judgeQuorum(status *wire.ClusterStatus) {
	if !status.Quorum {
		f.add(Failed, "Bring a missing node back. If most are gone for good, see `holdfast cluster recover --help`.", "%s",
			sentence(status.Trouble))
	}
	voters := 0
	atSite := map[string]int{}
	for _, node := range status.Nodes {
		if node.Voter {
			voters++
			atSite[node.Site]++
		}
		if !node.Reachable {
			f.add(Warned, "Start it and check its cluster port, or run `holdfast cluster remove "+node.Name+"`.",
				"Node %s at site %s is %s.", node.Name, node.Site, node.State())
		}
	}
	for _, site := range slices.Sorted(maps.Keys(atSite)) {
		if voters > 1 && voters-atSite[site] <= voters/2 {
			f.add(Warned, "Spread three or five voters over three sites; one may be a small witness.",
				"Losing site %s would lose quorum.", site)
		}
	}
	differs := func(n *wire.Member) bool { return n.Version != status.Nodes[0].Version }
	if at := slices.IndexFunc(status.Nodes, differs); at >= 0 {
		first, other := status.Nodes[0], status.Nodes[at]
		f.add(Warned, "Finish the upgrade, one node at a time.", "Node %s runs %s, and node %s runs %s.", first.Name,
			first.Version, other.Name, other.Version)
	}
	switch {
	case len(*f) > 0:
	case voters == 1:
		f.pass("This node is a cluster of one. Automatic failover takes three.")
	default:
		f.pass("Node %s leads %d voters, with %d to spare.", status.Leader, voters, status.Spare)
	}
}

// checkControllers does as `controller check` does, for each that is enabled.
func (m *Monitor) checkControllers(ctx context.Context, f *findings) error {
	all, err := m.Failover.Controllers.List(ctx)
	all = slices.DeleteFunc(all, func(c *failover.Controller) bool { return c.State == wire.ControllerDisabled })
	troubles := make([]findings, len(all))
	var checks errgroup.Group
	checks.SetLimit(32)
	for i, controller := range all {
		checks.Go(func() error { troubles[i] = m.checkController(ctx, controller); return nil })
	}
	_ = checks.Wait() // each check keeps its own outcome
	*f = slices.Concat(troubles...)
	switch {
	case len(*f) > 0 || err != nil:
	case len(all) == 0:
		f.pass("None is enabled.")
	default:
		f.pass("%d of %[1]d answer every node that may call them.", len(all))
	}
	return err
}

// checkController gives the worst that is wrong with it, if anything.
func (m *Monitor) checkController(ctx context.Context, c *failover.Controller) (f findings) {
	remedy := "Run `holdfast controller check " + c.ID +
		"` for the details. Check its address and credentials on that node."
	seen, err := m.Failover.Controllers.Check(ctx, c.ID, "")
	if err != nil {
		f.add(Failed, remedy, "Controller %s cannot be checked: %s.", c.ID, fault.Public(err).Message)
		return f
	}
	for _, result := range []string{Failed, Warned} {
		if at := slices.IndexFunc(seen, func(one *wire.ControllerFinding) bool { return one.Result == result }); at >= 0 {
			f.add(result, remedy, "Controller %s, from node %s: %s.", c.ID, seen[at].Node,
				cmp.Or(seen[at].Detail, seen[at].Check))
			break
		}
	}
	return f
}
