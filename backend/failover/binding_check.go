package failover

import (
	"cmp"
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

// bindingChecksAtOnce spares a device that takes few sessions.
const bindingChecksAtOnce = 4

// checkBindings compares each of a controller's fences and services with its plan, however many there are.
func (c *Controllers) checkBindings(ctx context.Context, controller *Controller) ([]*wire.ControllerFinding, error) {
	voters := state.Voters(ctx, c.cluster)
	snapshot, err := c.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var checks []bindingCheck
	for _, id := range controller.Plans {
		p := snapshot.Plan(id)
		if p == nil {
			continue
		}
		for _, b := range p.PlanRow.Resolved.Bindings() {
			if b.Controller == controller.ID && (b.Role == driver.RoleFence || b.Role == driver.RoleService) {
				checks = append(checks, bindingCheck{c.dispatcher, snapshot.Graph, voters, p, b})
			}
		}
	}
	findings := make([]*wire.ControllerFinding, len(checks))
	var checking errgroup.Group
	checking.SetLimit(bindingChecksAtOnce)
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

// bindingCheck is the check of one fence or service.
type bindingCheck struct {
	dispatcher *dispatch.Dispatcher
	graph      *state.Graph
	voters     []engine.Voter
	plan       *state.PlanState
	binding    engine.Binding
}

func (f bindingCheck) run(ctx context.Context) *wire.ControllerFinding {
	if f.binding.Role == driver.RoleService {
		return f.checkService(ctx)
	}
	return f.checkFence(ctx)
}

// passed returns the finding that stands unless the check finds a fault.
func (f bindingCheck) passed(node, check string) *wire.ControllerFinding {
	about := strings.TrimSpace(f.binding.Capability + " " + f.binding.Resource)
	return &wire.ControllerFinding{Node: node, Finding: driver.Finding{Check: check, About: about, Result: driver.Passed}}
}

func (f bindingCheck) checkService(ctx context.Context) *wire.ControllerFinding {
	node, seen := f.observe(ctx, f.binding)
	finding := f.passed(node, "can point at every site")
	name := fmt.Sprintf("service %s of plan %s", f.binding.ID, f.plan.PlanRow.ID)
	if seen.State == driver.Unknown {
		finding.Result, finding.Detail = driver.Failed, fmt.Sprintf("%s cannot be observed: %s", name, seen.Detail)
	}
	for _, site := range f.plan.PlanRow.Resolved.ServedBy(f.binding) {
		if why := cmp.Or(seen.Unservable[site], seen.Obstacle); why != "" {
			finding.Result, finding.Detail = driver.Failed, fmt.Sprintf("%s cannot point at site %s: %s", name, site, why)
			break
		}
	}
	return finding
}

// checkFence asks the fence's site too. A fence that is bound to the wrong thing, such as a spare outlet,
// answers as well as a good one. Only its site shows that it is wrong.
func (f bindingCheck) checkFence(ctx context.Context) *wire.ControllerFinding {
	node, seen := f.observe(ctx, f.binding)
	finding := f.passed(node, "agrees with its site")
	name := fmt.Sprintf("fence %s of plan %s", f.binding.ID, f.plan.PlanRow.ID)
	if seen.State == driver.Unknown {
		finding.Result = driver.Failed
		finding.Detail = fmt.Sprintf("%s cannot be observed: %s", name, seen.Detail)
		return finding
	}
	if seen.Obstacle != "" {
		finding.Result, finding.Detail = driver.Failed, fmt.Sprintf("%s would stay %s: %s", name, seen.State, seen.Obstacle)
		return finding
	}
	// Behind any other class of fence, the site may well run.
	if seen.State != driver.Fenced || f.binding.Class != driver.Compute {
		return finding
	}
	if sign := f.signOfLife(ctx); sign != "" {
		finding.Result = driver.Failed
		finding.Detail = fmt.Sprintf("%s reads fenced, but at site %s %s; check the fence's resource",
			name, f.binding.Site, sign)
	}
	return finding
}

// signOfLife says how the fence's site is seen to run, or returns "".
func (f bindingCheck) signOfLife(ctx context.Context) string {
	site, _ := f.plan.PlanRow.Resolved.Site(f.binding.Site)
	for _, b := range slices.Concat(site.With(driver.RoleSwitchover), site.With(driver.RoleHealth)) {
		_, seen := f.observe(ctx, b)
		if seen.State == driver.Active || seen.State == driver.Healthy {
			return fmt.Sprintf("%s is %s", b.ID, seen.State)
		}
	}
	return ""
}

// observe tries the nodes that may call a binding's controller, until one can tell.
func (f bindingCheck) observe(ctx context.Context, b engine.Binding) (node string, seen driver.Answer) {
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
