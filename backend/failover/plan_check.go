package failover

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"holdfast/backend/driver"
	"holdfast/backend/failover/engine"
)

// resolver checks one plan against the controllers, and turns it into what the engine runs.
type resolver struct {
	controllers map[string]*controllerRow
	bindingIDs  names
	// unsure is set when a binding's class is not known. The rules about classes then keep quiet.
	unsure bool
}

func resolvePlan(at place, config *PlanConfig, controllers map[string]*controllerRow) *engine.Plan {
	r := &resolver{controllers: controllers, bindingIDs: names{}}
	plan := &engine.Plan{Fencing: resolveFencing(at.key("fencing"), config.Fencing)}
	if config.Failover != nil && config.Failover.AutomaticFailover {
		at.key("failover.automatic_failover").problem(noAutomaticFailover)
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
	}
	return plan
}

func resolveFencing(at place, f FencingConfig) engine.Fencing {
	at.key("success").checkChoice(cmp.Or(f.Success, "ALL"), "ALL", "ANY")
	at.key("execution").checkChoice(cmp.Or(f.Execution, "SEQUENTIAL"), "SEQUENTIAL", "PARALLEL")
	at.key("on_drift").checkChoice(cmp.Or(f.OnDrift, "alert"), "alert", "fence")
	at.key("return_to_standby").checkChoice(cmp.Or(f.ReturnToStandby, "manual"), "manual", "automatic")
	for key, isSet := range map[string]bool{
		"allow_network_only_fencing": f.AllowNetworkOnlyFencing,
		"boots_fenced":               f.BootsFenced,
		"return_to_standby":          f.ReturnToStandby == "automatic",
	} {
		if isSet {
			at.key(key).problem("this is not supported yet; remove it")
		}
	}
	if f.Escalate != nil && f.Success != "ANY" {
		at.key("escalate").warn("has no effect unless success is ANY")
	}
	duration := func(key string, seconds *float64, fallback time.Duration) time.Duration {
		if seconds != nil && (*seconds < 0.01 || *seconds > longestSetting) {
			at.key(key).problem("must be from 0.01 seconds to a year; leave it out for %.0f", fallback.Seconds())
		}
		return secondsOr(seconds, fallback)
	}
	duration("debt_alert_after_seconds", f.DebtAlertAfterSeconds, FencingConfig{}.debtAlertAfter())
	return engine.Fencing{
		Any: f.Success == "ANY", Parallel: f.Execution == "PARALLEL", Escalate: f.Escalate == nil || *f.Escalate,
		UnfenceOnPromote: f.UnfenceOnPromote, FenceOnDrift: f.OnDrift == "fence",
		FenceTimeout:     duration("fence_timeout_seconds", f.FenceTimeoutSeconds, 5*time.Second),
		VerifyTimeout:    duration("verify_timeout_seconds", f.VerifyTimeoutSeconds, 5*time.Second),
		SecondaryTimeout: duration("secondary_application_timeout_seconds", f.SecondaryApplicationTimeoutSeconds, 10*time.Second),
		Recheck:          duration("recheck_seconds", f.RecheckSeconds, time.Minute),
	}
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
		switch binding.Role {
		case driver.RoleFence, driver.RoleSwitchover, driver.RoleReadiness:
			site.Bindings = append(site.Bindings, r.binding(at, instance.Site, binding))
		case driver.RoleService:
			at.key("role").problem("a service binding moves with the owner; put it in the plan's service list")
		case driver.RoleShield, driver.RoleHealth, driver.RoleRecovery, driver.RoleDeadMan:
			at.key("role").problem("%s bindings are not supported yet; remove this one", binding.Role)
		default:
			r.unsure = true
			at.key("role").unknown("role", string(binding.Role), []string{"fence", "readiness", "switchover"})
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
	if b.Required && b.Role != driver.RoleFence {
		at.key("required").problem("only a fence can be required or not; remove this")
	}
	resolved := engine.Binding{
		ID: b.ID, Label: b.Label, Site: site, Role: b.Role, Required: b.Required,
		Controller: b.Controller, Capability: b.Capability, Resource: b.Resource, Params: b.Params,
	}
	if lag, isSet := b.Params["max_lag_seconds"]; isSet && b.Role == driver.RoleReadiness {
		if json.Unmarshal(lag, &resolved.MaxLagSeconds) != nil || resolved.MaxLagSeconds < 0 {
			at.key("params.max_lag_seconds").problem("must be a number of seconds, 0 or more")
		}
	}
	capability, found := r.capability(at, b)
	r.unsure = r.unsure || !found
	if b.Role == driver.RoleFence {
		resolved.Class = capability.Class
	}
	return resolved
}

func (r *resolver) capability(at place, b BindingConfig) (capability driver.Capability, found bool) {
	controller := r.controller(at.key("controller"), b.Controller)
	if controller == nil {
		return capability, false
	}
	capability, found = controller.Manifest.Capability(b.Capability)
	switch {
	case !controller.Config.enables(b.Capability):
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

// checkFences refuses a site that no failover could prove stopped, and warns of one that an outage would put out of reach.
func (r *resolver) checkFences(at place, plan *engine.Plan, site engine.Site, instance InstanceConfig) {
	required := site.RequiredFences()
	switch {
	case r.unsure:
		return
	case len(required) == 0:
		at.key("bindings").problem("site %s has no required fence, so nothing could prove that it has stopped; add a binding with role: fence and required: true", site.Name)
		return
	case !slices.ContainsFunc(required, plan.Confirms):
		at.key("bindings").problem("the plan has compute fences, so only they confirm a site, and site %s requires none; make one required", site.Name)
	}
	if len(site.With(driver.RoleSwitchover)) == 0 && !plan.Fencing.UnfenceOnPromote {
		at.key("bindings").warn("nothing can promote site %s; add a switchover binding, or set fencing.unfence_on_promote", site.Name)
	}

	onlyLocal, sharedDomain := true, ""
	if instance.Resource != nil && r.controllers[instance.Resource.Controller] != nil {
		sharedDomain = r.controllers[instance.Resource.Controller].Config.NetworkDomain
	}
	for _, b := range instance.Bindings {
		if b.Role != driver.RoleFence || !b.Required {
			continue
		}
		config := r.controllers[b.Controller].Config
		elsewhere := func(from string) bool { return from != "" && from != site.Name }
		onlyLocal = onlyLocal && !elsewhere(config.Site) && !slices.ContainsFunc(config.Reach, elsewhere)
		if cmp.Or(b.NetworkDomain, config.NetworkDomain) != sharedDomain {
			sharedDomain = ""
		}
	}
	if onlyLocal {
		at.key("bindings").warn("site %s can be fenced only by its own nodes, which its outage takes too; give its fences' controllers a reach", site.Name)
	}
	if sharedDomain != "" {
		at.key("bindings").warn("every required fence of site %s is in the resource's own network domain, %s; if that network fails, the site cannot be fenced", site.Name, sharedDomain)
	}
}
