package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

func TestAddingABindingThatVouchesForASiteTakesTwo(t *testing.T) {
	plan := func(bindings ...engine.Binding) *engine.Plan {
		return &engine.Plan{
			Sites:   []engine.Site{{Name: "a", Bindings: bindings}},
			Fencing: engine.Fencing{Attesting: engine.Attesting{Approvals: 2}, SelfFence: engine.SelfFence{BacksFailover: true}},
		}
	}
	for role, takesTwo := range map[driver.Role]bool{driver.RoleSwitchover: true, driver.RoleDeadMan: true, driver.RoleHealth: false} {
		with := plan(engine.Binding{ID: "new", Site: "a", Role: role})
		assert.Equal(t, takesTwo, Weakened(plan(), with) != "", role)
		assert.Empty(t, Weakened(with, with))
	}
}
