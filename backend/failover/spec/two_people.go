package spec

import (
	"fmt"
	"maps"
	"slices"

	"holdfast/backend/base/manifest"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// A plan whose attestations or overrides take two people has a two-person rule. The rule protects the resources
// that the plan binds, so it also covers every other plan that acts on one of them. A change takes two people if:
//
//   - it lets a plan act on a protected resource through a new or altered binding;
//   - it leaves a plan able to activate a protected resource with less proof than the rule's own plan needs;
//   - it weakens a covered plan (weaken.go), or points a controller that such a plan relies on somewhere else;
//   - it silences a controller through which such a plan sees that a site runs (witness.go);
//   - it deletes a plan that has a rule.

// Review compares the estate before and after a change. Each of its reasons completes "It takes two people, as …".
type Review struct {
	before, after *atlas
	// rulesBefore and rulesAfter list the plans that have a two-person rule of their own.
	rulesBefore, rulesAfter []string
}

// NewReview returns the review of a change.
func NewReview(before, after Estate, types Types) *Review {
	r := &Review{before: newAtlas(before, types), after: newAtlas(after, types)}
	r.rulesBefore, r.rulesAfter = r.before.withTwoPersonRule(), r.after.withTwoPersonRule()
	return r
}

// DeletionNeedsTwo says why deleting a plan takes two people, or returns "".
func DeletionNeedsTwo(plan *engine.Plan) string {
	if peopleOf(plan).takesTwo() {
		return "it ends a plan with a two-person rule"
	}
	return ""
}

// Plan says why the change takes two people for the sake of a plan that it creates or edits, or returns "".
func (r *Review) Plan(id string) string {
	if len(r.rulesBefore)+len(r.rulesAfter) == 0 {
		return ""
	}
	for _, reason := range []func(string) string{r.weakens, r.reachesProtected, r.bypassesRule} {
		if why := reason(id); why != "" {
			return why
		}
	}
	return ""
}

// Controller says why the change takes two people for the sake of a controller that it edits, or returns "".
func (r *Review) Controller(id string) string {
	before, after := r.before.Controllers[id], r.after.Controllers[id]
	if before == nil {
		return ""
	}
	isRepointed := !manifest.Equal(targetOf(before), targetOf(after))
	hasOtherCallers := !slices.Equal(callersOf(before), callersOf(after))
	silenced := isSilenced(before, after)
	if !isRepointed && !hasOtherCallers && !silenced {
		return ""
	}
	for _, planID := range slices.Sorted(maps.Keys(r.before.Plans)) {
		plan := r.before.plan(planID)
		if !slices.ContainsFunc(plan.bindings, func(b *located) bool { return b.Controller == id }) {
			continue
		}
		// One person must not point a safeguard at something that always agrees.
		reliedOn := slices.Concat(safeguardsOf(plan.Plan), healthOf(plan.Plan))
		isUndermined := func(b *located) bool {
			isMoved := isRepointed || hasOtherCallers && b.isLocal()
			return b.Controller == id && (isMoved && hasCall(reliedOn, b.Binding) || silenced && b.TellsOfLife())
		}
		if rule := r.ruleOver(planID); rule != "" && slices.ContainsFunc(plan.bindings, isUndermined) {
			return describeCovered(planID, rule) + " relies on it"
		}
		if why := r.Plan(planID); why != "" && isRepointed {
			return fmt.Sprintf("it changes plan %s so that %s", planID, why)
		}
	}
	return ""
}

// callersOf lists the sites that decide on which host a controller's local address is meant.
// It lists none for a controller that names its nodes.
func callersOf(c *Controller) []string {
	if len(c.Config.Nodes()) > 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(c.Config.Sites())))
}

// controllerTarget is the part of a controller that decides what its calls reach.
type controllerTarget struct {
	Type       string
	Connection map[string]string
	Manifest   *driver.Manifest
	// Params holds each capability's defaults for its bindings.
	Params map[string]driver.Params
	// SecretParameters holds the parameters of a fence agent that take their value from a secret.
	SecretParameters []string
}

func targetOf(c *Controller) *controllerTarget {
	target := &controllerTarget{
		Type: c.Config.Type, Connection: c.Config.Connection, Manifest: c.Manifest, Params: map[string]driver.Params{},
	}
	addAuth := func(auth *wire.ControllerAuthConfig) {
		if auth != nil && auth.Config["parameter"] != "" {
			target.SecretParameters = append(target.SecretParameters, auth.Config["parameter"])
		}
	}
	addAuth(c.Config.Auth)
	for _, capability := range c.Config.Capabilities {
		addAuth(capability.Auth)
		if len(capability.Config) > 0 {
			target.Params[capability.ID] = capability.Config
		}
	}
	return target
}

// ruleOver names a plan whose rule covers a plan, which may be that plan itself, or returns "".
// Another plan's rule counts only if the plan acts on its resources both before and after the change.
func (r *Review) ruleOver(id string) string {
	if slices.Contains(r.rulesBefore, id) {
		return id
	}
	for _, rule := range r.rulesBefore {
		protected := r.before.plan(rule)
		if len(r.before.plan(id).actingOn(protected)) > 0 && len(r.after.plan(id).actingOn(protected)) > 0 {
			return rule
		}
	}
	return ""
}

func describeCovered(plan, rule string) string {
	if plan == rule {
		return fmt.Sprintf("plan %s, which has a two-person rule,", plan)
	}
	return fmt.Sprintf("plan %s, which is under the two-person rule of plan %s,", plan, rule)
}

func (r *Review) weakens(id string) string {
	rule := r.ruleOver(id)
	if rule == "" {
		return ""
	}
	why := edit{before: r.before.plan(id), after: r.after.plan(id), review: r}.weakening()
	if why == "" || rule == id {
		return why
	}
	return fmt.Sprintf("%s, and the two-person rule of plan %s covers its resources", why, rule)
}

// reachesProtected finds a binding that comes to act on a resource which was protected before the change.
func (r *Review) reachesProtected(id string) string {
	for _, rule := range r.rulesBefore {
		if rule == id {
			continue
		}
		protected := r.before.plan(rule)
		actedBefore := r.before.plan(id).actingOn(protected)
		for _, b := range r.after.plan(id).actingOn(protected) {
			if !slices.ContainsFunc(actedBefore, b.isSameCall) {
				return fmt.Sprintf("its binding %s acts on a resource of plan %s, which has a two-person rule", b.ID, rule)
			}
		}
	}
	return ""
}

// bypassesRule covers a rule that is new, or that comes to protect more. Whichever of the two plans has changed,
// the change must not leave one that gets round the other's rule, unless it did so before.
func (r *Review) bypassesRule(id string) string {
	for _, rule := range r.rulesAfter {
		if why := r.newBypass(id, rule); why != "" {
			return why
		}
	}
	if !slices.Contains(r.rulesAfter, id) {
		return ""
	}
	for _, other := range slices.Sorted(maps.Keys(r.after.Plans)) {
		if why := r.newBypass(other, id); why != "" {
			return why
		}
	}
	return ""
}

func (r *Review) newBypass(id, rule string) string {
	if id == rule {
		return ""
	}
	plan, protected := r.after.plan(id), r.after.plan(rule)
	activating := plan.activating(protected)
	if len(activating) == 0 {
		return ""
	}
	// Lower counts alone are no bypass, as the higher ones apply. But a copy that asks for them is no accident.
	isNew := r.before.Plans[id] == nil
	asksForFewer := peopleOf(plan.Plan).atLeast(peopleOf(protected.Plan)) != peopleOf(plan.Plan)
	isLaxCopy := isNew && asksForFewer
	if !isLaxCopy && plan.provesAsMuchAs(protected) {
		return ""
	}
	var activatedBefore []*located
	if !isNew && slices.Contains(r.rulesBefore, rule) && !r.before.plan(id).provesAsMuchAs(r.before.plan(rule)) {
		activatedBefore = r.before.plan(id).activating(r.before.plan(rule))
	}
	for _, b := range activating {
		if !slices.ContainsFunc(activatedBefore, b.isSameCall) {
			return fmt.Sprintf("plan %s could activate a resource of plan %s through its binding %s, "+
				"with fewer safeguards than that plan's two-person rule", id, rule, b.ID)
		}
	}
	return ""
}

// activating lists the bindings through which a plan could make another plan's site active.
// A fence, shield or dead-man that both name alike is not one, as the engine lifts it only when both plans agree.
func (p *locatedPlan) activating(other *locatedPlan) (activating []*located) {
	for _, b := range p.actingOn(other) {
		canActivate := func(theirs *located) bool {
			if !b.overlaps(theirs) {
				return false
			}
			site, _ := other.Site(theirs.Site)
			switch b.Role {
			case driver.RoleSwitchover, driver.RoleRecovery:
				return true
			case driver.RoleFence, driver.RoleShield, driver.RoleDeadMan:
				isCold := !site.Has(driver.RoleSwitchover)
				return b.Role == theirs.Role && (isCold || b.Target() != theirs.Target())
			}
			return false
		}
		if slices.ContainsFunc(other.bindings, canActivate) {
			activating = append(activating, b)
		}
	}
	return activating
}

// provesAsMuchAs reports whether a plan is a copy of another, as far as proof goes and apart from its counts.
func (p *locatedPlan) provesAsMuchAs(other *locatedPlan) bool {
	if loosenedSetting(other.Plan, p.Plan) != "" || weakerHealth(other.Plan, p.Plan) != "" {
		return false
	}
	ours, theirs := safeguardsOf(p.Plan), safeguardsOf(other.Plan)
	return slices.EqualFunc(theirs, ours, guardsAsWell)
}

func (r *Review) peopleAfter(id string) People {
	return PeopleFor(id, r.after.Estate, nil, r.after.types)
}
