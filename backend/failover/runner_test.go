package failover

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

func TestAStepThatPanicsLeavesNoCallHalfMade(t *testing.T) {
	r := &runner{Service: &Service{config: Config{Logger: slog.New(slog.DiscardHandler)}, cluster: clustertest.Start(t).Cluster, born: time.Now()}}
	r.setTerm(1)
	plan := &planRow{Resolved: &engine.Plan{Services: []engine.Binding{
		{ID: "name", Role: driver.RoleService, Controller: "dns"}, {ID: "traffic", Role: driver.RoleService, Controller: "proxy"},
	}}}
	broken := "proxy"
	around := engine.Surroundings{Voters: []engine.Voter{{Name: "a", Reached: true}}, MayCall: func(controller string, _ engine.Voter) bool {
		if controller == broken {
			panic("a fault")
		}
		return true
	}}
	require.Empty(t, r.step(&viewed{row: plan, status: newStatus("")}, around))
	broken = ""
	assert.Len(t, r.step(&viewed{row: plan, status: newStatus("")}, around)[0].Calls, 2)
}
