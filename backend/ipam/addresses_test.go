package ipam

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func TestCallersThatNeverPauseEachGetWhatTheyWouldAlone(t *testing.T) {
	t.Parallel()
	const callers, rounds = 16, 30
	f := startRack(t, 1)
	f.apply(document(spec.KindSubnet, "s", "cidr: 10.9.0.0/22"))
	// It has the name that the address 10.9.0.200 would get.
	f.apply(document(spec.KindIPaddr, "ip-10-9-0-200", "subnetRef: s, wantedAddress: 10.9.3.200"))
	var mu sync.Mutex
	told, created := map[string]string{"default/ip-10-9-0-200": "10.9.3.200"}, 1
	allocate := func(subnet, name string) {
		got, err := f.Addresses.Allocate(f.ctx, "", subnet, wire.AllocationRequest{Name: name})
		if !assert.NoError(t, err) {
			return
		}
		stored, err := store.Get[state.IPaddr](f.store.Reader(f.ctx), got.IPaddr)
		if assert.NoError(t, err) && assert.NotNil(t, stored, "it is stored before it is answered") {
			assert.Equal(t, got.Address, stored.Address)
		}
		mu.Lock()
		defer mu.Unlock()
		if earlier, known := told[got.IPaddr]; known {
			assert.Equal(t, earlier, got.Address)
		}
		told[got.IPaddr] = got.Address
		if got.Created {
			created++
		}
	}
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for round := range rounds {
				switch {
				case caller < 2 && round%3 == 0: // both ask for each name
					allocate("s", fmt.Sprint("shared-", round))
				case caller == 2 && round%10 == 9: // a Subnet that is newer than the run under way
					name := fmt.Sprint("late-", round)
					_, err := f.try(catalog.Options{}, document(spec.KindSubnet, name, fmt.Sprintf("cidr: 10.10.%d.0/24", round)))
					assert.NoError(t, err)
					allocate(name, "")
				default:
					allocate("s", "")
				}
			}
		})
	}
	running.Wait()

	rows, err := store.Select[state.IPaddr](f.store.Reader(f.ctx), nil)
	require.NoError(t, err)
	stored, addresses := map[string]string{}, map[string]bool{}
	for _, row := range rows {
		stored[row.ID] = row.Address
		addresses[row.Address] = true
	}
	assert.Equal(t, told, stored)
	assert.Len(t, addresses, 1+callers*rounds-rounds/3)
	assert.Len(t, addresses, created)
	assert.NotContains(t, []string{"", "10.9.0.200"}, stored["default/ip-10-9-0-200"])
	f.settle()
	f.checkAddresses()
}
