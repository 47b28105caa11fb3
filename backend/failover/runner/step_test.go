package runner

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
)

func TestAStepThatPanicsLeavesNoCallHalfMade(t *testing.T) {
	r := &Runner{Config: Config{
		Logger: slog.New(slog.DiscardHandler), Cluster: clustertest.Start(t).Cluster, Clock: dispatch.StartClock(),
	}}
	r.setTerm(1)
	plan := &state.Plan{Resolved: &engine.Plan{Services: []engine.Binding{
		{ID: "name", Role: driver.RoleService, Controller: "dns"},
		{ID: "traffic", Role: driver.RoleService, Controller: "proxy"},
	}}}
	broken := "proxy"
	mayCall := func(controller string, _ engine.Voter) bool {
		if controller == broken {
			panic("a fault")
		}
		return true
	}
	around := engine.Surroundings{Voters: []engine.Voter{{Name: "a", Reached: true}}, MayCall: mayCall}
	require.Nil(t, r.step(&state.PlanState{PlanRow: plan, StatusRow: state.NewStatus("")}, around))
	broken = ""
	assert.Len(t, r.step(&state.PlanState{PlanRow: plan, StatusRow: state.NewStatus("")}, around).Calls, 2)
}
