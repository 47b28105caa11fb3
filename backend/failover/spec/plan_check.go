package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// resolver checks one plan against the controllers, and turns it into what the engine runs.
type resolver struct {
	controllers Controllers
	types       Types
	sites       []string
	bindingIDs  names
	// unsure is set when a binding's class is not known. The rules about classes then keep quiet.
	unsure bool
}

// Resolve checks a plan against the controllers, and fills in its defaults.
func Resolve(at Place, config *wire.PlanConfig, controllers Controllers, types Types) *engine.Plan {
	r := &resolver{controllers: controllers, types: types, sites: config.Sites, bindingIDs: names{}}
	plan := &engine.Plan{
		ID:          config.ID,
		Fingerprint: Fingerprint(config),
		Fencing:     resolveFencing(at.Key("fencing"), config.Fencing),
		Automatic:   resolveAutomation(at.Key("failover"), config.Failover),
		DependsOn:   resolveDependencies(at.Key("depends_on"), config.DependsOn),
		Override:    resolveOverride(at.Key("readiness_override"), config.ReadinessOverride),
	}
	checkSites(at, config)
	for i, instance := range config.Instances {
		plan.Sites = append(plan.Sites, r.site(at.Key("instances").Item(i), instance))
	}
	for i, binding := range config.Service {
		at := at.Key("service").Item(i)
		binding.Role = cmp.Or(binding.Role, driver.RoleService)
		if binding.Role != driver.RoleService {
			at.Key("role").Problem("only service bindings move with the owner; put this one in an instance")
			continue
		}
		plan.Services = append(plan.Services, r.binding(at, "", binding))
	}
	for i, site := range plan.Sites {
		r.checkFences(at.Key("instances").Item(i), plan, site, config.Instances[i])
		r.checkSupport(at.Key("instances").Item(i).Key("bindings"), plan, site)
	}
	return plan
}

// checkSites wants one instance at each of two or more sites.
func checkSites(at Place, config *wire.PlanConfig) {
	if len(config.Sites) < 2 {
		at.Key("sites").Problem("list at least two sites")
	}
	mayOwn := func(instance wire.InstanceConfig) bool { return !instance.NeverPromote }
	if len(config.Instances) > 0 && !slices.ContainsFunc(config.Instances, mayOwn) {
		at.Key("instances").Problem("every site is set to never_promote, so none could own the plan")
	}
	sites, instanceIDs, instanceSites := names{}, names{}, names{}
	for i, site := range config.Sites {
		sites.claim(at.Key("sites").Item(i), site)
		isHere := func(instance wire.InstanceConfig) bool { return instance.Site == site }
		if !slices.ContainsFunc(config.Instances, isHere) {
			at.Key("sites").Item(i).Problem("no instance is at site %q; add one, or remove the site", site)
		}
	}
	for i, instance := range config.Instances {
		at := at.Key("instances").Item(i)
		instanceIDs.claim(at.Key("id"), instance.ID)
		if slices.Contains(config.Sites, instance.Site) {
			instanceSites.claim(at.Key("site"), instance.Site)
		} else {
			at.Key("site").unknown("site of the plan", instance.Site, config.Sites)
		}
	}
}

var siteRoles = []string{"fence", "shield", "readiness", "health", "recovery", "switchover", "dead-man"}

func (r *resolver) site(at Place, instance wire.InstanceConfig) engine.Site {
	if resource := instance.Resource; resource != nil {
		r.controller(at.Key("resource.controller"), resource.Controller)
		if resource.Resource == "" {
			at.Key("resource.resource").Problem("is missing; give the resource's id on the controller")
		}
	}
	site := engine.Site{
		Name: instance.Site, Instance: instance.ID, NeverPromote: instance.NeverPromote, Priority: instance.Priority,
	}
	if instance.NeverPromote && instance.Priority != 0 {
		at.Key("priority").Problem("has no meaning for a site that is never promoted; remove this, or never_promote")
	}
	for i, binding := range instance.Bindings {
		at := at.Key("bindings").Item(i)
		sameController := instance.Resource != nil && instance.Resource.Controller == binding.Controller
		if binding.Resource == "" && sameController && r.takesResource(binding) {
			binding.Resource = instance.Resource.Resource
		}
		switch {
		case binding.Role == driver.RoleService:
			at.Key("role").Problem("a service binding moves with the owner; put it in the plan's service list")
		case slices.Contains(driver.Roles, binding.Role):
			site.Bindings = append(site.Bindings, r.binding(at, instance.Site, binding))
		default:
			r.unsure = true
			at.Key("role").unknown("role", string(binding.Role), siteRoles)
		}
	}
	return site
}

func (r *resolver) controller(at Place, id string) *Controller {
	controller := r.controllers[id]
	if controller == nil {
		at.unknown("registered controller", id, slices.Sorted(maps.Keys(r.controllers)))
	}
	return controller
}

func (r *resolver) binding(at Place, site string, b wire.BindingConfig) engine.Binding {
	r.bindingIDs.claim(at.Key("id"), b.ID)
	if b.Required && b.Role != driver.RoleFence && b.Role != driver.RoleShield {
		at.Key("required").Problem("only a fence or a shield can be required or not; remove this")
	}
	if b.Mode != "" && b.Role != driver.RoleShield {
		at.Key("mode").Problem("only a shield has a mode; remove this")
	}
	if len(b.StopsVoters) > 0 && b.Role != driver.RoleFence {
		at.Key("stops_voters").Problem("only a fence stops voters; remove this")
	}
	at.Key("mode").checkChoice(cmp.Or(b.Mode, "unproven"), "unproven", "always")
	resolved := engine.Binding{
		ID: b.ID, Label: b.Label, Site: site, Role: b.Role,
		Required: b.Required, Always: b.Mode == "always", StopsVoters: b.StopsVoters,
		Controller: b.Controller, Capability: b.Capability, Resource: b.Resource, Params: r.paramsOf(b),
	}
	switch b.Role {
	case driver.RoleReadiness:
		resolved.MaxLagSeconds = secondsIn(at, resolved.Params, "max_lag_seconds")
		relaxAfter := secondsIn(at, resolved.Params, "relax_after_seconds")
		resolved.RelaxAfter = time.Duration(relaxAfter * float64(time.Second))
	case driver.RoleService:
		warnOfLongTTL(at.Key("params"), resolved.Params)
	}
	capability, found := r.capability(at, b)
	if found {
		r.checkAgainstOffer(at, b, resolved.Params)
	} else {
		r.unsure = true
	}
	if b.Role == driver.RoleFence {
		resolved.Class = capability.Class
	}
	return resolved
}

// offer returns what a controller's type or manifest says of a binding's capability.
func (r *resolver) offer(b wire.BindingConfig) (driver.Offer, bool) {
	if controller := r.controllers[b.Controller]; controller != nil {
		return r.types[controller.Config.Type].OfferOf(controller.Manifest, b.Capability)
	}
	return driver.Offer{}, false
}

func (r *resolver) takesResource(b wire.BindingConfig) bool {
	offer, known := r.offer(b)
	return !known || offer.Resource != nil
}

func (r *resolver) checkAgainstOffer(at Place, b wire.BindingConfig, params driver.Params) {
	offer, known := r.offer(b)
	if !known {
		return
	}
	if err := offer.ResourceProblem(b.Resource); err != nil {
		at.Key("resource").Problem("%v", err)
	}
	checkParamNames(at.Key("params"), b.Params, offer)
	for _, field := range offer.Params {
		if err := params.Problem(field, r.sites); err != nil {
			at.Key("params").Key(field.Name).Problem("%v", err)
		}
	}
	if offer.Check == nil {
		return
	}
	if err := offer.Check(b.Resource, params); err != nil {
		at.Problem("%v", err)
	}
}

const longTTL = 60

func warnOfLongTTL(at Place, params driver.Params) {
	for _, key := range []string{"ttl", "ttl_seconds"} {
		ttl, err := strconv.ParseFloat(string(params[key]), 64)
		if err == nil && ttl > longTTL {
			at.Key(key).Warn(
				"clients may go to the old owner for %g s after a failover; %d or less is usual", ttl, longTTL)
		}
	}
}

// paramsOf lays a binding's params over its capability's config.
func (r *resolver) paramsOf(b wire.BindingConfig) map[string]json.RawMessage {
	controller := r.controllers[b.Controller]
	if controller == nil {
		return b.Params
	}
	params := maps.Clone(controller.Config.Capability(b.Capability).Config)
	if len(params) == 0 {
		return b.Params
	}
	maps.Copy(params, b.Params)
	return params
}

func secondsIn(at Place, params map[string]json.RawMessage, key string) (seconds float64) {
	text, isSet := params[key]
	if !isSet {
		return 0
	}
	err := json.Unmarshal(text, &seconds)
	if err != nil || seconds < 0 || seconds > LongestSetting {
		at.Key("params").Key(key).Problem("must be a number of seconds, from 0 to a year")
	}
	return seconds
}

func (r *resolver) capability(at Place, b wire.BindingConfig) (capability driver.Described, found bool) {
	controller := r.controller(at.Key("controller"), b.Controller)
	if controller == nil {
		return capability, false
	}
	capability, found = controller.Manifest.Capability(b.Capability)
	switch {
	case controller.Config.Capability(b.Capability).ID == "":
		var enabled []string
		for _, c := range controller.Config.Capabilities {
			enabled = append(enabled, c.ID)
		}
		at.Key("capability").unknown("capability that controller "+b.Controller+" enables", b.Capability, enabled)
	case controller.Manifest == nil && !controller.Config.IsEnabled():
		at.Key("controller").Problem(
			"controller %s has never been enabled, so what it can do is not known; enable it", b.Controller)
	case !found: // the controller's own entry has the problem
	case !slices.Contains(capability.Roles, b.Role):
		at.Key("role").Problem(
			"capability %s cannot be a %s; its roles are %v", b.Capability, b.Role, capability.Roles)
	default:
		return capability, true
	}
	return capability, false
}
