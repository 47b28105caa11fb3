package failover

import (
	"context"
	"slices"
	"strings"

	"holdfast/backend/access/team"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

// This file keeps a team to its own plans, and those from what other teams' plans bind. What a plan had before stays
// allowed, as an operator of everything may have put it there.

// ChecksScopes implements catalog.SelfChecking.
func (*applier) ChecksScopes() {}

// mayApply lets a team's file hold its own plans. It may restate controllers, which only an admin can change.
func mayApply(ctx context.Context, entries spec.Entries) error {
	who := identity.From(ctx)
	if who.IsTeam() && len(who.Granted().Plans) == 0 {
		return identity.Require(ctx, identity.Operator, "apply plans and controllers")
	}
	for _, entry := range entries.Plans {
		// One with no id is refused as a mistake.
		if id := entry.Config.ID; id != "" {
			if err := identity.RequireOn(ctx, "change plans", identity.Plan(id)); err != nil {
				return err
			}
		}
	}
	return nil
}

// planOfRequest reads the plan from the subject of an attestation, an override or a retirement.
func planOfRequest(request *approval.Request) []identity.Target {
	plan, _, _ := strings.Cut(strings.TrimPrefix(request.Subject, spec.KindPlan+" "), " ")
	return []identity.Target{identity.Plan(plan)}
}

// mayCall lets a team ask the controllers that its plans use, or that are kept for them.
func (c *Controllers) mayCall(ctx context.Context, id, action string) error {
	who := identity.From(ctx)
	if !who.IsTeam() {
		return identity.Require(ctx, identity.Operator, action)
	}
	bindings, err := team.Read(c.store.Reader(ctx))
	if err != nil {
		return err
	}
	plans := bindings.KeptFor(id)
	if controller, err := c.Get(ctx, id); err == nil {
		plans = append(plans, controller.Plans...)
	}
	if slices.ContainsFunc(plans, func(plan string) bool { return who.Operates(identity.Plan(plan)) }) {
		return nil
	}
	return identity.Require(ctx, identity.Operator, action+" that no plan of yours uses")
}

func (s *staging) checkBorders(ctx context.Context) error {
	who := identity.From(ctx)
	if !who.IsTeam() {
		return nil
	}
	bindings, err := team.Read(s.tx)
	if err != nil {
		return err
	}
	isAnothers := func(plan string) bool { return !who.Operates(identity.Plan(plan)) }
	for _, entry := range s.input.Plans {
		id := entry.Config.ID
		added, trespass := spec.Additions(id, s.before, s.after, s.types, isAnothers)
		if trespass != "" {
			return forbid(id, "%s", trespass)
		}
		for _, b := range added {
			keptFor := bindings.KeptFor(b.Controller)
			if len(keptFor) > 0 && !slices.Contains(keptFor, id) {
				return forbid(id, "controller %s is kept for the plans %s", b.Controller, strings.Join(keptFor, ", "))
			}
			controller := s.after.Controllers[b.Controller]
			if controller != nil && controller.Config.Type == s.protected.Type && !who.Operates(identity.ControlPlane) {
				return forbid(id, "its binding %s would hold the ControlPlane back, which is not your team's", b.ID)
			}
		}
		if err := checkNames(who, s.stored[id], entry.Config); err != nil {
			return err
		}
		if err := s.checkImpliedHosts(who, s.stored[id], entry.Config); err != nil {
			return err
		}
	}
	return nil
}

// checkNames refuses a new dependency on another team's plan, which could then not be deleted, and a new claim that
// another team's host carries the plan, which would then take no change by itself.
func checkNames(who identity.Identity, before, after wire.PlanConfig) error {
	for _, dependency := range after.DependsOn {
		isSame := func(was wire.DependencyConfig) bool { return was.ID == dependency.ID }
		if !who.Operates(identity.Plan(dependency.ID)) && !slices.ContainsFunc(before.DependsOn, isSame) {
			return forbid(after.ID, "it would depend on plan %s, which is another team's", dependency.ID)
		}
	}
	for _, instance := range after.Instances {
		isSame := func(was wire.InstanceConfig) bool { return was.Host == instance.Host }
		if instance.Host == "" || slices.ContainsFunc(before.Instances, isSame) {
			continue
		}
		namespace, _, isWhole := strings.Cut(instance.Host, "/")
		if !isWhole || !who.Operates(identity.Namespace(namespace)) {
			return forbid(after.ID, "its host %s must be written NAMESPACE/NAME, and be your team's", instance.Host)
		}
	}
	return nil
}

// checkImpliedHosts refuses the same claim by an instance that has no host, whose resource's name then stands for one.
func (s *staging) checkImpliedHosts(who identity.Identity, before, after wire.PlanConfig) error {
	for _, instance := range after.Instances {
		name := impliedHost(instance)
		isSame := func(was wire.InstanceConfig) bool { return impliedHost(was) == name }
		if name == "" || slices.ContainsFunc(before.Instances, isSame) {
			continue
		}
		hosts, err := s.findHosts(s.tx.Peek(), name)
		if err != nil {
			return err
		}
		for _, host := range hosts {
			if namespace, _, _ := strings.Cut(host, "/"); !who.Operates(identity.Namespace(namespace)) {
				return forbid(after.ID, "its resource %s has the name of IpamHost %s, which is another team's, "+
					"so instance %s needs a host of your own", name, host, instance.ID)
			}
		}
	}
	return nil
}

func impliedHost(instance wire.InstanceConfig) string {
	if instance.Host != "" || instance.Resource == nil {
		return ""
	}
	return instance.Resource.Resource
}

func forbid(plan, format string, args ...any) error {
	return fault.New(fault.Forbidden, "plan %s: "+format+"; an operator of everything can make this change",
		append([]any{plan}, args...)...)
}
