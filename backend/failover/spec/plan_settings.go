package spec

import (
	"cmp"
	"time"

	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// This file checks a plan's settings one by one, and fills in their defaults.

// shortest is the least that a time may be, unless 0 has a meaning for it.
const shortest = 0.01

func (p Place) seconds(key string, given *float64, least float64, fallback time.Duration) time.Duration {
	if given == nil {
		return fallback
	}
	if *given < least || *given > LongestSetting {
		p.Key(key).Problem("must be from %g seconds to a year; leave it out for %.0f", least, fallback.Seconds())
	}
	return time.Duration(*given * float64(time.Second))
}

func (p Place) people(given *int) int {
	if given != nil && *given != 1 && *given != 2 {
		p.Key("approvals").Problem("must be 1 or 2")
	}
	return *cmp.Or(given, new(1))
}

func unlessFalse(given *bool) bool { return given == nil || *given }

func resolveFencing(at Place, f wire.FencingConfig) engine.Fencing {
	at.Key("success").checkChoice(cmp.Or(f.Success, "ALL"), "ALL", "ANY")
	at.Key("execution").checkChoice(cmp.Or(f.Execution, "SEQUENTIAL"), "SEQUENTIAL", "PARALLEL")
	at.Key("on_drift").checkChoice(cmp.Or(f.OnDrift, "alert"), "alert", "fence")
	at.Key("return_to_standby").checkChoice(cmp.Or(f.ReturnToStandby, "manual"), "manual", "automatic")
	if f.Escalate != nil && f.Success != "ANY" {
		at.Key("escalate").Warn("has no effect unless success is ANY")
	}
	secondary := at.seconds(
		"secondary_application_timeout_seconds", f.SecondaryApplicationTimeoutSeconds, shortest, 10*time.Second)
	return engine.Fencing{
		Any:              f.Success == "ANY",
		Parallel:         f.Execution == "PARALLEL",
		Escalate:         unlessFalse(f.Escalate),
		NetworkOnly:      f.AllowNetworkOnlyFencing,
		UnfenceOnPromote: f.UnfenceOnPromote,
		FenceOnDrift:     f.OnDrift == "fence",
		ReturnToStandby:  f.ReturnToStandby == "automatic",
		BootsFenced:      f.BootsFenced,
		FenceTimeout:     at.seconds("fence_timeout_seconds", f.FenceTimeoutSeconds, shortest, 5*time.Second),
		VerifyTimeout:    at.seconds("verify_timeout_seconds", f.VerifyTimeoutSeconds, shortest, 5*time.Second),
		SecondaryTimeout: secondary,
		Recheck:          at.seconds("recheck_seconds", f.RecheckSeconds, shortest, time.Minute),
		DebtAlertAfter:   at.seconds("debt_alert_after_seconds", f.DebtAlertAfterSeconds, shortest, time.Hour),
		Attesting:        resolveAttestation(at.Key("attestation"), f.Attestation),
		SelfFence:        resolveSelfFence(at.Key("self_fence"), f.SelfFence),
	}
}

func resolveAttestation(at Place, a wire.AttestationConfig) engine.Attesting {
	if !unlessFalse(a.RequiresShield) {
		at.Key("requires_shield").Problem("cannot be false: an attested failover always needs a raised shield; remove this")
	}
	return engine.Attesting{
		Allowed:    unlessFalse(a.Allowed),
		Approvals:  at.people(a.Approvals),
		MinFailing: at.seconds("min_failing_seconds", a.MinFailingSeconds, 0, time.Minute),
	}
}

func resolveSelfFence(at Place, f wire.SelfFenceConfig) engine.SelfFence {
	if !f.Enabled && (f.BacksFailover || f.AutoRecover) {
		at.Key("enabled").Problem("must be true for backs_failover and auto_recover; set it, or remove those")
	}
	return engine.SelfFence{
		Enabled:       f.Enabled,
		BacksFailover: f.BacksFailover,
		AutoRecover:   f.AutoRecover,
		After:         at.seconds("after_seconds", f.AfterSeconds, 1, time.Minute),
	}
}

func resolveAutomation(at Place, a wire.AutomationConfig) engine.Automation {
	automation := engine.Automation{
		Failover: a.AutomaticFailover,
		WhenDead: a.FailOverWhenDead,
		Most:     *cmp.Or(a.MaxAutomaticFailovers, new(3)),
		Silence:  at.seconds("primary_unhealthy_for_seconds", a.PrimaryUnhealthyForSeconds, shortest, 30*time.Second),
		Window:   at.seconds("window_seconds", a.WindowSeconds, shortest, time.Hour),
		Cooldown: at.seconds("cooldown_after_failover_seconds", a.CooldownAfterFailoverSeconds, 0, 10*time.Minute),
	}
	if a.FailOverWhenDead && !a.AutomaticFailover {
		at.Key("fail_over_when_dead").Problem("needs failover.automatic_failover")
	}
	if automation.Most < 1 {
		at.Key("max_automatic_failovers").Problem("must be 1 or more; for none, set automatic_failover to false")
	}
	if a.ApplicationHealth != nil {
		automation.Health = resolveHealth(at.Key("application_health"), *a.ApplicationHealth, a.AutomaticFailover)
	}
	return automation
}

func resolveHealth(at Place, h wire.HealthConfig, automatic bool) *engine.Health {
	if h.FailOver && !automatic {
		at.Key("fail_over").Problem("needs failover.automatic_failover")
	}
	return &engine.Health{
		FailOver:     h.FailOver,
		UnhealthyFor: at.seconds("unhealthy_for_seconds", h.UnhealthyForSeconds, shortest, time.Minute),
		Interval:     at.seconds("interval_seconds", h.IntervalSeconds, shortest, 10*time.Second),
	}
}

func resolveDependencies(at Place, configs []wire.DependencyConfig) (all []engine.Dependency) {
	ids := names{}
	for i, d := range configs {
		at := at.Item(i)
		state := cmp.Or(d.RequireState, string(engine.Active))
		ids.claim(at.Key("id"), d.ID)
		at.Key("require_state").checkChoice(state,
			"ACTIVE", "INITIALIZING", "SWITCHING_OVER", "FAILING_OVER", "BLOCKED", "SELF_FENCED")
		switch {
		case d.Follow && !d.SameSite:
			at.Key("follow").Problem("needs same_site")
		case d.SameSite && state != string(engine.Active):
			at.Key("same_site").Problem("means ACTIVE at the site being promoted, so require_state must be ACTIVE")
		}
		all = append(all, engine.Dependency{ID: d.ID, State: engine.State(state), SameSite: d.SameSite, Follow: d.Follow})
	}
	return all
}

func resolveOverride(at Place, o wire.OverrideConfig) engine.Overriding {
	if o.MaxLagSeconds != nil && *o.MaxLagSeconds < 0 {
		at.Key("max_lag_seconds").Problem("must be 0 or more; leave it out for no cap")
	}
	return engine.Overriding{
		Allowed:       unlessFalse(o.Allowed),
		Approvals:     at.people(o.Approvals),
		MaxLagSeconds: o.MaxLagSeconds,
	}
}
