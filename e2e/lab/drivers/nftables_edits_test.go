//go:build lab

package drivers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
)

func TestLabNftablesTakesItsLargestTable(t *testing.T) {
	f := startFirewalled(t)
	addresses, ports := []string{peerAddress}, []string{"5432"}
	for i := range 15 {
		addresses, ports = append(addresses, fmt.Sprintf("2001:db8::%d", i+1)), append(ports, fmt.Sprint(6000+i))
	}
	params := `{"ports": "` + strings.Join(ports, ",") + `"}`
	shield := f.bind("shield", driver.RoleShield, strings.Join(addresses, ","), params)
	offer, _ := f.Offer("shield")
	require.NoError(t, offer.Check(shield.Resource, shield.Params))
	require.ErrorContains(t, offer.Check(shield.Resource+",192.0.2.1", shield.Params), "make 272, and may make 256")
	assert.Empty(t, f.do(shield, driver.Observe).Obstacle)
	f.do(shield, driver.Raise)
	assert.Equal(t, "raised", f.sees(shield))
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"))
	f.do(shield, driver.Lower)
	f.dial(f.peer, ownAddress+":5432")
}

func TestLabNftablesFollowsAnEdit(t *testing.T) {
	f := startFirewalled(t)
	edit := func(ports string) driver.Call {
		call := bind("fence", driver.RoleFence, ownAddress, `{"ports": `+ports+`}`)
		f.bound.Store("wall", call)
		return call
	}
	f.do(edit("[5432]"), driver.Fence)
	assert.Equal(t, "fenced", f.sees(edit("[5432, 22]")), "the fence is never seen lifted")
	assert.Equal(t, 1, strings.Count(f.ruleset(), "table inet holdfast-fence"))
	assert.True(t, f.isClosed(f.peer, ownAddress+":22"))

	f.stopKeeper()
	edited := edit("[22]")
	f.startKeeper()
	harness.Eventually(t, "the old table is gone", func() bool { return !strings.Contains(f.ruleset(), "5432") })
	assert.True(t, f.isClosed(f.peer, ownAddress+":22"))
	f.do(edited, driver.Unfence)
	assert.NotContains(t, f.ruleset(), "holdfast-fence")
	assert.Equal(t, "unfenced", f.sees(edit("[5432]")), "an edit sets no fence")

	f.do(edit("[5432]"), driver.Fence)
	f.bound.Delete("wall")
	found, err := f.validate()
	require.NoError(t, err)
	require.Len(t, found.Warnings, 1)
	assert.Contains(t, found.Warnings[0], "no plan binds it any more")
}
