package failover

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// resolver checks one plan against the controllers, and turns it into what the engine runs.
type resolver struct {
	controllers map[string]*controllerRow
	types       map[string]driver.Type
	sites       []string
	bindingIDs  names
	// unsure is set when a binding's class is not known. The rules about classes then keep quiet.
	unsure bool
}

func resolvePlan(at place, config *PlanConfig, controllers map[string]*controllerRow, types map[string]driver.Type) *engine.Plan {
	r := &resolver{controllers: controllers, types: types, sites: config.Sites, bindingIDs: names{}}
	plan := &engine.Plan{
		ID: config.ID, Fingerprint: fingerprint(config), Fencing: resolveFencing(at.key("fencing"), config.Fencing),
		Automatic: resolveAutomation(at.key("failover"), config.Failover), DependsOn: resolveDependencies(at.key("depends_on"), config.DependsOn),
		Override: resolveOverride(at.key("readiness_override"), config.ReadinessOverride),
	}
	checkSites(at, config)
	for i, instance := range config.Instances {
		plan.Sites = append(plan.Sites, r.site(at.key("instances").item(i), instance))
	}
	for i, binding := range config.Service {
		binding.Role = cmp.Or(binding.Role, driver.RoleService)
		if binding.Role != driver.RoleService {
			at.key("service").item(i).key("role").problem("only service bindings move with the owner; put this one in an instance")
			continue
		}
		plan.Services = append(plan.Services, r.binding(at.key("service").item(i), "", binding))
	}
	for i, site := range plan.Sites {
		r.checkFences(at.key("instances").item(i), plan, site, config.Instances[i])
		r.checkSupport(at.key("instances").item(i).key("bindings"), plan, site)
	}
	return plan
}

// checkSites wants one instance at each of two or more sites.
func checkSites(at place, config *PlanConfig) {
	if len(config.Sites) < 2 {
		at.key("sites").problem("list at least two sites")
	}
	sites, instanceIDs, instanceSites := names{}, names{}, names{}
	for i, site := range config.Sites {
		sites.claim(at.key("sites").item(i), site)
		if !slices.ContainsFunc(config.Instances, func(instance InstanceConfig) bool { return instance.Site == site }) {
			at.key("sites").item(i).problem("no instance is at site %q; add one, or remove the site", site)
		}
	}
	for i, instance := range config.Instances {
		at := at.key("instances").item(i)
		instanceIDs.claim(at.key("id"), instance.ID)
		if slices.Contains(config.Sites, instance.Site) {
			instanceSites.claim(at.key("site"), instance.Site)
		} else {
			at.key("site").unknown("site of the plan", instance.Site, config.Sites)
		}
	}
}

func (r *resolver) site(at place, instance InstanceConfig) engine.Site {
	if resource := instance.Resource; resource != nil {
		r.controller(at.key("resource.controller"), resource.Controller)
		if resource.Resource == "" {
			at.key("resource.resource").problem("is missing; give the resource's id on the controller")
		}
	}
	site := engine.Site{Name: instance.Site, Instance: instance.ID}
	for i, binding := range instance.Bindings {
		at := at.key("bindings").item(i)
		if binding.Resource == "" && instance.Resource != nil && instance.Resource.Controller == binding.Controller && r.takesResource(binding) {
			binding.Resource = instance.Resource.Resource
		}
		switch {
		case binding.Role == driver.RoleService:
			at.key("role").problem("a service binding moves with the owner; put it in the plan's service list")
		case slices.Contains(driver.Roles, binding.Role):
			site.Bindings = append(site.Bindings, r.binding(at, instance.Site, binding))
		default:
			r.unsure = true
			at.key("role").unknown("role", string(binding.Role), []string{"fence", "shield", "readiness", "health", "recovery", "switchover", "dead-man"})
		}
	}
	return site
}

func (r *resolver) controller(at place, id string) *controllerRow {
	controller := r.controllers[id]
	if controller == nil {
		at.unknown("registered controller", id, slices.Sorted(maps.Keys(r.controllers)))
	}
	return controller
}

func (r *resolver) binding(at place, site string, b BindingConfig) engine.Binding {
	r.bindingIDs.claim(at.key("id"), b.ID)
	if b.Required && b.Role != driver.RoleFence && b.Role != driver.RoleShield {
		at.key("required").problem("only a fence or a shield can be required or not; remove this")
	}
	if b.Mode != "" && b.Role != driver.RoleShield {
		at.key("mode").problem("only a shield has a mode; remove this")
	}
	if len(b.StopsVoters) > 0 && b.Role != driver.RoleFence {
		at.key("stops_voters").problem("only a fence stops voters; remove this")
	}
	at.key("mode").checkChoice(cmp.Or(b.Mode, "unproven"), "unproven", "always")
	resolved := engine.Binding{
		ID: b.ID, Label: b.Label, Site: site, Role: b.Role, Required: b.Required, Always: b.Mode == "always", StopsVoters: b.StopsVoters,
		Controller: b.Controller, Capability: b.Capability, Resource: b.Resource, Params: r.paramsOf(b),
	}
	switch b.Role {
	case driver.RoleReadiness:
		resolved.MaxLagSeconds = numberIn(at, resolved.Params, "max_lag_seconds")
		resolved.RelaxAfter = time.Duration(numberIn(at, resolved.Params, "relax_after_seconds") * float64(time.Second))
	case driver.RoleService:
		for _, key := range []string{"ttl", "ttl_seconds"} {
			if ttl, _ := strconv.ParseFloat(string(resolved.Params[key]), 64); ttl > longTTL {
				at.key("params").key(key).warn("clients may go to the old owner for %g s after a failover; %d or less is usual", ttl, longTTL)
			}
		}
	}
	capability, found := r.capability(at, b)
	if r.unsure = r.unsure || !found; found {
		r.checkAgainstOffer(at, b, resolved.Params)
	}
	if b.Role == driver.RoleFence {
		resolved.Class = capability.Class
	}
	return resolved
}

// offer returns what a built-in type says of a binding's capability.
func (r *resolver) offer(b BindingConfig) (driver.Offer, bool) {
	if controller := r.controllers[b.Controller]; controller != nil {
		return r.types[controller.Config.Type].Offer(b.Capability)
	}
	return driver.Offer{}, false
}

func (r *resolver) takesResource(b BindingConfig) bool {
	offer, builtIn := r.offer(b)
	return !builtIn || offer.Resource != nil
}

func (r *resolver) checkAgainstOffer(at place, b BindingConfig, params driver.Params) {
	offer, builtIn := r.offer(b)
	if !builtIn {
		return
	}
	if err := offer.ResourceProblem(b.Resource); err != nil {
		at.key("resource").problem("%v", err)
	}
	checkParamNames(at.key("params"), b.Params, offer)
	for _, field := range offer.Params {
		if err := params.Problem(field, r.sites); err != nil {
			at.key("params").key(field.Name).problem("%v", err)
		}
	}
}

const longTTL = 60

// paramsOf lays a binding's params over its capability's config.
func (r *resolver) paramsOf(b BindingConfig) map[string]json.RawMessage {
	if controller := r.controllers[b.Controller]; controller != nil && len(controller.Config.capability(b.Capability).Config) > 0 {
		params := maps.Clone(controller.Config.capability(b.Capability).Config)
		maps.Copy(params, b.Params)
		return params
	}
	return b.Params
}

func numberIn(at place, params map[string]json.RawMessage, key string) (seconds float64) {
	if text, isSet := params[key]; isSet && (json.Unmarshal(text, &seconds) != nil || seconds < 0 || seconds > longestSetting) {
		at.key("params").key(key).problem("must be a number of seconds, from 0 to a year")
	}
	return seconds
}

func (r *resolver) capability(at place, b BindingConfig) (capability driver.Capability, found bool) {
	controller := r.controller(at.key("controller"), b.Controller)
	if controller == nil {
		return capability, false
	}
	capability, found = controller.Manifest.Capability(b.Capability)
	switch {
	case controller.Config.capability(b.Capability).ID == "":
		var enabled []string
		for _, c := range controller.Config.Capabilities {
			enabled = append(enabled, c.ID)
		}
		at.key("capability").unknown("capability that controller "+b.Controller+" enables", b.Capability, enabled)
	case controller.Manifest == nil && !controller.Config.enabled():
		at.key("controller").problem("controller %s has never been enabled, so what it can do is not known; enable it", b.Controller)
	case !found: // the controller's own entry has the problem
	case !slices.Contains(capability.Roles, b.Role):
		at.key("role").problem("capability %s cannot be a %s; its roles are %v", b.Capability, b.Role, capability.Roles)
	default:
		return capability, true
	}
	return capability, false
}
