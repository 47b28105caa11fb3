package failover

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file holds the rules about how a plan's parts fit together, and fit the cluster.

// checkFences refuses a site that no failover could prove stopped, and warns of one that an outage would put out of reach.
func (r *resolver) checkFences(at place, plan *engine.Plan, site engine.Site, instance InstanceConfig) {
	required := site.Required(driver.RoleFence)
	switch {
	case r.unsure:
		return
	case len(required) == 0:
		at.key("bindings").problem("site %s has no required fence, so nothing could prove that it has stopped; add a binding with role: fence and required: true", site.Name)
		return
	case !slices.ContainsFunc(required, plan.Confirms):
		at.key("bindings").problem("the plan has compute fences, so only they confirm a site, and site %s requires none; make one required, or set fencing.allow_network_only_fencing", site.Name)
	}
	if len(site.With(driver.RoleSwitchover)) == 0 && !plan.Fencing.UnfenceOnPromote {
		at.key("bindings").warn("nothing can promote site %s; add a switchover binding, or set fencing.unfence_on_promote", site.Name)
	}

	onlyLocal, sharedDomain := true, ""
	// The site's own network is that of its resource, or else of what tells its role or health.
	for _, b := range instance.Bindings {
		if b.Role == driver.RoleSwitchover || b.Role == driver.RoleHealth {
			sharedDomain = cmp.Or(sharedDomain, b.NetworkDomain, r.controllers[b.Controller].Config.NetworkDomain)
		}
	}
	if instance.Resource != nil && r.controllers[instance.Resource.Controller] != nil {
		sharedDomain = cmp.Or(r.controllers[instance.Resource.Controller].Config.NetworkDomain, sharedDomain)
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

// checkSupport refuses a setting that the site lacks the bindings for, and a binding that no setting uses.
func (r *resolver) checkSupport(at place, plan *engine.Plan, site engine.Site) {
	self, health := plan.Fencing.SelfFence, plan.Automatic.Health
	switch {
	case r.unsure:
		return
	case plan.Fencing.NetworkOnly && len(site.Required(driver.RoleShield)) == 0:
		at.problem("fencing.allow_network_only_fencing needs a required shield at every site, and site %s has none", site.Name)
	case self.BacksFailover && !site.Has(driver.RoleDeadMan):
		at.problem("fencing.self_fence.backs_failover needs a dead-man at every site, as a dead node fences nothing; site %s has none", site.Name)
	case health == nil && site.Has(driver.RoleRecovery):
		at.problem("a recovery binding needs failover.application_health, which says when to use it")
	case health != nil && !site.Has(driver.RoleHealth):
		at.problem("failover.application_health needs a health binding at every site, and site %s has none", site.Name)
	}
	if !self.Enabled && site.Has(driver.RoleDeadMan) {
		at.warn("without fencing.self_fence.enabled, the dead-man of site %s is disarmed while the site owns the plan", site.Name)
	}
	if self.Enabled && !slices.ContainsFunc(site.With(driver.RoleFence), func(b engine.Binding) bool { return r.controllers[b.Controller].Config.callableFrom(site.Name) }) {
		at.warn("site %s cannot fence itself, as its own nodes may call none of its fences", site.Name)
	}
	for _, b := range site.With(driver.RoleReadiness) {
		if detection := plan.Automatic.Silence.Seconds(); plan.Automatic.Failover && b.MaxLagSeconds < detection {
			at.warn("detecting an outage takes %g s, and %s accepts a lag of %g s; unless replication is synchronous, an automatic failover to site %s will wait for an override",
				detection, b.ID, b.MaxLagSeconds, site.Name)
		}
	}
}

// checkAgainstCluster only warns, since nodes come and go without an apply.
func checkAgainstCluster(at place, plan *engine.Plan, voters []cluster.Voter) {
	bySite, named := map[string]int{}, map[string]bool{}
	for _, voter := range voters {
		bySite[voter.Site]++
		named[voter.Name] = true
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		if len(voters)-bySite[site] <= len(voters)/2 {
			at.key("sites").warn("losing site %s loses the cluster its quorum, and then nothing fails over; spread three voters over three sites", site)
		}
	}
	for i, site := range plan.Sites {
		at := at.key("instances").item(i)
		if bySite[site.Name] == 0 && (plan.Automatic.Failover || plan.Fencing.SelfFence.Enabled) {
			at.key("site").warn("site %s has no voter, so its silence cannot be noticed, and it cannot fence itself", site.Name)
		}
		for j, b := range site.Bindings {
			for _, name := range b.StopsVoters {
				if !named[name] {
					at.key("bindings").item(j).key("stops_voters").warn("the cluster has no voter %s", name)
				}
			}
		}
	}
}

// checkDependencies wants each to exist, and none to lead back to the plan.
func checkDependencies(at place, plan *engine.Plan, all map[string]*engine.Plan) {
	for i, d := range plan.DependsOn {
		at, other := at.key("depends_on").item(i), all[d.ID]
		if other == nil {
			at.key("id").unknown("plan", d.ID, slices.Sorted(maps.Keys(all)))
			continue
		}
		if path := pathBetween(d.ID, plan.ID, all, map[string]bool{}); path != nil {
			at.key("id").problem("this makes a cycle, in which no plan could move first: %s → %s", plan.ID, strings.Join(path, " → "))
		}
		for _, site := range plan.Sites {
			if _, shared := other.Site(site.Name); d.SameSite && !shared {
				at.key("same_site").warn("plan %s has no site %s, so this plan can never move there", d.ID, site.Name)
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
func checkFencesDiffer(at place, plan *engine.Plan) {
	siteOf := map[string]string{}
	for i, site := range plan.Sites {
		for _, b := range site.With(driver.RoleFence) {
			key := fingerprint([]any{b.Target(), b.Capability, b.Params})
			if other, taken := siteOf[key]; taken && other != site.Name {
				at.key("instances").item(i).key("bindings").problem("fence %s acts on the same resource as a fence of site %s, so it would stop both sites; check its resource", b.ID, other)
			}
			siteOf[key] = site.Name
		}
	}
}

// checkKept keeps an edit from hiding a site that may be active, or from leaving a dead-man to trip.
func checkKept(at place, status engine.Status, before, after *engine.Plan) {
	for _, site := range status.Sites {
		switch _, kept := after.Site(site.Site); {
		case kept:
		case site.Site == status.Owner:
			at.key("sites").problem("site %s owns the plan, so it must stay; fail over first", site.Site)
		case status.Operation != nil:
			at.key("sites").problem("site %s must stay until %s has ended", site.Site, status.Operation)
		case status.Owes(site.Site) || site.Drift != "":
			at.key("sites").problem("site %s may be active, so it must stay; fence it, or retire it", site.Site)
		}
	}
	for _, b := range armedDeadMen(status, before) {
		if now, _ := after.Binding(b.ID); now.Target() != b.Target() {
			at.key("instances").problem("the dead-man %s is armed, and would trip; first set fencing.self_fence.enabled to false, which disarms it", b.ID)
		}
	}
}

func armedDeadMen(status engine.Status, plan *engine.Plan) (armed []engine.Binding) {
	if known := status.Site(status.Owner); known != nil {
		for _, seen := range known.Bindings {
			if b, _ := plan.Binding(seen.ID); b.Role == driver.RoleDeadMan && seen.State == "ARMED" {
				armed = append(armed, b)
			}
		}
	}
	return armed
}
