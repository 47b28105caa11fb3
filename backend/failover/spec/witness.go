package spec

import (
	"fmt"
	"slices"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// The engine takes health bindings as witnesses. At any site, `healthy` contradicts a fence or an attestation.
// Where no switchover binding gives the site's role, health also speaks for the site: `unhealthy` mends a broken fence,
// and under boots_fenced `healthy` spares an adoption its readiness gate. Anywhere else, one more can only object.

func healthOf(plan *engine.Plan) (health []engine.Binding) {
	for _, site := range plan.Sites {
		health = append(health, site.With(driver.RoleHealth)...)
	}
	return health
}

func hasCall(bindings []engine.Binding, b engine.Binding) bool {
	return slices.ContainsFunc(bindings, func(other engine.Binding) bool { return sameCall(b, other) })
}

// weakerHealth says how one plan's health bindings allow what another's do not, or returns "".
func weakerHealth(before, after *engine.Plan) string {
	was, now := healthOf(before), healthOf(after)
	for _, b := range was {
		if !hasCall(now, b) {
			return fmt.Sprintf("it drops or changes the health binding %s, which could show that site %s runs", b.ID, b.Site)
		}
	}
	for _, b := range now {
		site, _ := after.Site(b.Site)
		if site.Has(driver.RoleSwitchover) || hasCall(was, b) {
			continue
		}
		// Whoever adds a site chooses its fences too, so there only the readiness gate is at stake.
		_, existed := before.Site(b.Site)
		if existed || after.Fencing.BootsFenced && site.Has(driver.RoleReadiness) {
			return fmt.Sprintf("the new health binding %s could vouch for site %s", b.ID, b.Site)
		}
	}
	return ""
}

// isSilenced reports whether some node could call a controller before a change, and cannot after it.
func isSilenced(before, after *Controller) bool {
	isLost := func(site string) bool { return !after.Config.CallableFrom(site) }
	return before.Config.IsEnabled() && (!after.Config.IsEnabled() || slices.ContainsFunc(before.Config.Sites(), isLost))
}
