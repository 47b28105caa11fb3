//go:build lab

package lab

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func TestLabAPlanMindsItsProxy(t *testing.T) {
	t.Parallel()
	ns, nodes, sites := startInOneNamespace(t)
	dir := labenv.Dir(t)
	start := func(servers ...string) *harness.Process {
		config := "global\n stats socket " + dir + "/admin level admin\nlisten db\n bind 127.0.0.1:5432\n"
		for _, name := range servers {
			config += " server " + name + " 127.0.0.1:1 disabled\n"
		}
		_ = os.Remove(dir + "/admin")
		defer harness.Eventually(t, "it listens", func() bool { _, err := os.Stat(dir + "/admin"); return err == nil })
		return harness.Background(t, ns.Command("haproxy", "-db", "-f", harness.WriteFile(t, dir, "haproxy.cfg", config)))
	}
	proxy := start("a")
	nodes.W.Apply(strings.NewReplacer(
		"availability_plans:", "    - {id: proxy, type: haproxy, site: w, capabilities: [backend], "+
			"connection: {node: w, address: 'unix://"+dir+"/admin'}}\navailability_plans:",
		"controller: lab, capability: proxy", "controller: proxy, capability: backend",
	).Replace(sites.Registration() + harness.PlanEntry("db", "fencing: {recheck_seconds: 3600}")))
	nodes.W.Run("plan", "adopt", "db", "--site", "a")
	sites.Actions()

	const why = "the backend db has no server b"
	for _, command := range []string{"controller check proxy", "doctor"} {
		result := nodes.W.Try("", strings.Fields(command)...)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stdout, why)
	}
	assert.Contains(t, nodes.W.Run("plan", "drill", "db"), why)
	for _, move := range []string{"failover", "switchover"} {
		assert.Contains(t, nodes.W.Try("", "plan", move, "db", "--site", "b").Stderr, why)
	}
	sites.Change("a", func(site *harness.Site) { site.Active = false })
	assert.Contains(t, nodes.W.Try("", "plan", "failover", "db", "--site", "b").Stderr, why, "with the owner down")
	assert.Empty(t, sites.Actions())

	proxy.Kill()
	start("a", "b")
	harness.Eventually(t, "the proxy is pointed again, long before the recheck", func() bool {
		return strings.Contains(nodes.W.Try("", "controller", "check", "proxy").Stdout, "the servers in use are a")
	})
	nodes.W.Run("plan", "failover", "db", "--site", "b")
}
