package failover

import (
	"cmp"
	"time"

	"holdfast/backend/failover/engine"
)

// This file checks a plan's settings one by one, and fills in their defaults.

// shortest is the least that a time may be, unless 0 has a meaning for it.
const shortest = 0.01

func (p place) seconds(key string, given *float64, least float64, fallback time.Duration) time.Duration {
	if given == nil {
		return fallback
	}
	if *given < least || *given > longestSetting {
		p.key(key).problem("must be from %g seconds to a year; leave it out for %.0f", least, fallback.Seconds())
	}
	return time.Duration(*given * float64(time.Second))
}

func (p place) people(given *int) int {
	if given != nil && *given != 1 && *given != 2 {
		p.key("approvals").problem("must be 1 or 2")
	}
	return *cmp.Or(given, new(1))
}

func unlessFalse(given *bool) bool { return given == nil || *given }

func resolveFencing(at place, f FencingConfig) engine.Fencing {
	at.key("success").checkChoice(cmp.Or(f.Success, "ALL"), "ALL", "ANY")
	at.key("execution").checkChoice(cmp.Or(f.Execution, "SEQUENTIAL"), "SEQUENTIAL", "PARALLEL")
	at.key("on_drift").checkChoice(cmp.Or(f.OnDrift, "alert"), "alert", "fence")
	at.key("return_to_standby").checkChoice(cmp.Or(f.ReturnToStandby, "manual"), "manual", "automatic")
	if f.Escalate != nil && f.Success != "ANY" {
		at.key("escalate").warn("has no effect unless success is ANY")
	}
	return engine.Fencing{
		Any: f.Success == "ANY", Parallel: f.Execution == "PARALLEL", Escalate: unlessFalse(f.Escalate), NetworkOnly: f.AllowNetworkOnlyFencing,
		UnfenceOnPromote: f.UnfenceOnPromote, FenceOnDrift: f.OnDrift == "fence", ReturnToStandby: f.ReturnToStandby == "automatic", BootsFenced: f.BootsFenced,
		FenceTimeout:     at.seconds("fence_timeout_seconds", f.FenceTimeoutSeconds, shortest, 5*time.Second),
		VerifyTimeout:    at.seconds("verify_timeout_seconds", f.VerifyTimeoutSeconds, shortest, 5*time.Second),
		SecondaryTimeout: at.seconds("secondary_application_timeout_seconds", f.SecondaryApplicationTimeoutSeconds, shortest, 10*time.Second),
		Recheck:          at.seconds("recheck_seconds", f.RecheckSeconds, shortest, time.Minute),
		DebtAlertAfter:   at.seconds("debt_alert_after_seconds", f.DebtAlertAfterSeconds, shortest, time.Hour),
		Attesting:        resolveAttestation(at.key("attestation"), f.Attestation),
		SelfFence:        resolveSelfFence(at.key("self_fence"), f.SelfFence),
	}
}

func resolveAttestation(at place, a AttestationConfig) engine.Attesting {
	if !unlessFalse(a.RequiresShield) {
		at.key("requires_shield").problem("cannot be false: an attested failover always needs a raised shield; remove this")
	}
	return engine.Attesting{
		Allowed: unlessFalse(a.Allowed), Approvals: at.people(a.Approvals), MinFailing: at.seconds("min_failing_seconds", a.MinFailingSeconds, 0, time.Minute),
	}
}

func resolveSelfFence(at place, f SelfFenceConfig) engine.SelfFence {
	if !f.Enabled && (f.BacksFailover || f.AutoRecover) {
		at.key("enabled").problem("must be true for backs_failover and auto_recover; set it, or remove those")
	}
	return engine.SelfFence{
		Enabled: f.Enabled, BacksFailover: f.BacksFailover, AutoRecover: f.AutoRecover, After: at.seconds("after_seconds", f.AfterSeconds, 1, time.Minute),
	}
}

func resolveAutomation(at place, a AutomationConfig) engine.Automation {
	automation := engine.Automation{
		Failover: a.AutomaticFailover, Most: *cmp.Or(a.MaxAutomaticFailovers, new(3)),
		Silence:  at.seconds("primary_unhealthy_for_seconds", a.PrimaryUnhealthyForSeconds, shortest, 30*time.Second),
		Window:   at.seconds("window_seconds", a.WindowSeconds, shortest, time.Hour),
		Cooldown: at.seconds("cooldown_after_failover_seconds", a.CooldownAfterFailoverSeconds, 0, 10*time.Minute),
	}
	if automation.Most < 1 {
		at.key("max_automatic_failovers").problem("must be 1 or more; for none, set automatic_failover to false")
	}
	if h, at := a.ApplicationHealth, at.key("application_health"); h != nil {
		automation.Health = &engine.Health{
			FailOver:     h.FailOver,
			UnhealthyFor: at.seconds("unhealthy_for_seconds", h.UnhealthyForSeconds, shortest, time.Minute),
			Interval:     at.seconds("interval_seconds", h.IntervalSeconds, shortest, 10*time.Second),
		}
		if h.FailOver && !a.AutomaticFailover {
			at.key("fail_over").problem("needs failover.automatic_failover")
		}
	}
	return automation
}

func resolveDependencies(at place, configs []DependencyConfig) (all []engine.Dependency) {
	ids := names{}
	for i, d := range configs {
		at, state := at.item(i), cmp.Or(d.RequireState, string(engine.Active))
		ids.claim(at.key("id"), d.ID)
		at.key("require_state").checkChoice(state, "ACTIVE", "INITIALIZING", "SWITCHING_OVER", "FAILING_OVER", "BLOCKED", "SELF_FENCED")
		switch {
		case d.Follow && !d.SameSite:
			at.key("follow").problem("needs same_site")
		case d.SameSite && state != string(engine.Active):
			at.key("same_site").problem("means ACTIVE at the site being promoted, so require_state must be ACTIVE")
		}
		all = append(all, engine.Dependency{ID: d.ID, State: engine.State(state), SameSite: d.SameSite, Follow: d.Follow})
	}
	return all
}

func resolveOverride(at place, o OverrideConfig) engine.Overriding {
	if o.MaxLagSeconds != nil && *o.MaxLagSeconds < 0 {
		at.key("max_lag_seconds").problem("must be 0 or more; leave it out for no cap")
	}
	return engine.Overriding{Allowed: unlessFalse(o.Allowed), Approvals: at.people(o.Approvals), MaxLagSeconds: o.MaxLagSeconds}
}
