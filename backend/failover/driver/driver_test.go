package driver_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

func TestADescriptionDoesNotMakeAnotherManifest(t *testing.T) {
	with := func(capability driver.Described) *driver.Manifest {
		return &driver.Manifest{Type: "pdu", Version: "1", Capabilities: []driver.Described{capability}}
	}
	power := driver.FenceCapability("power", driver.Compute)
	stored := with(driver.Described{Capability: power})
	assert.True(t, with(driver.Described{Capability: power, Help: "Off.", Params: []driver.Field{}}).SameAs(stored))
	assert.False(t, with(driver.Described{Capability: driver.FenceCapability("power", driver.Network)}).SameAs(stored))
	assert.False(t, stored.SameAs(nil))
}
