package failover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// fenceChecksAtOnce spares a device that takes few sessions.
const fenceChecksAtOnce = 4

// checkFences compares each of a controller's fences with its site. A fence that is bound to the wrong thing,
// such as a spare outlet, answers as well as a good one. Only its site shows that it is wrong.
func (c *Controllers) checkFences(ctx context.Context, controller *Controller) ([]*wire.ControllerFinding, error) {
	voters := state.Voters(ctx, c.cluster)
	snapshot, err := c.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var checks []fenceCheck
	for _, id := range controller.Plans {
		p := snapshot.Plan(id)
		if p == nil {
			continue
		}
		for _, b := range p.PlanRow.Resolved.Bindings() {
			if b.Controller == controller.ID && b.Role == driver.RoleFence {
				checks = append(checks, fenceCheck{c.dispatcher, snapshot.Graph, voters, p, b})
			}
		}
	}
	findings := make([]*wire.ControllerFinding, len(checks))
	var checking errgroup.Group
	checking.SetLimit(fenceChecksAtOnce)
	for i, check := range checks {
		checking.Go(func() error {
			findings[i] = check.run(ctx)
			return ctx.Err()
		})
	}
	if err := checking.Wait(); err != nil {
		return nil, err
	}
	return findings, snapshot.Err()
}

// fenceCheck is the check of one fence.
type fenceCheck struct {
	dispatcher *dispatch.Dispatcher
	graph      *state.Graph
	voters     []engine.Voter
	plan       *state.PlanState
	fence      engine.Binding
}

func (f fenceCheck) run(ctx context.Context) *wire.ControllerFinding {
	node, seen := f.observe(ctx, f.fence)
	finding := &wire.ControllerFinding{Node: node, Finding: driver.Finding{
		Check:  "agrees with its site",
		About:  strings.TrimSpace(f.fence.Capability + " " + f.fence.Resource),
		Result: driver.Passed,
	}}
	name := fmt.Sprintf("fence %s of plan %s", f.fence.ID, f.plan.PlanRow.ID)
	if seen.State == driver.Unknown {
		finding.Result = driver.Failed
		finding.Detail = fmt.Sprintf("%s cannot be observed: %s", name, seen.Detail)
		return finding
	}
	// Behind any other class of fence, the site may well run.
	if seen.State != driver.Fenced || f.fence.Class != driver.Compute {
		return finding
	}
	if sign := f.signOfLife(ctx); sign != "" {
		finding.Result = driver.Failed
		finding.Detail = fmt.Sprintf("%s reads fenced, but at site %s %s; check the fence's resource",
			name, f.fence.Site, sign)
	}
	return finding
}

// signOfLife says how the fence's site is seen to run, or returns "".
func (f fenceCheck) signOfLife(ctx context.Context) string {
	site, _ := f.plan.PlanRow.Resolved.Site(f.fence.Site)
	for _, b := range slices.Concat(site.With(driver.RoleSwitchover), site.With(driver.RoleHealth)) {
		_, seen := f.observe(ctx, b)
		if seen.State == driver.Active || seen.State == driver.Healthy {
			return fmt.Sprintf("%s is %s", b.ID, seen.State)
		}
	}
	return ""
}

// observe tries the nodes that may call a binding's controller, until one can tell.
func (f fenceCheck) observe(ctx context.Context, b engine.Binding) (node string, seen driver.Answer) {
	seen = driver.Answer{State: driver.Unknown, Detail: "no node that may call its controller answers"}
	for _, voter := range f.voters {
		if !voter.Reached || !f.graph.MayCall(b.Controller, voter) {
			continue
		}
		node, seen = voter.Name, f.dispatcher.Observe(ctx, f.plan, b, voter.Name)
		if seen.State != driver.Unknown {
			break
		}
	}
	return node, seen
}
