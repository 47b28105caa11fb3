package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

const (
	onePerson = "fencing: {" + quickFences + ", attestation: {approvals: 1, min_failing_seconds: 0}}\n" +
		"readiness_override: {approvals: 1}"
	twoPeople = "fencing: {" + quickFences + ", attestation: {approvals: 2, min_failing_seconds: 0}}\n" +
		"readiness_override: {approvals: 2}"
)

// replaced returns a document with the first of some text replaced. The text must be there.
func replaced(t *testing.T, document, from, to string) string {
	t.Helper()
	require.Contains(t, document, from)
	return strings.Replace(document, from, to, 1)
}

// copyOfDB returns a plan "copy" over the resources of the plan "db".
func copyOfDB(settings string, bindings ...string) string {
	return strings.Replace(harness.PlanEntry("db", settings, bindings...), "id: db\n", "id: copy\n", 1)
}

// withSiteC adds a site to a document's first plan. Each binding is a capability and its resource, such as "role b".
func withSiteC(t *testing.T, document string, bindings ...string) string {
	roles := map[string]string{
		"power": "fence, required: true", "switch": "fence, required: true", "shield": "shield, required: true",
		"role": "switchover", "replica": "readiness",
	}
	site := "      - id: db-c\n        site: c\n        bindings:\n"
	for _, binding := range bindings {
		capability, resource, _ := strings.Cut(binding, " ")
		site += fmt.Sprintf("          - {id: %s-c, controller: lab, capability: %[1]s, resource: %s, role: %s}\n",
			capability, resource, roles[capability])
	}
	document = replaced(t, document, "sites: [a, b]", "sites: [a, b, c]")
	return replaced(t, document, "    service:\n", site+"    service:\n")
}

// withBinding adds a binding at the end of site a's, in a document's first plan.
func withBinding(t *testing.T, document, binding string) string {
	const nextSite = "      - id: db-b\n"
	return replaced(t, document, nextSite, "          - {id: new, controller: lab, "+binding+"}\n"+nextSite)
}

// needsTwo applies a document, checks that it waits for a second person and why, and withdraws it.
func needsTwo(t *testing.T, node *harness.Node, document, why string) {
	t.Helper()
	require.Contains(t, node.Apply(document), "Nothing is stored yet", "it should take two people, as %s", why)
	request := node.Pending()
	assert.Contains(t, request.Summary, why)
	node.Run("approval", "withdraw", request.ID)
}

func needsOne(t *testing.T, node *harness.Node, document string) {
	t.Helper()
	said := node.Apply(document)
	require.NotContains(t, said, "Nothing is stored yet")
	assert.Regexp(t, `created|updated`, said)
}

func TestWeakeningAPlanWithATwoPersonRuleTakesTwo(t *testing.T) {
	const settings = "fencing: {attestation: {allowed: false}}\nreadiness_override: {approvals: 2, allowed: false}"
	node, sites, document := startWith(t, settings, "replica", "health")
	for _, c := range []struct{ from, to, why string }{
		{"approvals: 2", "approvals: 1", "lowers a count"},
		{"- {id: replica-b", "# - {id: replica-b", "the readiness binding replica-b"},
		{"capability: replica,", "capability: replica, params: {max_lag_seconds: 9},", "readiness binding replica-a"},
		{"capability: power, resource: a", "capability: power, resource: spare", "the fence binding power-a"},
		{"fencing: {", "fencing: {success: ANY, ", "one fence confirm"},
		{"fencing: {", "fencing: {unfence_on_promote: true, ", "lets a failover unfence"},
		{"fencing: {", "fencing: {boots_fenced: true, ", "powered on with no other fence"},
		{"{allowed: false}", "{allowed: true}", "allows attestations"},
		{"{allowed: false}", "{allowed: false, min_failing_seconds: 1}", "shortens min_failing_seconds"},
		{"2, allowed: false", "2", "allows overrides"},
		{
			"- {id: replica-a", "- {id: new, role: readiness, controller: lab, capability: replica, resource: x}\n" +
				"          - {id: replica-a", "could say that site a's standbys lack nothing",
		},
		{sites.URL, harness.StartController(t).URL, "plan db, which has a two-person rule, relies on it"},
		{"[power,", "[{id: power, config: {outlet: 9}},", "relies on it"},
		{"reach: [a, b, w]", "reach: [a, b, w, x]", "relies on it"}, // its address is a loopback one
		{"- {id: health-b", "# - {id: health-b", "the health binding health-b"},
	} {
		needsTwo(t, node, replaced(t, document, c.from, c.to), c.why)
	}
	for binding, why := range map[string]string{
		"role: switchover, capability: role, resource: x": "could stand in for a fence",
		"role: fence, capability: switch, resource: x":    "trusted to hold site a back while it boots",
		"role: fence, capability: power, resource: B":     "the binding new of site a names a resource of site b",
	} {
		needsTwo(t, node, withBinding(t, document, binding), why)
	}

	node.Run("delete", "plan", "db")
	assert.Equal(t, "ACTIVE at a, epoch 1", node.Standing())
	node.Run("approval", "withdraw", node.Pending().ID)
	second := node.AddUser("lead", "operator")
	node.Run("delete", "plan", "db")
	second.Run("approval", "approve", node.Pending().ID)
	node.Fails(4, "there is no", "get", "plan", "db")
}

func TestHarmlessEditsUnderATwoPersonRuleTakeOne(t *testing.T) {
	node, _, document := startWith(t, twoPeople, "replica")
	for _, c := range []struct{ from, to string }{
		{"sites: [a, b]", "sites: [a, b]\n    display_name: Orders"},
		{"{approvals: 2}", "{approvals: 2, max_lag_seconds: 5}"},
		{"min_failing_seconds: 0", "min_failing_seconds: 9, allowed: false"},
		{"fencing: {", "fencing: {recheck_seconds: 7, on_drift: fence, execution: PARALLEL, "},
		{"id: power-a,", "id: power-a, label: The BMC,"},
		{"type: external,", "type: external, revalidate_seconds: 60,"},
		{"reach: [a, b, w]", "reach: [w, a, b]"},
		{"resource: db}", "resource: db, params: {ttl: 5}}"},
	} {
		document = replaced(t, document, c.from, c.to)
		needsOne(t, node, document)
	}
	for i, binding := range []string{
		"role: health, capability: health, resource: a",
		"role: fence, required: true, capability: power, resource: second-feed",
		"role: readiness, capability: replica, resource: a",
		"role: shield, required: true, capability: shield, resource: a",
	} {
		document = replaced(t, withBinding(t, document, binding), "id: new,", fmt.Sprintf("id: more-%d,", i))
		needsOne(t, node, document)
	}
	needsOne(t, node, document+harness.PlanEntry("web", onePerson))
	watching := harness.PlanEntry("web", onePerson, "health")
	watching = strings.ReplaceAll(watching, "health, resource: web.", "health, resource: ")
	needsOne(t, node, document+watching)
}

func TestANewSiteTakesTwoUnlessItHasItsOwnResourcesAndEverySafeguard(t *testing.T) {
	node, _, document := startWith(t, twoPeople, "replica")
	needsTwo(t, node, withSiteC(t, document, "power B", "role b"), "of site c names a resource of site b")
	needsTwo(t, node, withSiteC(t, document, "power c", "role b", "replica c"), "role-c of site c names a resource")
	needsTwo(t, node, withSiteC(t, document, "power c", "role c", "replica b"), "replica-c of site c names a resource")
	needsTwo(t, node, withSiteC(t, document, "power c", "role c"), "site c has weaker readiness bindings")
	needsTwo(t, node, withSiteC(t, document, "power c", "replica c"), "site c has weaker switchover bindings")
	lagging := withSiteC(t, document, "power c", "role c", "replica c, params: {max_lag_seconds: 900}")
	needsTwo(t, node, lagging, "site c has weaker readiness bindings")
	withEqualSite := withSiteC(t, document, "power c", "role c", "replica c")
	needsOne(t, node, withEqualSite)
	needsOne(t, node, replaced(t, withEqualSite, "site: c\n", "site: c\n        never_promote: true\n"))
	needsTwo(t, node, withEqualSite, "it lets site c be promoted")
}

func TestACopyOfAPlanWithATwoPersonRuleTakesTwo(t *testing.T) {
	node, sites, document := startWith(t, twoPeople, "replica")
	const why = "acts on a resource of plan db, which has a two-person rule"
	needsTwo(t, node, "availability_plans:\n"+copyOfDB(onePerson, "replica"), why)
	needsTwo(t, node, document+copyOfDB(twoPeople), why)

	// Through a second controller, at the same address and with the same resources in other spellings.
	address := strings.Replace(sites.URL, "127.0.0.1", "LOCALHOST", 1) + "/"
	second := strings.NewReplacer("id: lab", "id: lab2", sites.URL, address).Replace(sites.Registration())
	respelt := strings.NewReplacer("controller: lab", "controller: lab2",
		"resource: a", "resource: A, params: {x: 1}", "resource: b", "resource: 'b '", "resource: db", "resource: other")
	needsTwo(t, node, second+respelt.Replace(copyOfDB(onePerson)), why)

	// By moving the controller of a plan that began elsewhere.
	elsewhere := harness.StartController(t).URL
	innocent := strings.Replace(second, address, elsewhere, 1) + respelt.Replace(copyOfDB(onePerson))
	needsOne(t, node, innocent)
	needsTwo(t, node, replaced(t, innocent, elsewhere, sites.URL), "it changes plan copy so that its binding")

	// By editing such a plan, through the route for one entry.
	needsOne(t, node, document+harness.PlanEntry("web", onePerson))
	entry := "    " + strings.TrimPrefix(harness.PlanEntry("web", onePerson), "  - ")
	entry = replaced(t, entry, "role, resource: web.b", "role, resource: b")
	_, answer := node.Request(http.MethodPut, "/api/v1/plans/web/config", entry)
	assert.Contains(t, answer, why)
	assert.NotContains(t, node.Run("get", "plan", "web", "-o", "yaml"), "resource: b")
	node.AddUser("lead", "operator")
	node.Run("approval", "withdraw", node.Pending().ID)
	node.Request(http.MethodPut, "/api/v1/plans/web/config", entry)
	node.SignIn("lead", harness.Password).Run("approval", "approve", node.Pending().ID)
	assert.Contains(t, node.Run("get", "plan", "web", "-o", "yaml"), "resource: b")
}

func TestARuleCoversAPlanThatNamedItsResourcesFirst(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	second := node.AddUser("lead", "operator")
	top, bindings := sites.Registration(), []string{"replica", "shield"}
	original, copied := harness.PlanEntry("db", twoPeople, bindings...), copyOfDB(onePerson, bindings...)
	const bypass = "plan copy could activate a resource of plan db"
	needsTwo(t, node, top+original+copied, bypass)
	needsTwo(t, node, top+copied+original, bypass)

	needsOne(t, node, top+copyOfDB(onePerson, "shield"))
	needsTwo(t, node, top+original, bypass)
	needsOne(t, node, top+copied)
	needsOne(t, node, top+original)
	withoutReadiness := top + copyOfDB(onePerson, "shield")
	needsTwo(t, node, withoutReadiness, "the two-person rule of plan db covers its resources")
	needsTwo(t, node, replaced(t, top+copied, sites.URL, harness.StartController(t).URL), "relies on it")

	node.Run("plan", "adopt", "copy", "--site", "a")
	sites.Change("b", func(site *harness.Site) { site.Lag = 42 })
	sites.Change("a", func(site *harness.Site) { site.Active, site.Dark, site.Off = false, true, true })
	node.Fails(7, "lags by more", "plan", "failover", "copy", "--site", "b")
	approve := func(args ...string) {
		t.Helper()
		harness.Eventually(t, "it can be asked for", func() bool { return node.Try("", args...).Code == 0 })
		request := node.Pending()
		assert.Equal(t, 2, request.Required)
		assert.False(t, sites.Look("b").Active)
		second.Run("approval", "approve", request.ID)
	}
	approve("plan", "override", "copy", "--max-lag-seconds", "60", "--reason", "orders can be replayed")
	approve("plan", "attest", "copy", "--binding", "power-a", "--reason", "the rack has no power")
	harness.Eventually(t, "the failover ends", func() bool { return node.PlanStatus("copy").State == "ACTIVE" })
	harness.Eventually(t, "the site can be retired", func() bool {
		return node.Try("", "plan", "retire", "copy", "--site", "a").Code == 0
	})
	assert.Equal(t, 2, node.Pending().Required)

	assert.Contains(t, node.Run("delete", "plan", "copy"), "deleted")
	needsTwo(t, node, top+copied, "acts on a resource of plan db")
}

func TestPlansThatOnlyShareAHostMayGetARuleFromOnePerson(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	web := strings.ReplaceAll(harness.PlanEntry("web", onePerson), "power, resource: web.", "power, resource: ")
	document := sites.Registration() + harness.PlanEntry("db", twoPeople) + web
	needsOne(t, node, document)
	loosened := sites.Registration() + replaced(t, web, "fencing: {", "fencing: {unfence_on_promote: true, ")
	needsTwo(t, node, loosened, "the two-person rule of plan db covers its resources")
	needsOne(t, node, sites.Registration()+harness.PlanEntry("web", onePerson))
}

func TestAConfigurationFileCannotGetRoundATwoPersonRule(t *testing.T) {
	t.Parallel()
	sites := harness.StartController(t)
	document := sites.Registration() + harness.PlanEntry("db", twoPeople)
	file := harness.WriteFile(t, t.TempDir(), "holdfast.yaml", document)
	node := harness.StartNode(t, "--config", file)
	rewrite(t, node, file, document+copyOfDB(onePerson))
	harness.Eventually(t, "it asks", func() bool { return strings.Contains(node.Run("get", "approvals"), "pending") })
	assert.Contains(t, node.Pending().Summary, "acts on a resource of plan db")
	node.Fails(4, "there is no", "get", "plan", "copy")
}
