package api

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
)

func rewrite(t *testing.T, node *harness.Node, file, content string) {
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	require.NoError(t, syscall.Kill(node.PID(), syscall.SIGHUP))
}

func TestAConfigurationFileIsReloadedAndOwnsItsEntries(t *testing.T) {
	t.Parallel()
	sites := harness.StartController(t)
	file := harness.WriteFile(t, t.TempDir(), "holdfast.yaml", sites.Plan()+harness.PlanEntry("web", "protects: shop"))
	node := harness.StartNode(t, "--config", file)
	renamed := strings.Replace(sites.Plan(), "id: db\n", "id: db\n    display_name: Orders\n", 1)
	assert.Contains(t, node.Apply(sites.Plan()), "unchanged")
	node.Try(renamed, "apply", "-f", "-").Expect(t, 2, "read-only here")
	node.Fails(5, "read-only here", "delete", "plan", "web")

	troubles := map[string]string{
		"":                                "it is empty",
		renamed + "  - {id: x, sits: []}": "did you mean sites",
		oneSubnet:                         "apply other kinds",
	}
	for bad, trouble := range troubles {
		rewrite(t, node, file, bad)
		harness.Eventually(t, trouble, func() bool { return strings.Contains(node.Run("get", "attention"), trouble) })
		assert.NotContains(t, node.Run("get", "plan", "db", "-o", "yaml"), "Orders")
		node.Fails(2, "", "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--config", file)
	}

	rewrite(t, node, file, renamed)
	harness.Eventually(t, "web passes to the API", func() bool { return !node.PlanStatus("web").FromFile })
	assert.Contains(t, node.Run("get", "plan", "db", "-o", "yaml"), "Orders")
	assert.NotContains(t, node.Run("get", "attention"), "not in force")
	node.Run("delete", "plan", "web")
}

func TestOneEntryIsReadAndWrittenByItself(t *testing.T) {
	t.Parallel()
	node, _ := startWithPlan(t)
	for _, path := range []string{"/api/v1/plans/db/config", "/api/v1/controllers/lab/config"} {
		_, entry := node.Request(http.MethodGet, path, "")
		status, answer := node.Request(http.MethodPut, path, entry)
		assert.Equal(t, http.StatusOK, status)
		assert.Contains(t, answer, `"unchanged"`)
	}
	before := node.PlanStatus("db").Fingerprint
	entry := "    " + strings.TrimPrefix(harness.PlanEntry("db", "protects: orders"), "  - ")
	_, answer := node.Request(http.MethodPut, "/api/v1/plans/db/config", entry)
	assert.Contains(t, answer, `"updated"`)
	assert.NotEqual(t, before, node.PlanStatus("db").Fingerprint)
	_, answer = node.Request(http.MethodPut, "/api/v1/plans/db/config", strings.Replace(entry, "protects", "protect", 1))
	assert.Regexp(t, `"line":3,.*"path":"protect".*did you mean protects`, answer)
	_, answer = node.Request(http.MethodPut, "/api/v1/plans/other/config", entry)
	assert.Contains(t, answer, "differs from config.id")
}

func TestAPlanThatMayNotSurviveAnOutageGetsWarnings(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	document := strings.NewReplacer(
		"reach: [a, b, w]", "site: a, network_domain: lan",
		"resource: db}", "resource: db, params: {ttl: 3600}}",
	).
		Replace(sites.Registration() + harness.PlanEntry("db", "failover: {automatic_failover: true}", "replica"))
	result := node.Try(document, "apply", "-f", "-")
	for _, warning := range []string{
		"site a can be fenced only by its own nodes", "in the resource's own network domain, lan",
		"losing site a loses the cluster its quorum",
		"detecting an outage takes 30 s, and replica-b accepts a lag of 0 s", "old owner for 3600 s", "site b has no voter",
	} {
		result.Expect(t, 0, warning)
	}
	assert.Contains(t, node.Run("get", "attention"), "runs without --automatic-failover")
}

func TestACapabilityHasItsOwnSettingsAndCredentials(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	own := "[{id: power, config: {force: true, outlet: 1}, auth: {method: bearer, credentials_ref: 'local:bmc'}},"
	document := strings.NewReplacer(
		"[power,", own,
		"capability: power, resource: b", "capability: power, resource: b, params: {outlet: 2}",
	).Replace(sites.Plan())
	node.Try(document, "apply", "-f", "-").Expect(t, 2, "capability power: node node-1 cannot read the secret local:bmc")
	node.Feed("hidden-token", "secret", "set", "bmc")
	fenced := make(chan string, 1)
	sites.AfterEachCall(func(call driver.Call) {
		if call.Action == driver.Fence {
			fenced <- fmt.Sprintf("%s", call.Params)
		}
	})
	node.Apply(document)
	node.Run("plan", "fence", "db", "--site", "b")
	assert.Equal(t, "map[force:true outlet:2]", <-fenced)
	assert.Equal(t, map[string]string{"power": "Bearer hidden-token", "role": "", "proxy": ""}, sites.Credentials())

	node.Apply(strings.Replace(document, "type: external", "type: external, enabled: false", 1))
	node.Fails(7, "controller lab is disabled", "plan", "adopt", "db", "--site", "a")
}
