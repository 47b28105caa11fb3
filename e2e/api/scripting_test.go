package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

func startWithOwner(t *testing.T) *harness.Node {
	t.Helper()
	node := harness.StartNode(t, "--site", "w")
	sites := harness.StartController(t)
	node.Apply(sites.Plan())
	node.Run("plan", "adopt", "db", "--site", "a")
	return node
}

func script(t *testing.T, node *harness.Node, name string, args ...string) harness.Result {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), harness.Root("examples", "scripts", name), args...)
	cmd.Env = []string{
		"PATH=" + filepath.Dir(harness.Binary()) + ":" + os.Getenv("PATH"),
		"HOLDFAST_URL=" + node.URL,
		"HOLDFAST_TOKEN=" + node.Token,
	}
	return harness.Run(t, cmd)
}

func TestARetriedFailoverStartsNoSecondOne(t *testing.T) {
	t.Parallel()
	node := startWithOwner(t)
	var retries sync.WaitGroup
	for range 4 {
		retries.Go(func() {
			assert.Equal(t, harness.Result{Stdout: "operation 2: done\n"}, script(t, node, "fail-over", "db", "b", "ticket 7&8"))
		})
	}
	retries.Wait()

	// Even once the plan is back where it was.
	node.Run("plan", "failover", "db", "--site", "a")
	node.Run("plan", "failover", "db", "--site", "b", "--request-id", "ticket 7&8")
	assert.JSONEq(t, `{"failOverPlan": {"number": 2}}`,
		node.GraphQL(`mutation {failOverPlan(id: "db", site: "b", requestId: "ticket 7&8") {number}}`, nil))
	assert.Equal(t, "a", node.PlanStatus("db").Owner)
	node.Fails(5, "has started operation 2", "plan", "fence", "db", "--site", "b", "--request-id", "ticket 7&8")
}

func TestTheFleetScriptsPageAndApprove(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	listed := script(t, node, "inventory", "rack=r1").Stdout
	assert.Equal(t, 24, strings.Count(listed, "\n"))
	assert.Regexp(t, `host-24\t.*10.0.1.34`, listed)
	assert.NotZero(t, script(t, node, "inventory", "rack in (").Code)

	node.Apply(rackTemplate(t, "id: 101", "id: 201"))
	assert.Zero(t, script(t, node, "approve-safe-changes").Code)
	assert.Contains(t, node.Run("host", "file", "host-01"), "id: 101")
	node.Apply(rackTemplate(t, "id: 102", "id: 202"))
	assert.Zero(t, script(t, node, "approve-safe-changes").Code)
	assert.Contains(t, node.Run("host", "file", "host-01"), "id: 202")
}

func TestTheShellCompletesKindsNamesAndSites(t *testing.T) {
	t.Parallel()
	node := startWithOwner(t)
	for typed, offered := range map[string]string{
		"get ":                     "\nplans\n",
		"delete plan ":             "db\n",
		"plan failover ":           "db\n",
		"plan failover db --site ": "a\nb\n",
		"controller check ":        "lab\n",
		"get -o ":                  "json\n",
	} {
		assert.Contains(t, node.Run(strings.Split("__complete "+typed, " ")...), offered, typed)
	}
	assert.Contains(t, node.Run("completion", "bash"), "__start_holdfast")
}

func editable(t *testing.T, node *harness.Node, path string) (edit wire.Editable) {
	t.Helper()
	status, body := node.Request(http.MethodGet, "/api/v1/"+path, "")
	require.Equal(t, http.StatusOK, status, body)
	require.NoError(t, json.Unmarshal([]byte(body), &edit))
	return edit
}

func TestOfTwoEditsOfOneVersionOneIsAConflict(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	read := editable(t, node, "subnets/pxe?view=manifest")
	statuses := make([]int, 2)
	editors := sync.WaitGroup{}
	for i := range statuses {
		editors.Go(func() {
			statuses[i], _ = node.Request(http.MethodPost, "/api/v1/apply?version="+read.Version,
				strings.Replace(read.Manifest, "10.0.0.99", fmt.Sprint("10.0.0.10", i), 1))
		})
	}
	editors.Wait()
	assert.ElementsMatch(t, []int{http.StatusOK, http.StatusConflict}, statuses)

	_, answer := node.Request(http.MethodPost, "/api/v1/apply?version=0", read.Manifest)
	assert.Contains(t, answer, "exists already")
}

func TestEveryKindsManifestAppliesAtItsVersionAsNoChange(t *testing.T) {
	t.Parallel()
	node := startWithOwner(t)
	node.Run("apply", "--no-wait", "-f", harness.Root("examples", "rack"), "-f",
		harness.Root("examples", "controlplane.yaml"))
	node.AddUser("second", "operator")
	node.Apply(harness.Policy("netplan: 2") + `
---
{apiVersion: ipam.mirantis.com/v1alpha1, kind: SubnetPool, metadata: {name: p},
  spec: {cidr: 10.8.0.0/16, blockSize: /24}}
---
{apiVersion: ipam.mirantis.com/v1alpha1, kind: IPaddr, metadata: {name: r},
  spec: {wantedAddress: 10.0.0.200, subnetRef: pxe}}
---
{apiVersion: edgelet.iofog.org/v1, kind: Registry,
  spec: {id: 4, url: registry.example, private: true, username: u, password: hidden-1}}
---
{apiVersion: holdfast/v1, kind: Webhook, metadata: {name: w},
  spec: {url: "http://127.0.0.1:1/", secret: hidden-2-hidden-2}}`)
	for _, object := range strings.Fields(
		`plans/db? controllers/lab? ipamhosts/host-01? subnets/lcm? l2templates/bonded? subnetpools/p? ipaddrs/r?
		registries/4? webhooks/w? policies/default? controlplanes/pot?node=node-1&`) {
		read := editable(t, node, object+"view=manifest")
		assert.NotRegexp(t, `status:|hidden-|Change-me`, read.Manifest)
		assert.NotEqual(t, "0", read.Version, object)
		_, answer := node.Request(http.MethodPost, "/api/v1/apply?version="+read.Version, read.Manifest)
		assert.Contains(t, strings.ToLower(answer), `"unchanged"`, object)
	}
}

func TestGraphQLRefusesWhatIsTooDeepOrCostly(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	bomb := "{...f0} fragment f40 on Query {me {name}}"
	for i := range 40 {
		bomb += fmt.Sprintf(" fragment f%d on Query {...f%d ...f%[2]d}", i, i+1)
	}
	var aliases string
	for i := range 101 {
		aliases += fmt.Sprintf("a%d: plans {id} ", i)
	}
	for query, refusal := range map[string]string{
		`{__type(name: "Plan") {` + strings.Repeat("ofType {", 15) + "name" + strings.Repeat("}", 17): "fields deep",
		"{" + aliases + "}": "ask for smaller pages",
		bomb:                "ask for smaller pages",
	} {
		answer := node.TryGraphQL(query, nil)
		assert.Contains(t, answer, refusal)
		assert.Contains(t, answer, "INVALID_ARGUMENT")
	}
}

func TestAListMakesAsManyQueriesForManyAsForFew(t *testing.T) {
	t.Parallel()
	node := startWithRack(t)
	sites := harness.StartController(t)
	node.Apply(rackTemplate(t, "id: 102", "id: 202"))
	reads := func() int { return int(node.Metric("holdfast_store_reads_total")) }
	// The least of several, as the node also reads for itself.
	cost := func(first int) int {
		least := 1 << 30
		for range 8 {
			before := reads()
			node.GraphQL(`query ($first: Int!) {
				hosts(first: $first) {nodes {manifest addresses {address} effective {content} candidate {diff} agent {lastSeen}}}
				approvals(first: $first) {nodes {objection own}} subnets {allocatable} controllers {state}
		plans {state moves {refusal} operations {number}}}`, map[string]any{"first": first})
			least = min(least, reads()-before)
		}
		return least
	}
	plans := sites.Registration() + harness.PlanEntry("db", "")
	node.Apply(strings.Replace(plans, "[a, b, w]", "[a, b, default]", 1))
	few := cost(2)
	for i := range 10 {
		plans += harness.PlanEntry(fmt.Sprint("p", i), "")
		node.Apply(fmt.Sprintf(
			"{apiVersion: ipam.mirantis.com/v1alpha1, kind: Subnet, metadata: {name: s%d}, spec: {cidr: 10.9.%[1]d.0/24}}", i))
	}
	node.Apply(strings.Replace(plans, "[a, b, w]", "[a, b, default]", 1))
	harness.Eventually(t, "it costs no more", func() bool { return cost(24) <= few })
}
