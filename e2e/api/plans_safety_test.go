package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/engine"
	"holdfast/e2e/harness"
)

// The scenarios test the engine's rules. These tests show that the node gives the engine what those rules need.

func awaitAttention(t *testing.T, node *harness.Node, text string) {
	t.Helper()
	harness.Eventually(t, text, func() bool { return strings.Contains(node.Run("get", "attention"), text) })
}

func TestABlockIsDataEverywhere(t *testing.T) {
	node, sites, _ := startWith(t, "protects: orders", "replica")
	pager := startReceiver(t)
	node.Apply(pager.document("pager", "events: [alerts]"))
	sites.Change("b", func(site *harness.Site) { site.Lag = 42 })
	node.Fails(7, "lags by more", "plan", "failover", "db", "--site", "b")

	status := node.PlanStatus("db")
	assert.Equal(t, &engine.Reason{
		Code: "lag_exceeded", Message: status.Blocked, Site: "b", Binding: "replica-b", LagSeconds: new(42.0),
	}, status.Reason)
	assert.JSONEq(t,
		`{"plan": {"reason": {"code": "lag_exceeded", "site": "b", "binding": "replica-b", "lagSeconds": 42}}}`,
		node.GraphQL(`{plan(id: "db") {reason {code site binding lagSeconds}}}`, nil))
	assert.Contains(t, node.Run("get", "events", "-o", "json"), `"code": "lag_exceeded"`)
	assert.Contains(t, node.Run("plan", "drill", "db", "-o", "json"), `"code": "lag_exceeded"`)
	harness.Eventually(t, "the webhook has it", func() bool {
		return strings.Contains(pager.all(), `"reason":{"code":"lag_exceeded"`)
	})

	node.Run("plan", "abort", "db")
	assert.Nil(t, node.PlanStatus("db").Reason)
	assert.Empty(t, sites.Actions())
}

func TestABlockThatMovesToAnotherBindingIsAnnounced(t *testing.T) {
	node, sites, document := startWith(t, "protects: orders", "replica")
	const second = "          - {id: disk-b, role: readiness, controller: lab, capability: replica, resource: disk}\n"
	node.Apply(replaced(t, document, "    service:\n", second+"    service:\n"))
	// The disk lags throughout. If the two took turns, the node could see each at its best, and go on.
	sites.Change("disk", func(site *harness.Site) { site.Lag = 42 })
	blocksAt := func(replicasLag float64, binding string) {
		sites.Change("b", func(site *harness.Site) { site.Lag = replicasLag })
		harness.Eventually(t, binding+" blocks it", func() bool {
			reason := node.PlanStatus("db").Reason
			return reason != nil && reason.Binding == binding
		})
	}
	sites.Change("b", func(site *harness.Site) { site.Lag = 42 })
	node.Fails(7, "lags by more", "plan", "failover", "db", "--site", "b")
	blocksAt(42, "replica-b")
	blocksAt(0, "disk-b")
	blocksAt(42, "replica-b")
	events := node.Run("get", "events", "-o", "json")
	assert.Equal(t, 2, strings.Count(events, `"action": "block"`), events)
	assert.Contains(t, events, `"binding": "disk-b"`)
}

func TestAFailedOperationSaysWhyAsData(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	sites.Change("b", func(site *harness.Site) { site.Active = true })
	node.Apply(sites.Plan())
	require.NotZero(t, node.Try("", "plan", "adopt", "db", "--site", "a").Code)

	assert.JSONEq(t, `{"plan": {"operation": {"state": "FAILED", "failure": {"code": "site_unproven", "site": "b"}}}}`,
		node.GraphQL(`{plan(id: "db") {operation {state failure {code site}}}}`, nil))
	_, answer := node.Request(http.MethodGet, "/api/v1/plans/db/operations/1", "")
	assert.Regexp(t, `"failure": ?{\s*"code": ?"site_unproven"`, answer)
}

func TestAFenceThatReadsFencedWhileItsSiteServesIsBroken(t *testing.T) {
	node, sites, document := startWith(t, "fencing: {"+quickFences+"}")
	sites.Change("outlet-11", func(site *harness.Site) { site.Off = true })
	node.Apply(strings.Replace(document, "power, resource: a}", "power, resource: outlet-11}", 1))
	awaitAttention(t, node, "The fence power-a at site a is broken")
	assert.Contains(t, node.Run("plan", "drill", "db"), "it is broken")
	node.Fails(7, "it is broken", "plan", "failover", "db", "--site", "b")
	assert.Empty(t, sites.Actions())

	node.Apply(document)
	node.Run("plan", "failover", "db", "--site", "b")
}

func TestASiteThatIsSeenRunningCannotBeAttested(t *testing.T) {
	node, sites, _ := startWith(t, "fencing: {"+quickFences+", attestation: {min_failing_seconds: 0}}", "shield")
	sites.Change("a", func(site *harness.Site) { site.Stuck = true })
	node.Fails(7, "fence power-a not verified", "plan", "failover", "db", "--site", "b")
	attest := []string{"plan", "attest", "db", "--binding", "power-a", "--reason", "it looks off"}
	node.Fails(7, "site a still runs: role-a is active", attest...)

	sites.Change("a", func(site *harness.Site) { site.Active = false })
	harness.Eventually(t, "it can be attested", func() bool { return node.Try("", attest...).Code == 0 })
	node.AwaitStanding("ACTIVE at b, epoch 2")
}

func TestADeadManThatAnotherPlanFeedsIsNotReliedOn(t *testing.T) {
	settings := "fencing: {" + quickFences + ", self_fence: {enabled: true, after_seconds: 4, backs_failover: true}}"
	node, sites, document := startWith(t, settings, "deadman")
	// The second plan reaches the same device through a controller of its own.
	twin := strings.Replace(sites.Registration(), "id: lab", "id: twin", 1)
	web := strings.ReplaceAll(harness.PlanEntry("web", settings, "deadman"),
		"controller: lab, capability: deadman, resource: web.", "controller: twin, capability: deadman, resource: ")
	node.Apply(document + "---\n" + twin + web)
	node.Run("plan", "adopt", "web", "--site", "a")
	harness.Eventually(t, "the dead-man is relied on", func() bool {
		return node.PlanStatus("db").Sites[0].Bindings[2].State == "ARMED"
	})
	sites.Change("a", func(site *harness.Site) { site.Dark = true })
	node.Fails(7, "plan web keeps the dead-man deadman-a open", "plan", "failover", "db", "--site", "b")
}

func TestANewEpochExceedsATargets(t *testing.T) {
	node, sites, _ := startWith(t, "protects: orders")
	sites.Change("b", func(site *harness.Site) { site.Epoch = 50 })
	node.Run("plan", "failover", "db", "--site", "b")
	assert.Greater(t, node.PlanStatus("db").Epoch, uint64(50))
	assert.True(t, sites.Look("b").Active)
}

func TestAnAdoptionPassesTheReadinessGate(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	sites.Change("b", func(site *harness.Site) { site.Lag = 3600 })
	node.Apply(sites.Registration() + harness.PlanEntry("db", "protects: orders", "replica"))
	node.Fails(7, "site b is not ready", "plan", "adopt", "db", "--site", "b")
	assert.Empty(t, sites.Actions())
	node.Run("plan", "override", "db", "--max-lag-seconds", "4000", "--reason", "it is all that is left")
	node.AwaitStanding("ACTIVE at b, epoch 1")
}

func TestMaintenanceLeavesTheOwnerServing(t *testing.T) {
	settings := "fencing: {" + quickFences + ", self_fence: {enabled: true, after_seconds: 8, backs_failover: true}}"
	node, sites, _ := startWith(t, settings, "deadman")
	armed := func() bool { return !sites.Look("a").Disarmed && time.Now().Before(sites.Look("a").OpenUntil) }

	require.Zero(t, node.Stop())
	assert.True(t, sites.Look("a").Disarmed, "a clean stop")
	node.Start()
	harness.Eventually(t, "the dead-man is armed after the restart", armed)

	node.Run("plan", "pause", "db", "--for", "1h")
	node.Kill()
	assert.True(t, sites.Look("a").Disarmed, "a pause")
	node.Start()
	node.Run("plan", "resume", "db")
	harness.Eventually(t, "the dead-man is armed after the pause", armed)
	assert.Equal(t, "ACTIVE at a, epoch 1", node.Standing())
}

func TestAPauseFailsAndStaysWhileTheDeadManIsArmed(t *testing.T) {
	settings := "fencing: {" + quickFences + ", self_fence: {enabled: true, after_seconds: 60}}"
	node, sites, _ := startWith(t, settings, "deadman")
	sites.Change("a", func(site *harness.Site) { site.KeepsArmed = true })
	node.Fails(1, "plan db is paused, but its owner's dead-man is not verified disarmed", "plan", "pause", "db")

	const warning = "The dead-man deadman-a is still armed despite the pause"
	for _, shown := range []string{
		node.Run("get", "plan", "db"), node.Run("get", "attention"), node.GraphQL(`{plan(id: "db") {remarks}}`, nil),
	} {
		assert.Contains(t, shown, "has paused it until")
		assert.Contains(t, shown, warning)
	}
	assert.Equal(t, "ACTIVE at a, epoch 1", node.Standing())

	sites.Change("a", func(site *harness.Site) { site.KeepsArmed, site.Disarmed = false, true })
	harness.Eventually(t, "the warning goes", func() bool {
		return !strings.Contains(node.Run("get", "attention"), warning)
	})
	assert.Contains(t, node.Run("plan", "pause", "db"), "is paused until")
}

func TestAnAutomaticFailoverTakesTheFurthestSiteThatMayBePromoted(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t, "--automatic-failover")
	plan := harness.PlanEntry("db", "failover: {automatic_failover: true, application_health: "+
		"{fail_over: true, unhealthy_for_seconds: 0.2, interval_seconds: 0.05}}", "replica", "health")
	siteB := plan[strings.Index(plan, "      - id: db-b"):strings.Index(plan, "    service:")]
	siteNamed := func(name, setting string) string {
		renamed := strings.NewReplacer("-b", "-"+name, "site: b", "site: "+name+setting, ": b}", ": "+name+"}")
		return renamed.Replace(siteB)
	}
	plan = strings.Replace(plan, "[a, b]", "[a, b, c, d]", 1)
	plan = strings.Replace(plan, siteB, siteB+siteNamed("c", "")+siteNamed("d", "\n        never_promote: true"), 1)
	node.Apply(sites.Registration() + plan)
	node.Run("plan", "adopt", "db", "--site", "a")
	node.Fails(7, "never_promote", "plan", "switchover", "db", "--site", "d")
	sites.Actions()
	for site, position := range map[string]uint64{"b": 100, "c": 200, "d": 300} {
		sites.Change(site, func(site *harness.Site) { site.Position = position })
	}

	sites.Change("a", func(site *harness.Site) { site.Sick = true })
	node.AwaitStanding("ACTIVE at c, epoch 2")
	harness.Eventually(t, "the others follow", func() bool {
		status := node.PlanStatus("db")
		return !status.Sites[1].NotFollowing && !status.Sites[3].NotFollowing
	})
	assert.ElementsMatch(t, []string{"fence a", "promote c", "point c", "rejoin b", "rejoin d"}, sites.Actions())
}
