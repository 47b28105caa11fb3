package state

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

func TestAPlansNeighboursAreAllThatItsFailoverMayWaitFor(t *testing.T) {
	plan := func(id, dependency string, outlets ...string) *Plan {
		resolved := &engine.Plan{ID: id, Sites: []engine.Site{{Name: "a"}}}
		for _, outlet := range outlets {
			fence := engine.Binding{Role: driver.RoleFence, Controller: "pdu", Resource: outlet}
			resolved.Sites[0].Bindings = append(resolved.Sites[0].Bindings, fence)
		}
		if dependency != "" {
			resolved.DependsOn = []engine.Dependency{{ID: dependency}}
		}
		row := &Plan{Resolved: resolved}
		row.ID = id
		return row
	}
	g := &Graph{Neighbours: map[string][]string{}, Watchers: map[string][]string{}}
	g.link([]*Plan{
		plan("db", "", "1"), plan("web", "", "1", "2"), plan("cache", "disks", "2"), plan("disks", "", "3"),
		plan("mail", "db", "4"),
	}, nil)
	assert.Equal(t, []string{"cache", "disks", "web"}, g.Neighbours["db"])
	assert.Empty(t, g.Neighbours["disks"])
	assert.Equal(t, []string{"web", "cache", "mail"}, g.Watchers["db"])
}
