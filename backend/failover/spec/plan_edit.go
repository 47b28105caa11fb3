package spec

import (
	"slices"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// CheckEdit keeps an edit from hiding a site that may be active, or from leaving a dead-man to trip.
func CheckEdit(at Place, status engine.Status, before, after *engine.Plan) {
	for _, site := range status.Sites {
		_, kept := after.Site(site.Site)
		switch {
		case kept:
		case site.Site == status.Owner:
			at.Key("sites").Problem("site %s owns the plan, so it must stay; fail over first", site.Site)
		case status.Operation != nil:
			at.Key("sites").Problem("site %s must stay until %s has ended", site.Site, status.Operation)
		case status.Owes(site.Site) || site.Drift != "":
			at.Key("sites").Problem("site %s may be active, so it must stay; fence it, or retire it", site.Site)
		}
	}
	for _, b := range ArmedDeadMen(status, before) {
		now, _ := after.Binding(b.ID)
		if now.Target() != b.Target() {
			at.Key("instances").Problem("the dead-man %s is armed, and would trip; "+
				"first set fencing.self_fence.enabled to false, which disarms it", b.ID)
		}
	}
	for _, site := range after.Sites {
		if known := status.Site(site.Name); known != nil && known.ClosedByDeadMan {
			was, _ := before.Site(site.Name)
			checkDeadMenStay(at, was, site)
		}
	}
}

// checkDeadMenStay is for a site that only its dead-men keep closed. Once this plan binds one no more,
// another plan would be free to open it.
func checkDeadMenStay(at Place, before, after engine.Site) {
	for _, b := range before.With(driver.RoleDeadMan) {
		if !slices.ContainsFunc(after.Bindings, func(now engine.Binding) bool { return now.Target() == b.Target() }) {
			at.Key("instances").Problem("the dead-man %s keeps site %s closed, so it must stay; "+
				"first fence the site, or retire it", b.ID, b.Site)
		}
	}
}

// ArmedDeadMen lists the owner's dead-men that were last seen armed.
func ArmedDeadMen(status engine.Status, plan *engine.Plan) (armed []engine.Binding) {
	owner := status.Site(status.Owner)
	if owner == nil {
		return nil
	}
	for _, seen := range owner.Bindings {
		b, _ := plan.Binding(seen.ID)
		if b.Role == driver.RoleDeadMan && seen.State == "ARMED" {
			armed = append(armed, b)
		}
	}
	return armed
}
