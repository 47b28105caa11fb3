//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

var (
	soakFor   = flag.Duration("soak", 10*time.Minute, "how long the soak's clients run")
	soakPause = flag.Duration("pause", 0, "how long each of them rests between requests, on average")
)

const soakClients, soakHosts, soakPlans, soakSamples = 50, 10_000, 200, 60

// startEstate starts three nodes with the fleet and the plans, of which "db" is the one to fail over.
func startEstate(t *testing.T) ([]*harness.Node, *harness.Controller) {
	sites, cluster := harness.StartController(t), harness.StartCluster(t, "--automatic-failover")
	document := sites.Registration() + harness.PlanEntry("db", "fencing: {boots_fenced: true}", "replica")
	ids := []string{"db"}
	for i := 1; i < soakPlans; i++ {
		ids = append(ids, fmt.Sprint("p", i))
		document += harness.PlanEntry(ids[i], "failover: {automatic_failover: true}", "health")
	}
	cluster.W.Apply(document)
	for _, id := range ids {
		cluster.W.Request(http.MethodPost, "/api/v1/plans/"+id+"/adopt", `{"site": "a"}`)
	}
	harness.Eventually(t, "all are adopted", func() bool {
		return strings.Count(cluster.W.GraphQL("{plans {drill {time}}}", nil), "time") == soakPlans
	})
	cluster.W.Apply(layout(t) + hosts(soakHosts))
	return []*harness.Node{cluster.W, cluster.A, cluster.B}, sites
}

func TestSoak(t *testing.T) {
	nodes, sites := startEstate(t)
	turn := 0
	next := func() time.Duration {
		turn++
		return failOver(t, nodes[0], sites, []string{"a", "b"}[turn%2])
	}
	idle := median(5, next)
	report("the load starts, with failovers at %d ms", idle.Milliseconds())

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	all := &tally{took: map[string][]time.Duration{}}
	for i := range soakClients {
		client := newSoakClient(t, nodes[i%len(nodes)], i, all)
		clients.Go(func() { client.run(ctx) })
	}
	began, failovers := time.Now(), []time.Duration{}
	series := map[string][]float64{}
	for ticks := time.Tick(*soakFor / soakSamples); time.Since(began) < *soakFor; <-ticks {
		failovers = append(failovers, next())
		for i, node := range nodes {
			measured := map[string]float64{
				"MB": megabytes(t, node.Process, "RssAnon"), "goroutines": node.Metric("go_goroutines"),
			}
			for what, value := range measured {
				name := fmt.Sprintf("%s of node %d", what, i+1)
				series[name] = append(series[name], value)
			}
		}
	}
	stop()
	clients.Wait()

	all.report(time.Since(began))
	checkNoGrowth(t, series)
	slices.Sort(failovers)
	middle := failovers[len(failovers)/2]
	report("a failover takes %d ms under the load, and at worst %d ms of %d",
		middle.Milliseconds(), failovers[len(failovers)-1].Milliseconds(), len(failovers))
	assert.LessOrEqual(t, middle, idle+100*time.Millisecond)
	plans := nodes[0].GraphQL("{plans {state owner epoch}}", nil)
	unmoved := strings.Count(plans, `{"state":"ACTIVE","owner":"a","epoch":1}`)
	assert.Equal(t, soakPlans-1, unmoved, "the load moved no plan")
}

// checkNoGrowth compares the last fifth of each series with its second, by when the caches have filled.
func checkNoGrowth(t *testing.T, series map[string][]float64) {
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for _, name := range sortedKeys(series) {
		fifth := len(series[name]) / 5
		early, late := middle(series[name][fifth:2*fifth]), middle(series[name][4*fifth:])
		report("%s: %.0f early, %.0f late, at most %.0f", name, early, late, slices.Max(series[name]))
		assert.LessOrEqual(t, late, 1.1*early, name)
	}
}
