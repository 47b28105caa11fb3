package api

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
)

func startWithPlan(t *testing.T) (*harness.Node, *harness.Controller) {
	t.Helper()
	sites, node := harness.StartController(t), harness.StartNode(t)
	assert.Contains(t, node.Apply(sites.Plan()), "holdfast plan adopt db --site SITE")
	assert.Empty(t, sites.Actions(), "a new plan only observes")
	node.Run("plan", "adopt", "db", "--site", "a")
	assert.Equal(t, []string{"promote a", "point a"}, sites.Actions())
	return node, sites
}

func TestAFailoverFencesPromotesAndMovesTheService(t *testing.T) {
	t.Parallel()
	node, sites := startWithPlan(t)
	assert.Equal(t, 7, node.Try("", "plan", "failover", "db", "--site", "a").Code)
	assert.Equal(t, 2, node.Try("", "plan", "failover", "db", "--site", "c").Code)
	assert.Equal(t, 4, node.Try("", "plan", "failover", "absent", "--site", "b").Code)
	assert.Equal(t, 5, node.Try("", "delete", "controller", "lab").Code)

	assert.Equal(t, "Plan db is ACTIVE at site b.\n", node.Run("plan", "failover", "db", "--site", "b"))
	assert.Equal(t, []string{"fence a", "promote b", "point b"}, sites.Actions())
	assert.JSONEq(t,
		`{"plan": {"epoch": 2, "sites": [{"state": "FENCED"}, {"state": "OWNER"}], "services": [{"pointsAt": "b"}]}}`,
		node.GraphQL(`{plan(id: "db") {epoch sites {state} services {pointsAt}}}`, nil))

	node.GraphQL(`mutation {failOverPlan(id: "db", site: "a") {id}}`, nil)
	node.AwaitStanding("ACTIVE at a, epoch 3")
	assert.Equal(t, []string{"fence b", "unfence a", "promote a", "point a"}, sites.Actions())

	for _, kind := range []string{"plans", "controllers"} {
		assert.Contains(t, node.Apply(node.Run("get", kind, "-o", "yaml")), " unchanged\n")
	}
}

func TestAFenceThatDoesNotVerifyBlocksAndPromotesNothing(t *testing.T) {
	t.Parallel()
	node, sites := startWithPlan(t)
	sites.Change("a", func(site *harness.Site) { site.Stuck = true })
	result := node.Try("", "plan", "failover", "db", "--site", "b")
	assert.Equal(t, 7, result.Code)
	assert.Contains(t, result.Stderr, "plan db is BLOCKED: fence power-a not verified: it is unfenced")

	node.Kill()
	node.Start()
	assert.Equal(t, "BLOCKED at a, epoch 2", node.Standing())
	assert.Len(t, node.PlanStatus("db").Debts, 1)
	assert.Equal(t, []string{"fence a"}, sites.Actions())

	sites.Change("a", func(site *harness.Site) { site.Stuck = false })
	node.AwaitStanding("ACTIVE at b, epoch 2")
	assert.Empty(t, node.PlanStatus("db").Debts)
}

func TestAnAbortRestoresTheOwner(t *testing.T) {
	t.Parallel()
	node, sites := startWithPlan(t)
	sites.Change("a", func(site *harness.Site) { site.Stuck = true })
	assert.Equal(t, 7, node.Try("", "plan", "failover", "db", "--site", "b").Code)
	assert.Equal(t, "Plan db is ACTIVE at site a.\n", node.Run("plan", "abort", "db"))
	assert.Equal(t, "ACTIVE at a, epoch 3", node.Standing())
	assert.Equal(t, []string{"fence a", "point a"}, sites.Actions())
}

func TestAdoptionIsRefusedWhileAnotherSiteIsActive(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	sites.Change("b", func(site *harness.Site) { site.Active = true })
	node.Apply(sites.Plan())
	refused := node.Try("", "plan", "adopt", "db", "--site", "a")
	assert.Equal(t, 7, refused.Code)
	assert.Contains(t, refused.Stderr, "site b is neither verified fenced nor verified standby")

	node.Run("plan", "fence", "db", "--site", "b")
	node.Run("plan", "adopt", "db", "--site", "a")
	assert.Equal(t, []string{"fence b", "promote a", "point a"}, sites.Actions())
}

func TestAFailoverOutlivesAKillAtEachOfItsActions(t *testing.T) {
	t.Parallel()
	for _, action := range []driver.Action{driver.Fence, driver.Promote, driver.Point} {
		t.Run(string(action), func(t *testing.T) {
			t.Parallel()
			node, sites := startWithPlan(t)
			reached, killed := make(chan struct{}), make(chan struct{})
			hold := sync.OnceFunc(func() { close(reached); <-killed })
			sites.AfterEachCall(func(call driver.Call) {
				if call.Action == action {
					hold()
				}
			})
			node.Run("plan", "failover", "db", "--site", "b", "--no-wait")
			<-reached
			node.Kill()
			close(killed)
			node.Start()
			node.AwaitStanding("ACTIVE at b, epoch 2")
		})
	}
}

func TestAMistakeInAPlanIsNamedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	for _, c := range []struct{ from, to, message string }{
		{"sites: [a, b]", "sites: [a]", "stdin:6: availability_plans[0].sites: list at least two sites"},
		{"site: b", "site: c", `instances[1].site: "c" is not a site of the plan; choose from a, b`},
		{"id: power-b", "id: power-a", `"power-a" is used at stdin:12 already`},
		{"required: true, ", "", "site a has no required fence"},
		{
			"capability: power, resource: b", "capability: switch, resource: b",
			"only they confirm a site, and site b requires none",
		},
		{"capability: power, resource: b", "capability: power, resource: a", "it would stop both sites"},
		{"capability: role", "capability: power", "capability power cannot be a switchover"},
		{"controller: lab", "controller: lob", "did you mean lab?"},
		{"[power, switch,", "[power, swich,", "did you mean switch?"},
		{"reach: [a, b, w]", "reach: [b]", "node node-1 is at site a"},
		{"http://", "http://user:hunter2@", "must hold no user, password"},
		{sites.URL, sites.URL + "/elsewhere", "404 Not Found; a controller must answer when it is registered"},
		{"fence_timeout_seconds: 2", "fence_timeout_seconds: 0", "must be from 0.01 seconds to a year"},
		{"fencing: {", "fencing: {success: all, ", "must be ALL or ANY"},
		{"fencing: {", "fencing: {self_fence: {enabled: true, backs_failover: true}, ", "needs a dead-man at every site"},
		{"fencing: {", "fencing: {self_fence: {auto_recover: true}, ", "self_fence.enabled: must be true"},
		{"fencing: {", "fencing: {allow_network_only_fencing: true, ", "needs a required shield at every site"},
		{"fencing: {", "fencing: {attestation: {requires_shield: false}, ", "requires_shield: cannot be false"},
		{"fencing: {", "fencing: {attestation: {approvals: 3}, ", "approvals: must be 1 or 2"},
		{"fencing: {", "failover: {max_automatic_failovers: 0}\n    fencing: {", "must be 1 or more"},
		{
			"fencing: {", "failover: {application_health: {fail_over: true}}\n    fencing: {",
			"fail_over: needs failover.automatic_failover",
		},
		{"fencing: {", "failover: {application_health: {}}\n    fencing: {", "needs a health binding at every site"},
		{
			"role: switchover, controller: lab, capability: role", "role: recovery, controller: lab, capability: health",
			"a recovery binding needs failover.application_health",
		},
		{"fencing: {", "depends_on: [{id: db}]\n    fencing: {", "a cycle, in which no plan could move first: db → db"},
		{"fencing: {", "depends_on: [{id: queue}]\n    fencing: {", `"queue" is not a plan`},
		{"fencing: {", "depends_on: [{id: db, follow: true}]\n    fencing: {", "follow: needs same_site"},
		{"fencing: {", "readiness_override: {max_lag_seconds: -1}\n    fencing: {", "must be 0 or more"},
		{"role: switchover,", "role: switchover, mode: always,", "only a shield has a mode"},
	} {
		require.Contains(t, sites.Plan(), c.from)
		result := node.Try(strings.Replace(sites.Plan(), c.from, c.to, 1), "apply", "-f", "-")
		assert.Equal(t, 2, result.Code, c.to)
		assert.Contains(t, result.Stderr, c.message)
		assert.NotContains(t, result.Stderr, "hunter2")
	}
	assert.JSONEq(t, `{"plans": [], "controllers": []}`, node.GraphQL(`{plans {id} controllers {id}}`, nil))
}
