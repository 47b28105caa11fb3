package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// This file holds the rules about how a plan's parts fit together, and fit the cluster.

// checkFences refuses a site that no failover could prove stopped.
// It warns of a site whose fences an outage would put out of reach.
func (r *resolver) checkFences(at Place, plan *engine.Plan, site engine.Site, instance wire.InstanceConfig) {
	at = at.Key("bindings")
	required := site.Required(driver.RoleFence)
	switch {
	case r.unsure:
		return
	case len(required) == 0:
		at.Problem("site %s has no required fence, so nothing could prove that it has stopped; "+
			"add a binding with role: fence and required: true", site.Name)
		return
	case !slices.ContainsFunc(required, plan.Confirms):
		at.Problem("the plan has compute fences, so only they confirm a site, and site %s requires none; "+
			"make one required, or set fencing.allow_network_only_fencing", site.Name)
	}
	if !site.Has(driver.RoleSwitchover) && !plan.Fencing.UnfenceOnPromote {
		at.Warn("nothing can promote site %s; add a switchover binding, or set fencing.unfence_on_promote", site.Name)
	}

	ownDomain := r.networkDomainOf(instance)
	isRemote := func(from string) bool { return from != "" && from != site.Name }
	onlyLocal, onlyOwnDomain := true, ownDomain != ""
	for _, b := range instance.Bindings {
		if b.Role != driver.RoleFence || !b.Required {
			continue
		}
		config := r.controllers[b.Controller].Config
		if slices.ContainsFunc(config.Sites(), isRemote) {
			onlyLocal = false
		}
		if cmp.Or(b.NetworkDomain, config.NetworkDomain) != ownDomain {
			onlyOwnDomain = false
		}
	}
	if onlyLocal {
		at.Warn("site %s can be fenced only by its own nodes, which its outage takes too; "+
			"give its fences' controllers a reach", site.Name)
	}
	if onlyOwnDomain {
		at.Warn("every required fence of site %s is in the resource's own network domain, %s; "+
			"if that network fails, the site cannot be fenced", site.Name, ownDomain)
	}
}

// networkDomainOf returns the network of an instance's resource, or else of what tells its role or health.
func (r *resolver) networkDomainOf(instance wire.InstanceConfig) (domain string) {
	if instance.Resource != nil && r.controllers[instance.Resource.Controller] != nil {
		domain = r.controllers[instance.Resource.Controller].Config.NetworkDomain
	}
	for _, b := range instance.Bindings {
		if b.Role == driver.RoleSwitchover || b.Role == driver.RoleHealth {
			domain = cmp.Or(domain, b.NetworkDomain, r.controllers[b.Controller].Config.NetworkDomain)
		}
	}
	return domain
}

// checkSupport refuses a setting that the site lacks the bindings for, and a binding that no setting uses.
func (r *resolver) checkSupport(at Place, plan *engine.Plan, site engine.Site) {
	self, health := plan.Fencing.SelfFence, plan.Automatic.Health
	switch {
	case r.unsure:
		return
	case plan.Fencing.NetworkOnly && len(site.Required(driver.RoleShield)) == 0:
		at.Problem("fencing.allow_network_only_fencing needs a required shield at every site, "+
			"and site %s has none", site.Name)
	case self.BacksFailover && !site.Has(driver.RoleDeadMan):
		at.Problem("fencing.self_fence.backs_failover needs a dead-man at every site, "+
			"as a dead node fences nothing; site %s has none", site.Name)
	case health == nil && site.Has(driver.RoleRecovery):
		at.Problem("a recovery binding needs failover.application_health, which says when to use it")
	case health != nil && !site.Has(driver.RoleHealth):
		at.Problem("failover.application_health needs a health binding at every site, and site %s has none", site.Name)
	}
	if !self.Enabled && site.Has(driver.RoleDeadMan) {
		at.Warn("without fencing.self_fence.enabled, "+
			"the dead-man of site %s is disarmed while the site owns the plan", site.Name)
	}
	isLocal := func(b engine.Binding) bool { return r.controllers[b.Controller].Config.CallableFrom(site.Name) }
	if self.Enabled && !slices.ContainsFunc(site.With(driver.RoleFence), isLocal) {
		at.Warn("site %s cannot fence itself, as its own nodes may call none of its fences", site.Name)
	}
	detection := plan.Automatic.Silence.Seconds()
	for _, b := range site.With(driver.RoleReadiness) {
		if plan.Automatic.Failover && b.MaxLagSeconds < detection {
			at.Warn("detecting an outage takes %g s, and %s accepts a lag of %g s; "+
				"unless replication is synchronous, an automatic failover to site %s will wait for an override",
				detection, b.ID, b.MaxLagSeconds, site.Name)
		}
	}
}

// CheckAgainstOthers checks a plan that has been resolved against itself, all plans and the cluster's voters.
func CheckAgainstOthers(at Place, plan *engine.Plan, all map[string]*engine.Plan, voters []engine.Voter) {
	checkFencesDiffer(at, plan)
	checkDependencies(at, plan, all)
	checkAgainstCluster(at, plan, voters)
}

// checkAgainstCluster only warns, since nodes come and go without an apply.
func checkAgainstCluster(at Place, plan *engine.Plan, voters []engine.Voter) {
	bySite, named := map[string]int{}, map[string]bool{}
	for _, voter := range voters {
		bySite[voter.Site]++
		named[voter.Name] = true
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		if len(voters)-bySite[site] <= len(voters)/2 {
			at.Key("sites").Warn("losing site %s loses the cluster its quorum, and then nothing fails over; "+
				"spread three voters over three sites", site)
		}
	}
	for i, site := range plan.Sites {
		at := at.Key("instances").Item(i)
		if bySite[site.Name] == 0 && (plan.Automatic.Failover || plan.Fencing.SelfFence.Enabled) {
			at.Key("site").Warn(
				"site %s has no voter, so its silence cannot be noticed, and it cannot fence itself", site.Name)
		}
		for j, b := range site.Bindings {
			for _, name := range b.StopsVoters {
				if !named[name] {
					at.Key("bindings").Item(j).Key("stops_voters").Warn("the cluster has no voter %s", name)
				}
			}
		}
	}
}

// checkDependencies wants each to exist, and none to lead back to the plan.
func checkDependencies(at Place, plan *engine.Plan, all map[string]*engine.Plan) {
	for i, d := range plan.DependsOn {
		at := at.Key("depends_on").Item(i)
		other := all[d.ID]
		if other == nil {
			at.Key("id").unknown("plan", d.ID, slices.Sorted(maps.Keys(all)))
			continue
		}
		if path := pathBetween(d.ID, plan.ID, all, map[string]bool{}); path != nil {
			at.Key("id").Problem("this makes a cycle, in which no plan could move first: %s → %s",
				plan.ID, strings.Join(path, " → "))
		}
		for _, site := range plan.Sites {
			if _, shared := other.Site(site.Name); d.SameSite && !shared {
				at.Key("same_site").Warn(
					"plan %s has no site %s, so this plan can never move there", d.ID, site.Name)
			}
		}
	}
}

func pathBetween(from, to string, all map[string]*engine.Plan, visited map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	if visited[from] || all[from] == nil {
		return nil
	}
	visited[from] = true
	for _, d := range all[from].DependsOn {
		if rest := pathBetween(d.ID, to, all, visited); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

// checkFencesDiffer refuses a fence that would also stop another of the plan's sites.
func checkFencesDiffer(at Place, plan *engine.Plan) {
	siteOf := map[string]string{}
	for i, site := range plan.Sites {
		for _, b := range site.With(driver.RoleFence) {
			key := Fingerprint([]any{b.Target(), b.Capability, b.Params})
			if other, taken := siteOf[key]; taken && other != site.Name {
				at.Key("instances").Item(i).Key("bindings").Problem(
					"fence %s acts on the same resource as a fence of site %s, "+
						"so it would stop both sites; check its resource", b.ID, other)
			}
			siteOf[key] = site.Name
		}
	}
}

// SecondFormat is the first cluster format in which every node knows never_promote, priority and fail_over_when_dead,
// and the operations rebuild and restart.
const SecondFormat = 2

// CheckFormat refuses a setting that a node of the cluster would ignore, as it runs an older version.
func CheckFormat(at Place, config *wire.PlanConfig, format uint64) {
	const message = "takes every node to run this version of Holdfast; finish the upgrade first"
	if format >= SecondFormat {
		return
	}
	if len(config.Labels) > 0 {
		at.Key("labels").Problem(message)
	}
	if config.Failover.FailOverWhenDead {
		at.Key("failover").Key("fail_over_when_dead").Problem(message)
	}
	for i, instance := range config.Instances {
		at := at.Key("instances").Item(i)
		switch {
		case instance.NeverPromote:
			at.Key("never_promote").Problem(message)
		case instance.Priority != 0:
			at.Key("priority").Problem(message)
		}
	}
}
