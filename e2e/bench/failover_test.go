//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
)

// failOver returns the time from asking until the service is pointed.
// The controller answers from memory, so that is the engine's.
func failOver(t *testing.T, node *harness.Node, sites *harness.Controller, to string) time.Duration {
	pointed := make(chan time.Time, 1)
	sites.AfterEachCall(func(call driver.Call) {
		if call.Action == driver.Point {
			pointed <- time.Now()
		}
	})
	asked := time.Now()
	status, answer := node.Request(http.MethodPost, "/api/v1/plans/db/failover", `{"site": "`+to+`"}`)
	require.Equal(t, http.StatusOK, status, answer)
	took := (<-pointed).Sub(asked)
	harness.Eventually(t, "it has ended", func() bool { return node.PlanStatus("db").State == "ACTIVE" })
	from := map[string]string{"a": "b", "b": "a"}[to]
	node.Run("plan", "standby", "db", "--site", from)
	return took
}

// startFailovers applies a plan, and returns the way to time its next failover.
func startFailovers(t *testing.T, node *harness.Node, sites *harness.Controller) (next func() time.Duration) {
	node.Apply(sites.Registration() + harness.PlanEntry("db", "fencing: {boots_fenced: true}", "replica"))
	node.Run("plan", "adopt", "db", "--site", "a")
	turn := 0
	return func() time.Duration {
		turn++
		return failOver(t, node, sites, []string{"a", "b"}[turn%2])
	}
}

func TestBenchFailoverDuringAnApproval(t *testing.T) {
	sites, node := harness.StartController(t), harness.StartCluster(t).W
	next := startFailovers(t, node, sites)
	node.Apply(layout(t) + hosts(10_000))
	node.Apply(strings.ReplaceAll(layout(t), "192.0.2.53", "192.0.2.54"))
	idle := median(11, next)
	var review struct{ Hash string }
	node.JSON(&review, "host", "review")
	var approved atomic.Bool
	go func() {
		defer approved.Store(true)
		status, answer := node.Request(http.MethodPost, "/api/v1/fleet/approve", `{"hash": "`+review.Hash+`"}`)
		assert.Equal(t, http.StatusOK, status, answer)
	}()
	var busy []time.Duration
	took := timed(func() {
		for !approved.Load() {
			busy = append(busy, next())
			time.Sleep(time.Second) // or the approval would always be giving way
		}
	})
	slices.Sort(busy)
	report("while 10,000 hosts are approved, in %.1f s, a failover takes %d ms, and at worst %d ms of %d; before it %d ms",
		took.Seconds(), busy[len(busy)/2].Milliseconds(), busy[len(busy)-1].Milliseconds(), len(busy), idle.Milliseconds())
	assert.LessOrEqual(t, busy[len(busy)/2], 100*time.Millisecond)
}

func TestBenchFailoverOverhead(t *testing.T) {
	sites, node := harness.StartController(t), harness.StartCluster(t).W
	next := startFailovers(t, node, sites)
	idle := median(11, next)

	node.Apply(layout(t) + hosts(10_000))
	node.Apply(strings.ReplaceAll(layout(t), "192.0.2.53", "192.0.2.54"), "--no-wait")
	var busy []time.Duration
	for change := 55; len(busy) < 11; {
		took := next()
		// It counts only if hosts were still left to render afterwards.
		if strings.Contains(node.Try("", "host", "diff", "host-09999").Stdout, fmt.Sprint("192.0.2.", change-1)) {
			node.Apply(strings.ReplaceAll(layout(t), "192.0.2.53", fmt.Sprint("192.0.2.", change)), "--no-wait")
			change++
		} else {
			busy = append(busy, took)
		}
	}
	slices.Sort(busy)
	report("the engine adds %d ms to a failover; while 10,000 hosts render again %d ms, and at worst %d ms of %d",
		idle.Milliseconds(), busy[len(busy)/2].Milliseconds(), busy[len(busy)-1].Milliseconds(), len(busy))
	assert.LessOrEqual(t, idle, 100*time.Millisecond)
	assert.LessOrEqual(t, busy[len(busy)/2], 100*time.Millisecond)
}

func TestBenchTwoHundredPlans(t *testing.T) {
	const plans, chain, powerOff = 200, 4, 500 * time.Millisecond
	sites, nodes := harness.StartController(t), harness.StartCluster(t, "--automatic-failover")
	document := sites.Registration()
	for i := range plans {
		settings := "failover: {automatic_failover: true, primary_unhealthy_for_seconds: 2}"
		if i%chain > 0 {
			settings += fmt.Sprintf("\ndepends_on: [{id: p%d}]", i-1)
		}
		document += harness.PlanEntry(fmt.Sprint("p", i), settings)
	}
	nodes.W.Apply(document)
	for i := range plans {
		nodes.W.Request(http.MethodPost, fmt.Sprintf("/api/v1/plans/p%d/adopt", i), `{"site": "a"}`)
	}
	harness.Eventually(t, "all are adopted", func() bool {
		return strings.Count(nodes.W.GraphQL("{plans {drill {time}}}", nil), "time") == plans
	})

	var mu sync.Mutex
	var first time.Time
	pointed, done := map[string]bool{}, make(chan time.Duration)
	sites.AfterEachCall(func(call driver.Call) {
		if call.Action == driver.Fence {
			defer time.Sleep(powerOff)
		}
		mu.Lock()
		defer mu.Unlock()
		var i int
		_, err := fmt.Sscanf(call.Plan, "p%d", &i)
		assert.NoError(t, err)
		switch {
		case call.Action == driver.Fence && first.IsZero():
			first = time.Now()
		case call.Action == driver.Fence:
			assert.True(t, i%chain == 0 || pointed[fmt.Sprint("p", i-1)], "%s went before its dependency", call.Plan)
		case call.Action == driver.Point && !pointed[call.Plan]:
			pointed[call.Plan] = true
			if len(pointed) == plans {
				done <- time.Since(first)
			}
		}
	})
	nodes.A.Kill()
	took := <-done
	report("%d plans in chains of %d, with fences of %s: %.2f s from the first fence to the last service; "+
		"one after another would take %s",
		plans, chain, powerOff, took.Seconds(), plans*powerOff)
	assert.Less(t, took, plans*powerOff/10)
}
