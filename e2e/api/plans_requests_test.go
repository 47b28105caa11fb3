package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func startWith(t *testing.T, settings string, bindings ...string) (*harness.Node, *harness.Controller, string) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t, "--automatic-failover")
	document := sites.Registration() + harness.PlanEntry("db", settings, bindings...)
	node.Apply(document)
	node.Run("plan", "adopt", "db", "--site", "a")
	sites.Actions()
	return node, sites, document
}

func TestAnAttestationTakesItsPeopleAndLeavesTheDebt(t *testing.T) {
	const attestation = "attestation: {approvals: 2, min_failing_seconds: 0}"
	node, sites, _ := startWith(t, "fencing: {"+quickFences+", "+attestation+"}", "shield")
	first, second := node.AddUser("on-call", "operator"), node.AddUser("lead", "operator")
	sites.Change("a", func(site *harness.Site) { site.Active, site.Dark = false, true })
	node.Fails(7, "fence power-a not verified", "plan", "failover", "db", "--site", "b")
	harness.Eventually(t, "the shield is verified", func() bool {
		return node.PlanStatus("db").Sites[1].Bindings[2].State == "RAISED"
	})

	attest := []string{"plan", "attest", "db", "--binding", "power-a", "--reason", "the rack has no power"}
	first.Fails(2, "give a reason", attest[:5]...)
	assert.Contains(t, first.Run(attest...), "It takes two people")
	stale := node.Pending()
	node.Fails(7, "BLOCKED", "plan", "failover", "db", "--site", "b")
	assert.Equal(t, "superseded", node.StateOf(stale.ID))

	first.Run(attest...)
	first.Fails(7, "you have approved it already", "approval", "approve", node.Pending().ID)
	second.Run("approval", "approve", node.Pending().ID)
	node.AwaitStanding("ACTIVE at b, epoch 3")
	assert.Regexp(t, `power-a +ATTESTED +- +by on-call and lead: the rack has no power`, node.Run("plan", "report", "db"))
	assert.Len(t, node.PlanStatus("db").Debts, 1)

	first.Fails(7, "still answers", "plan", "retire", "db", "--site", "a")
	sites.Change("a", func(site *harness.Site) { site.Off = true })
	harness.Eventually(t, "the site can be retired", func() bool {
		node.Apply(sites.Registration() +
			harness.PlanEntry("db", "fencing: {recheck_seconds: 0.1, "+attestation+"}", "shield"))
		return first.Try("", "plan", "retire", "db", "--site", "a").Code == 0
	})
	second.Run("approval", "approve", node.Pending().ID)
	assert.Empty(t, node.PlanStatus("db").Debts)
	harness.Eventually(t, "the shield is lowered", func() bool { return !sites.Look("b").Shielded })
}

func TestAnOverrideAcceptsTheLagThatItNames(t *testing.T) {
	node, sites, _ := startWith(t, "readiness_override: {max_lag_seconds: 50}", "replica")
	sites.Change("b", func(site *harness.Site) { site.Lag = 42 })
	assert.Contains(t, node.Run("plan", "drill", "db"), "Block: site b is not ready")
	node.Fails(7, "lags by more than the accepted 0 s", "plan", "failover", "db", "--site", "b")
	assert.Empty(t, sites.Actions())
	node.Fails(2, "give either", "plan", "override", "db", "--reason", "x")
	node.Fails(7, "not one that is unknown", "plan", "override", "db", "--accept-unknown-lag", "--reason", "x")
	said := node.Run("plan", "override", "db", "--max-lag-seconds", "600", "--reason", "orders can be replayed")
	assert.Contains(t, said, "up to 50 s")
	node.AwaitStanding("ACTIVE at b, epoch 2")
	assert.JSONEq(t, `{"plan": {"operation": {"report": {"trigger": "operator", "dataLag": {"seconds": 42},
		"approvals": [{"kind": "override", "by": ["admin"]}]}}}}`,
		node.GraphQL(`{plan(id: "db") {operation {report {trigger dataLag {seconds} approvals {kind by}}}}}`, nil))
}

func TestOnlyTheOwnerGetsALease(t *testing.T) {
	node, sites, _ := startWith(t, "fencing: {boots_fenced: true}", "replica")
	leased := func(site string) *harness.Node {
		return node.As(node.Run("token", "create", "--plan", "db", "--site", site))
	}
	a, b := leased("a"), leased("b")
	run := []string{"lease", "exec", "db", "--", "sh", "-c", "echo epoch $HOLDFAST_EPOCH$HOLDFAST_TOKEN; exit 42"}
	assert.Equal(t, harness.Result{Code: 42, Stdout: "epoch 1\n"}, a.Try("", run...))
	b.Fails(7, "site a owns it", run...)
	node.Fails(3, "a lease takes a token", run...)
	a.Fails(3, "a lease takes a token", "lease", "exec", "other", "--", "true")
	a.Fails(3, "alone", "get", "plans")

	assert.Equal(t, "Plan db is ACTIVE at site b.\n", node.Run("plan", "switchover", "db", "--site", "b"))
	assert.Equal(t, []string{"demote a", "promote b", "point b", "rejoin a"}, sites.Actions())
	a.Fails(7, "site b owns it", run...)
	node.Run("plan", "failover", "db", "--site", "a")
	assert.Equal(t, "Site b of plan db is a standby.\n", node.Run("plan", "standby", "db", "--site", "b"))
	assert.Equal(t, []string{"fence b", "promote a", "point a", "unfence b", "rejoin b"}, sites.Actions())
}

func TestBadHealthIsRecoveredThenFailedOverUntilTheBreakerTrips(t *testing.T) {
	node, sites, _ := startWith(t, "fencing: {unfence_on_promote: true}\n"+
		"failover: {automatic_failover: true, max_automatic_failovers: 1, cooldown_after_failover_seconds: 0, "+
		"application_health: {fail_over: true, unhealthy_for_seconds: 0.2, interval_seconds: 0.05}}", "health")
	attention := func(text string) {
		t.Helper()
		harness.Eventually(t, text, func() bool { return strings.Contains(node.Run("get", "attention"), text) })
	}
	assert.Contains(t, node.Run("plan", "pause", "db", "--for", "1h", "--reason", "upgrade"), "is paused until")
	for _, site := range []string{"a", "b"} {
		sites.Change(site, func(site *harness.Site) { site.Sick = true })
	}
	attention("but the plan is paused")
	node.Run("plan", "resume", "db")
	attention("but the breaker has tripped")
	assert.Equal(t, "ACTIVE at b, epoch 2", node.Standing())
	sites.Change("a", func(site *harness.Site) { site.Sick = false })
	node.Run("plan", "rearm", "db")
	node.AwaitStanding("ACTIVE at a, epoch 3")
}

func TestThePlanShowsADeadBMCBeforeTheOutage(t *testing.T) {
	node, sites, _ := startWith(t, "fencing: {recheck_seconds: 0.2}")
	outlook := func() string { return node.GraphQL(`{plan(id: "db") {drill {sites {site blocked}}}}`, nil) }
	harness.Eventually(t, "there is a drill", func() bool {
		return strings.Contains(outlook(), `{"site":"b","blocked":""}`)
	})
	sites.Change("a", func(site *harness.Site) { site.Dark = true })
	harness.Eventually(t, "it shows the BMC", func() bool {
		return strings.Contains(outlook(), "the BMC does not answer")
	})
	assert.Contains(t, node.Run("get", "events"), "A failover to site b would not finish")
	assert.Empty(t, sites.Actions())
}

func TestPlansThatShareAFenceAndDependOnEachOtherMoveInOrder(t *testing.T) {
	node, sites, document := startWith(t, "protects: orders")
	web := harness.PlanEntry("web", "depends_on: [{id: db, same_site: true}]")
	web = strings.ReplaceAll(web, "power, resource: web.", "power, resource: ")
	node.Apply(document + web)
	node.Run("plan", "adopt", "web", "--site", "a")
	node.Fails(5, "plan web depends on plan db", "delete", "plan", "db")
	node.Fails(7, "would stop the owner of plan web", "plan", "failover", "db", "--site", "b")
	sites.Change("web.a", func(site *harness.Site) { site.Active = false })
	sites.Actions()
	node.Run("plan", "failover", "web", "--site", "b", "--no-wait")
	harness.Eventually(t, "web has moved", func() bool { return sites.Look("web.b").Active })
	assert.Equal(t, []string{"fence a", "promote b", "point b", "fence web.a", "promote web.b"}, sites.Actions()[:5])
}
