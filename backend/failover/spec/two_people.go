package spec

import (
	"fmt"
	"maps"
	"slices"

	"holdfast/backend/base/manifest"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// Where an attestation or an override takes two people, so does every edit that would make one unnecessary.

func takesTwo(plan *engine.Plan) bool {
	return plan.Fencing.Attesting.Approvals == 2 || plan.Override.Approvals == 2
}

// isSafeguard reports whether a failover's proof rests on the binding.
func isSafeguard(b engine.Binding) bool {
	return b.Required || slices.Contains([]driver.Role{driver.RoleReadiness, driver.RoleSwitchover, driver.RoleDeadMan}, b.Role)
}

// Weakened says why an edit takes two people, or returns "".
func Weakened(before, after *engine.Plan) string {
	if !takesTwo(before) {
		return ""
	}
	was, now := before.Fencing, after.Fencing
	limit, newLimit := before.Override.MaxLagSeconds, after.Override.MaxLagSeconds
	for _, rule := range []struct {
		broken bool
		how    string
	}{
		{len(after.Sites) == 0, "it ends a plan with a two-person rule"},
		{now.Attesting.Approvals < was.Attesting.Approvals || after.Override.Approvals < before.Override.Approvals, "it lowers a count of approvals"},
		{now.Attesting.MinFailing < was.Attesting.MinFailing, "it shortens min_failing_seconds"},
		{limit != nil && (newLimit == nil || *newLimit > *limit), "it raises the cap on an override"},
		{now.Any && !was.Any, "it lets one fence confirm a site"},
		{now.NetworkOnly && !was.NetworkOnly, "it allows network-only fencing"},
		{now.SelfFence.BacksFailover && !was.SelfFence.BacksFailover, "it lets a dead-man stand in for a fence"},
	} {
		if rule.broken {
			return rule.how
		}
	}
	return weakenedBindings(before, after)
}

func weakenedBindings(before, after *engine.Plan) string {
	for _, b := range before.Bindings() {
		if now, _ := after.Binding(b.ID); isSafeguard(b) && !guardsAsWell(b, now) {
			return fmt.Sprintf("it drops or changes the %s binding %s", b.Role, b.ID)
		}
	}
	for _, b := range after.Bindings() {
		_, oldSite := before.Site(b.Site)
		switch was, _ := before.Binding(b.ID); {
		case !oldSite:
		case after.Fencing.Any && b.Role == driver.RoleFence && b.Required && !was.Required:
			return fmt.Sprintf("the new fence %s could confirm its site alone", b.ID)
		case b.Role != was.Role && (b.Role == driver.RoleSwitchover || b.Role == driver.RoleDeadMan && after.Fencing.SelfFence.BacksFailover):
			return fmt.Sprintf("the new %s binding %s could stand in for a fence", b.Role, b.ID)
		}
	}
	return ""
}

func guardsAsWell(was, now engine.Binding) bool {
	essence := func(b engine.Binding) string {
		params := maps.Clone(b.Params)
		delete(params, "max_lag_seconds")
		return fmt.Sprintf("%q %s", []string{b.Site, string(b.Role), b.Controller, b.Capability, b.Resource}, params)
	}
	return essence(was) == essence(now) && (now.Required || !was.Required) && now.MaxLagSeconds <= was.MaxLagSeconds
}

// WeakenedByController keeps one person from pointing a safeguard at something that always agrees.
func WeakenedByController(before, after *Controller, plans map[string]*engine.Plan) string {
	essence := func(row *Controller) *[]any {
		settings := map[string]any{}
		for _, capability := range row.Config.Capabilities {
			if len(capability.Config) > 0 {
				settings[capability.ID] = capability.Config
			}
		}
		return &[]any{row.Config.Type, row.Config.Connection, settings, row.Manifest}
	}
	if before == nil || manifest.Equal(essence(before), essence(after)) {
		return ""
	}
	for _, id := range slices.Sorted(maps.Keys(plans)) {
		plan := plans[id]
		if takesTwo(plan) && slices.ContainsFunc(plan.Bindings(), func(b engine.Binding) bool { return b.Controller == before.Config.ID && isSafeguard(b) }) {
			return fmt.Sprintf("plan %s, which has a two-person rule, relies on it", plan.ID)
		}
	}
	return ""
}
