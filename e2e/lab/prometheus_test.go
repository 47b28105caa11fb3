//go:build lab

package lab

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func TestLabPrometheusScrapesANodeAndTheExampleRulesFire(t *testing.T) {
	t.Parallel()
	labenv.Need(t, "prometheus", "prometheus")
	site := startPlaneSite(t, "--listen", "127.0.0.1:7470")
	dir := labenv.Dir(t)
	sites := harness.StartControllerOn(t, site.ns.Listen(t, "127.0.0.1:0"))
	site.Apply(planeManifest(standinImage)+"---\n"+sites.Plan(), "-f", harness.Root("examples", "rack"))
	site.Run("plan", "adopt", "db", "--site", "a")
	harness.Eventually(t, "the plan has been drilled", func() bool { return site.PlanStatus("db").Drill != nil })
	assert.EqualValues(t, 24, site.Metric(`holdfast_hosts{phase="ready"}`))
	assert.EqualValues(t, 1, site.Metric(`holdfast_plan_owner{plan="db",site="a"}`)*site.Metric(
		`holdfast_plan_failover_ready{plan="db"}`)*site.Metric("holdfast_controlplane_up"))

	_, metrics := site.Request(http.MethodGet, "/metrics", "")
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(metrics)
	labenv.Output(t, lint)

	// The examples, apart from their waits.
	for _, name := range []string{"prometheus.yml", "alerts.yml"} {
		content, err := os.ReadFile(harness.Root("examples", "prometheus", name))
		require.NoError(t, err)
		for _, metric := range regexp.MustCompile(`holdfast_\w+`).FindAllString(string(content), -1) {
			assert.True(t, strings.Contains(metrics, "\n"+metric) || metric == "holdfast_certificate_expiry_timestamp_seconds",
				"no node has %s", metric)
		}
		hasty := regexp.MustCompile(`(for|scrape_interval): \w+`).ReplaceAllString(string(content), "$1: 500ms")
		harness.WriteFile(t, dir, name,
			strings.Replace(hasty, "rule_files:", "global: {evaluation_interval: 500ms}\nrule_files:", 1))
	}
	site.Run("user", "add", "prometheus", "--role", "viewer", "--service")
	harness.WriteFile(t, dir, "holdfast.token", site.Run("token", "create", "--for", "prometheus"))
	harness.Background(t, site.ns.Command("prometheus", "--config.file", dir+"/prometheus.yml", "--storage.tsdb.path",
		dir+"/data", "--web.listen-address", "127.0.0.1:9090"))
	awaitFiring := func(only string) {
		query := `count(ALERTS{alertstate="firing", alertname=~"` + only + `"}) == count(ALERTS) == ` +
			fmt.Sprint(strings.Count(only, "|")+1)
		awaitPage(t, site.HTTP, "http://127.0.0.1:9090/api/v1/query?query="+url.QueryEscape(query), `"value"`)
	}
	awaitFiring("HoldfastNoBackup")

	sites.Change("a", func(s *harness.Site) { s.Stuck = true })
	site.Fails(7, "not verified", "plan", "failover", "db", "--site", "b")
	awaitFiring("HoldfastNoBackup|HoldfastPlanBlocked|HoldfastPlanNeedsAttention")
	site.Kill()
	awaitFiring("HoldfastNodeDown")
}
