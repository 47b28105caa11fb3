package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
	"holdfast/backend/failover/engine"
)

func settingsOf(t *testing.T, entry string) engine.Plan {
	content := "availability_plans: [{id: db, " + entry + "}]"
	documents, problems := manifest.Read(manifest.File{Content: []byte(content)})
	plan := Read(documents).Plans[0]
	require.Empty(t, append(problems, documents[0].Problems...))
	resolved := Resolve(plan.At, &plan.Config, nil, nil)
	resolved.ID, resolved.Fingerprint = "", ""
	return *resolved
}

func TestEverySettingHasItsDefault(t *testing.T) {
	assert.Equal(t, engine.Plan{
		Fencing: engine.Fencing{
			Escalate: true, FenceTimeout: 5 * time.Second, VerifyTimeout: 5 * time.Second,
			SecondaryTimeout: 10 * time.Second, Recheck: time.Minute, DebtAlertAfter: time.Hour,
			Attesting: engine.Attesting{Allowed: true, Approvals: 1, MinFailing: time.Minute},
			SelfFence: engine.SelfFence{After: time.Minute},
		},
		Automatic: engine.Automation{
			Silence: 30 * time.Second, Most: 3, Window: time.Hour, Cooldown: 10 * time.Minute,
			Health: &engine.Health{UnhealthyFor: time.Minute, Interval: 10 * time.Second},
		},
		DependsOn: []engine.Dependency{{ID: "dns", State: engine.Active}},
		Override:  engine.Overriding{Allowed: true, Approvals: 1},
	}, settingsOf(t, "failover: {application_health: {}}, depends_on: [{id: dns}]"))
}

func TestEverySettingReachesTheEngine(t *testing.T) {
	const s = time.Second
	assert.Equal(t, engine.Plan{
		Fencing: engine.Fencing{
			Any: true, Parallel: true, NetworkOnly: true, UnfenceOnPromote: true,
			FenceOnDrift: true, ReturnToStandby: true, BootsFenced: true,
			FenceTimeout: s / 2, VerifyTimeout: 2 * s, SecondaryTimeout: 3 * s, DebtAlertAfter: 4 * s, Recheck: 5 * s,
			Attesting: engine.Attesting{Approvals: 2},
			SelfFence: engine.SelfFence{Enabled: true, After: 6 * s, BacksFailover: true, AutoRecover: true},
		},
		Automatic: engine.Automation{
			Failover: true, Most: 7, Window: 8 * s, Silence: 9 * s,
			Health: &engine.Health{UnhealthyFor: 10 * s, Interval: 11 * s, FailOver: true},
		},
		DependsOn: []engine.Dependency{
			{ID: "dns", State: engine.Active, SameSite: true, Follow: true},
			{ID: "old", State: engine.Blocked},
		},
		Override: engine.Overriding{Approvals: 2, MaxLagSeconds: new(12.0)},
	}, settingsOf(t, `
		fencing: {
			allow_network_only_fencing: true, success: ANY, execution: PARALLEL, escalate: false,
			fence_timeout_seconds: 0.5, verify_timeout_seconds: 2,
			secondary_application_timeout_seconds: 3, debt_alert_after_seconds: 4, recheck_seconds: 5,
			on_drift: fence, return_to_standby: automatic,
			boots_fenced: true, unfence_on_promote: true,
			attestation: {requires_shield: true, allowed: false, approvals: 2, min_failing_seconds: 0},
			self_fence: {enabled: true, after_seconds: 6, backs_failover: true, auto_recover: true}},
		failover: {
			automatic_failover: true, max_automatic_failovers: 7, window_seconds: 8,
			cooldown_after_failover_seconds: 0, primary_unhealthy_for_seconds: 9,
			application_health: {unhealthy_for_seconds: 10, interval_seconds: 11, fail_over: true}},
		depends_on: [{id: dns, require_state: ACTIVE, same_site: true, follow: true},
			{id: old, require_state: BLOCKED}],
		readiness_override: {allowed: false, approvals: 2, max_lag_seconds: 12}`))
}
