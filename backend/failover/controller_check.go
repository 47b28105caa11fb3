package failover

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

const (
	mostProbes = 20
	// guessedTimeoutSeconds is for a probe that no plan gives a timeout.
	guessedTimeoutSeconds = 5
)

// Check runs the read-only part of the conformance suite on a controller, from every node that may call it.
// It observes the named resource, or else the bindings that use the controller, or else what discovery lists.
func (c *Controllers) Check(ctx context.Context, id, resource string) ([]*wire.ControllerFinding, error) {
	if err := c.mayCall(ctx, id, "check a controller"); err != nil {
		return nil, err
	}
	controller, err := c.getCallable(ctx, id)
	if err != nil {
		return nil, err
	}
	findings, err := c.inspect(ctx, controller, resource)
	if err != nil || resource != "" {
		return findings, err
	}
	if reason := failsEverywhere(findings); reason != "" {
		c.markFailing(ctx, id, reason)
	}
	bindings, err := c.checkBindings(ctx, controller)
	return append(findings, bindings...), err
}

func (c *Controllers) inspect(
	ctx context.Context, controller *Controller, resource string,
) ([]*wire.ControllerFinding, error) {
	probes, err := c.probes(ctx, controller, resource)
	if err != nil {
		return nil, err
	}
	return c.dispatcher.Inspect(ctx, &controller.Config, probes[:min(len(probes), mostProbes)])
}

// failsEverywhere gives the first failure, if the test has failed from each node that ran it.
func failsEverywhere(findings []*wire.ControllerFinding) (reason string) {
	failedAt := map[string]bool{}
	for _, found := range findings {
		if found.Result == driver.Failed {
			failedAt[found.Node] = true
			reason = cmp.Or(reason, strings.TrimPrefix(found.About+": "+found.Detail, ": "))
		}
	}
	passed := func(found *wire.ControllerFinding) bool { return !failedAt[found.Node] }
	if reason == "" || slices.ContainsFunc(findings, passed) {
		return ""
	}
	return "its test fails from every node: " + reason
}

// markFailing lets everyone see what one person's test has found. The leader then repeats the test until it passes.
func (c *Controllers) markFailing(ctx context.Context, id, reason string) {
	if !c.cluster.HasQuorum() {
		return
	}
	// The caller gets the findings, whether or not they can be stored.
	_ = c.store.Update(ctx, func(tx *store.Tx) error {
		row, err := store.Get[state.Controller](tx, id)
		if err != nil || row == nil {
			return err
		}
		return recordHealth(ctx, tx, row, state.Failure{Row: store.Row{ID: id}, Reason: reason})
	})
}

// retest gives the reason why a controller that is failing should stay so, although it answers.
func (c *Controllers) retest(ctx context.Context, id string) (reason string, _ error) {
	controller, err := c.getCallable(ctx, id)
	if err != nil || controller.State != wire.ControllerFailing {
		return "", err
	}
	findings, err := c.inspect(ctx, controller, "")
	return failsEverywhere(findings), err
}

func (c *Controllers) probes(ctx context.Context, controller *Controller, resource string) ([]driver.Call, error) {
	if resource != "" {
		probes := c.guessProbes(controller, []string{resource})
		if len(probes) == 0 {
			return nil, fault.New(fault.InvalidArgument, "no capability of controller %s takes that resource", controller.ID)
		}
		return probes, nil
	}
	probes, err := c.bindingProbes(ctx, controller)
	if err != nil || len(probes) > 0 {
		return probes, err
	}
	return c.guessProbes(controller, c.listedResources(ctx, controller)), nil
}

// bindingProbes returns an observation of each binding that uses the controller.
func (c *Controllers) bindingProbes(ctx context.Context, controller *Controller) (probes []driver.Call, _ error) {
	for _, id := range controller.Plans {
		p, err := c.cache.Plan(ctx, id)
		if err != nil {
			return nil, err
		}
		if p == nil {
			continue
		}
		for _, b := range p.PlanRow.Resolved.Bindings() {
			if b.Controller != controller.ID || b.Role == driver.RoleRecovery {
				continue
			}
			probes = append(probes, driver.Call{
				Capability: b.Capability, Resource: b.Resource, Params: b.Params, Role: b.Role,
				Plan: id, Site: cmp.Or(b.Site, p.Status.Owner), Owner: p.Status.Owner, Epoch: p.Status.Epoch,
				TimeoutSeconds: p.Plan.Fencing.VerifyTimeout.Seconds(),
			})
		}
	}
	return probes, nil
}

// listedResources returns what the controller lists, or else the empty resource, which some capabilities take.
func (c *Controllers) listedResources(ctx context.Context, controller *Controller) (resources []string) {
	listed, _ := c.dispatcher.Discover(ctx, &controller.Config) // the check asks too, and reports a failure
	for _, found := range listed {
		resources = append(resources, found.ID)
	}
	if len(c.guessProbes(controller, resources)) == 0 {
		return []string{""}
	}
	return resources
}

// guessProbes pairs each enabled capability with the resources that it takes.
func (c *Controllers) guessProbes(controller *Controller, resources []string) (probes []driver.Call) {
	for _, enabled := range controller.Config.Capabilities {
		capability, _ := controller.Manifest.Capability(enabled.ID)
		for _, resource := range resources {
			if !c.takes(controller, enabled.ID, resource) {
				continue
			}
			for _, role := range capability.Roles {
				if role == driver.RoleRecovery {
					continue
				}
				probes = append(probes, driver.Call{
					Capability: enabled.ID, Resource: resource, Params: enabled.Config, Role: role,
					Site: controller.Config.Site, TimeoutSeconds: guessedTimeoutSeconds,
				})
			}
		}
	}
	return probes
}

// takes reports whether a capability takes a resource. Of an external controller's, any that has a name is tried.
func (c *Controllers) takes(controller *Controller, capability, resource string) bool {
	offer, builtIn := c.types[controller.Config.Type].Offer(capability)
	if !builtIn {
		return resource != ""
	}
	return offer.ResourceProblem(resource) == nil
}
