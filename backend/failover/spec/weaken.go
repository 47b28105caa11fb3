package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// edit is a change to a plan that a two-person rule covers.
type edit struct {
	before, after *locatedPlan
	review        *Review
}

// weakening says how the edit would let one person do what took two, or what nobody could do. It returns "" if not.
func (e edit) weakening() string {
	was, now := peopleOf(e.before.Plan), peopleOf(e.after.Plan)
	if now.atLeast(was) != now {
		return "it lowers a count of approvals"
	}
	if why := loosenedSetting(e.before.Plan, e.after.Plan); why != "" {
		return why
	}
	for _, reason := range []func() string{e.droppedSafeguard, e.crossedSites, e.alteredSites} {
		if why := reason(); why != "" {
			return why
		}
	}
	return weakerHealth(e.before.Plan, e.after.Plan)
}

// loosenedSetting says which setting opens a way to make a site active that was closed before.
func loosenedSetting(before, after *engine.Plan) string {
	was, now := before.Fencing, after.Fencing
	limit, newLimit := before.Override.MaxLagSeconds, after.Override.MaxLagSeconds
	rules := []struct {
		broken bool
		how    string
	}{
		{now.Attesting.Allowed && !was.Attesting.Allowed, "it allows attestations"},
		{after.Override.Allowed && !before.Override.Allowed, "it allows overrides"},
		{now.Attesting.MinFailing < was.Attesting.MinFailing, "it shortens min_failing_seconds"},
		{limit != nil && (newLimit == nil || *newLimit > *limit), "it raises the cap on an override"},
		{now.Any && !was.Any, "it lets one fence confirm a site"},
		{now.NetworkOnly && !was.NetworkOnly, "it allows network-only fencing"},
		{now.SelfFence.BacksFailover && !was.SelfFence.BacksFailover, "it lets a dead-man stand in for a fence"},
		{now.UnfenceOnPromote && !was.UnfenceOnPromote, "it lets a failover unfence a site"},
		{now.BootsFenced && !was.BootsFenced, "it lets a former owner be powered on with no other fence"},
	}
	for _, rule := range rules {
		if rule.broken {
			return rule.how
		}
	}
	for _, site := range after.Sites {
		earlier, _ := before.Site(site.Name)
		if earlier.NeverPromote && !site.NeverPromote {
			return fmt.Sprintf("it lets site %s be promoted", site.Name)
		}
	}
	return ""
}

// safeguardsOf lists the bindings that a plan's proofs rest on.
func safeguardsOf(plan *engine.Plan) (safeguards []engine.Binding) {
	proving := []driver.Role{driver.RoleReadiness, driver.RoleSwitchover, driver.RoleDeadMan}
	for _, site := range plan.Sites {
		whileBooting := fenceWhileBooting(plan, site)
		for _, b := range site.Bindings {
			if b.Required || slices.Contains(proving, b.Role) || b.ID == whileBooting {
				safeguards = append(safeguards, b)
			}
		}
	}
	return safeguards
}

// fenceWhileBooting names the fence that the engine trusts to hold a former owner back while it is powered on,
// or returns "". With none, such a site cannot be returned to standby.
func fenceWhileBooting(plan *engine.Plan, site engine.Site) string {
	fences := site.With(driver.RoleFence)
	first := func(class driver.Class) int {
		return slices.IndexFunc(fences, func(b engine.Binding) bool { return b.Class == class })
	}
	if plan.Fencing.BootsFenced || !site.Has(driver.RoleSwitchover) || first(driver.Compute) < 0 {
		return ""
	}
	for _, class := range []driver.Class{driver.Network, driver.Resource, driver.Application} {
		if at := first(class); at >= 0 {
			return fences[at].ID
		}
	}
	return ""
}

// otherParams gives a binding's params as text, without the lag that it accepts, which may be lowered freely.
func otherParams(b engine.Binding) string {
	params := maps.Clone(b.Params)
	delete(params, "max_lag_seconds")
	return fmt.Sprintf("%s", params)
}

// sameCall reports whether two bindings ask the same of the same controller, for the same site.
func sameCall(a, b engine.Binding) bool {
	return a.Site == b.Site && a.Role == b.Role && a.Class == b.Class &&
		a.Controller == b.Controller && a.Capability == b.Capability && a.Resource == b.Resource &&
		otherParams(a) == otherParams(b)
}

// isSameCall is sameCall, and also wants the controller to reach what it did.
func (b *located) isSameCall(other *located) bool {
	return sameCall(b.Binding, other.Binding) && reflect.DeepEqual(b.locations, other.locations)
}

func isAsStrict(was, now engine.Binding) bool {
	return (now.Required || !was.Required) && (now.Always || !was.Always) && now.MaxLagSeconds <= was.MaxLagSeconds
}

func guardsAsWell(was, now engine.Binding) bool { return sameCall(was, now) && isAsStrict(was, now) }

func (e edit) droppedSafeguard() string {
	for _, was := range safeguardsOf(e.before.Plan) {
		now, _ := e.after.Binding(was.ID)
		if !guardsAsWell(was, now) {
			return fmt.Sprintf("it drops or changes the %s binding %s", was.Role, was.ID)
		}
	}
	return ""
}

// crossedSites finds a new or altered binding that names a resource of another of the plan's sites.
// Through it, that resource could be activated, or vouch for a site, without its own site's safeguards.
func (e edit) crossedSites() string {
	others := slices.Concat(e.before.bindings, e.after.bindings)
	for _, b := range e.after.bindings {
		if b.Site == "" || b.Role == driver.RoleHealth || slices.ContainsFunc(e.before.bindings, b.isSameCall) {
			continue
		}
		for _, other := range others {
			if other.Site != "" && other.Site != b.Site && b.overlaps(other) {
				return fmt.Sprintf("the binding %s of site %s names a resource of site %s", b.ID, b.Site, other.Site)
			}
		}
	}
	return ""
}

func (e edit) alteredSites() string {
	for _, site := range e.after.Sites {
		why := ""
		if was, existed := e.before.Site(site.Name); existed {
			why = e.newWitness(was, site)
		} else {
			why = e.weakerNewSite(site)
		}
		if why != "" {
			return why
		}
	}
	return ""
}

// newWitness finds a binding that the engine would newly take as proof about a site.
func (e edit) newWitness(before, after engine.Site) string {
	fencing := e.after.Fencing
	for _, b := range after.Bindings {
		was, _ := e.before.Binding(b.ID)
		isNew := !sameCall(was, b)
		confirmed := !isNew && e.before.Confirms(was)
		switch {
		case b.Role == driver.RoleFence && fencing.Any && e.after.Confirms(b) && !confirmed:
			return fmt.Sprintf("the new fence %s could confirm its site alone", b.ID)
		case isNew && b.Role == driver.RoleSwitchover,
			isNew && b.Role == driver.RoleDeadMan && fencing.SelfFence.BacksFailover:
			return fmt.Sprintf("the new %s binding %s could stand in for a fence", b.Role, b.ID)
		}
	}
	trusted := fenceWhileBooting(e.after.Plan, after)
	if trusted != "" && trusted != fenceWhileBooting(e.before.Plan, before) {
		return fmt.Sprintf("the fence %s would be trusted to hold site %s back while it boots", trusted, after.Name)
	}
	if e.speaksAnew(before, after) {
		return fmt.Sprintf("a new readiness binding could say that site %s's standbys lack nothing", after.Name)
	}
	gainsShield := len(before.Required(driver.RoleShield)) == 0 && len(after.Required(driver.RoleShield)) > 0
	if gainsShield && fencing.Attesting.Allowed && e.review.peopleAfter(e.after.ID).Attestation < 2 {
		return fmt.Sprintf("a required shield at site %s would let one person attest", after.Name)
	}
	return ""
}

// speaksAnew reports whether another binding comes first among a site's readiness bindings, in a plan that has had
// some. While the site owns the plan, that one says which standbys are synchronous.
func (e edit) speaksAnew(before, after engine.Site) bool {
	was, now := before.With(driver.RoleReadiness), after.With(driver.RoleReadiness)
	hasReadiness := func(site engine.Site) bool { return site.Has(driver.RoleReadiness) }
	if len(now) == 0 || !slices.ContainsFunc(e.before.Sites, hasReadiness) {
		return false
	}
	return len(was) == 0 || was[0].ID != now[0].ID
}

// weakerNewSite wants a new site to have, for each role of safeguard, all that one of the old sites has in that role.
func (e edit) weakerNewSite(site engine.Site) string {
	byRole := map[driver.Role]map[string][]engine.Binding{}
	for _, b := range safeguardsOf(e.before.Plan) {
		model, _ := e.before.Site(b.Site)
		if model.NeverPromote {
			continue // its bindings need not be good enough for an owner
		}
		if byRole[b.Role] == nil {
			byRole[b.Role] = map[string][]engine.Binding{}
		}
		byRole[b.Role][b.Site] = append(byRole[b.Role][b.Site], b)
	}
	isMatched := func(models []engine.Binding) bool { return e.matchesEach(models, site) }
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		if !slices.ContainsFunc(slices.Collect(maps.Values(byRole[role])), isMatched) {
			return fmt.Sprintf("the new site %s has weaker %s bindings than the others", site.Name, role)
		}
	}
	return ""
}

// matchesEach reports whether a site has a binding of its own that is like each of the models.
func (e edit) matchesEach(models []engine.Binding, site engine.Site) bool {
	unused := slices.Clone(site.Bindings)
	for _, model := range models {
		at := slices.IndexFunc(unused, func(b engine.Binding) bool { return e.isLike(model, b) })
		if at < 0 {
			return false
		}
		unused = slices.Delete(unused, at, at+1)
	}
	return true
}

// isLike lets a site's hardware differ from another's. Its readiness must be measured in the same way.
func (e edit) isLike(model, b engine.Binding) bool {
	if model.Role != b.Role || model.Class != b.Class || !isAsStrict(model, b) {
		return false
	}
	if b.Role != driver.RoleReadiness {
		return true
	}
	modelType := e.review.before.Controllers[model.Controller].Config.Type
	ownType := e.review.after.Controllers[b.Controller].Config.Type
	// Two external controllers have nothing in common but their protocol.
	isBuiltIn := len(e.review.after.types[ownType].Offers) > 0
	sameKind := model.Controller == b.Controller || modelType == ownType && isBuiltIn
	return sameKind && model.Capability == b.Capability && otherParams(model) == otherParams(b)
}
