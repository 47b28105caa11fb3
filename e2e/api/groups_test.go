package api

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
)

func TestASitesRolesStartInOrderAndStopInReverse(t *testing.T) {
	t.Parallel()
	sites, node := harness.StartController(t), harness.StartNode(t)
	document := sites.Registration() + harness.PlanEntry("db", "fencing: {"+quickFences+"}")
	for _, site := range []string{"a", "b"} {
		disk := strings.ReplaceAll(
			"- {id: disk-%, role: switchover, controller: lab, capability: role, resource: disk.%}", "%", site)
		document = replaced(t, document, "- {id: role-"+site, disk+"\n          - {id: role-"+site)
	}
	node.Apply(document)
	node.Run("plan", "adopt", "db", "--site", "a")
	var mu sync.Mutex
	var calls []string
	sites.AfterEachCall(func(call driver.Call) {
		mu.Lock()
		defer mu.Unlock()
		if call.Action == driver.Promote || call.Action == driver.Demote {
			calls = append(calls, string(call.Action)+" "+call.Resource)
		}
	})
	made := func() []string {
		mu.Lock()
		defer mu.Unlock()
		made := slices.Compact(calls)
		calls = nil
		return made
	}
	node.Run("plan", "switchover", "db", "--site", "b")
	assert.Equal(t, []string{"demote a", "demote disk.a", "promote disk.b", "promote b"}, made())

	sites.Change("disk.a", func(site *harness.Site) { site.Off = true })
	sites.Change("disk.b", func(site *harness.Site) { site.Active = false })
	node.Fails(7, "promote disk-a not verified", "plan", "failover", "db", "--site", "a")
	assert.Equal(t, []string{"promote disk.a"}, made(), "nothing starts on a disk that is not there")
}
