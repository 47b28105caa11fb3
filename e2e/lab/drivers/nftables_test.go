//go:build lab

package drivers

import (
	"context"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// silence is how long nothing must come for a connection to count as cut.
const silence = 300 * time.Millisecond

type firewalled struct {
	controller
	own, peer *labenv.Namespace
}

// startFirewalled gives the host a ruleset of its own, which accepts established connections before all else.
func startFirewalled(t *testing.T) firewalled {
	f := firewalled{controller: controller{t: t, Type: nftables.Type, connection: fields{"node": "a"}, host: driver.Host{ClusterPorts: []uint16{7471}}}}
	f.own, f.peer = link(t)
	for _, port := range []string{":5432", ":7471", ":22"} {
		go echo(f.own.Listen(t, port), "own")
		go echo(f.peer.Listen(t, port), "peer")
	}
	f.nft("table inet theirs { chain first { type filter hook prerouting priority -190; ct state established accept; }; chain input { type filter hook input priority 0; ct state established accept; }; }")
	t.Cleanup(func() { f.nft("flush ruleset") })
	return f
}

func (f firewalled) nft(args ...string) string {
	return labenv.Output(f.t, f.own.Command("nft", args...))
}

func (f firewalled) ruleset() string {
	return regexp.MustCompile(`expires \w+`).ReplaceAllString(f.nft("list ruleset"), "")
}

func (f firewalled) dial(from *labenv.Namespace, address string) net.Conn {
	conn, err := from.DialContext(f.t.Context(), "tcp", address)
	require.NoError(f.t, err)
	require.NotEmpty(f.t, answers(conn, labenv.Patience))
	return conn
}

func (f firewalled) isClosed(from *labenv.Namespace, address string) bool {
	ctx, cancel := context.WithTimeout(f.t.Context(), silence)
	defer cancel()
	_, err := from.DialContext(ctx, "tcp", address)
	return err != nil
}

func TestLabNftablesFenceAndShield(t *testing.T) {
	f := startFirewalled(t)
	fence, shield := bind("fence", driver.RoleFence, ownAddress+",2001:db8::/64", ""), bind("shield", driver.RoleShield, peerAddress, `{"ports": [5432]}`)
	f.conforms(suite{steps: append(fenceAndUnfence(fence), step{shield, driver.Raise, "raised"}, step{shield, driver.Lower, "lowered"}), truth: f.ruleset})

	client, cluster := f.dial(f.peer, ownAddress+":5432"), f.dial(f.peer, ownAddress+":7471")
	f.do(fence, driver.Fence)
	assert.Empty(t, answers(client, silence), "an established connection is cut")
	assert.Equal(t, "own", answers(cluster, labenv.Patience), "the cluster's port is spared")
	f.dial(f.own, peerAddress+":7471")
	table := regexp.MustCompile(`holdfast-fence-\w+`).FindString(f.ruleset())
	f.nft("insert rule inet " + table + " in ct state established accept")
	assert.Equal(t, "unknown", f.sees(fence), "an accept before the drop")
	f.do(fence, driver.Fence)
	f.nft("add table inet " + table + " { flags dormant; }")
	assert.Equal(t, "unfenced", f.sees(fence))
	f.do(fence, driver.Unfence)

	in, out := f.dial(f.peer, ownAddress+":5432"), f.dial(f.own, peerAddress+":5432")
	f.do(shield, driver.Raise)
	assert.Empty(t, answers(in, silence)+answers(out, silence))
	f.dial(f.peer, ownAddress+":22")
}

func TestLabNftablesFencesOfOneAddressKeepTheirOwnPorts(t *testing.T) {
	f := startFirewalled(t)
	database, shell := bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`), bind("fence", driver.RoleFence, ownAddress, `{"ports": [22]}`)
	f.do(database, driver.Fence)
	assert.Equal(t, "unfenced", f.sees(shell))
	for _, action := range []driver.Action{driver.Fence, driver.Unfence} {
		f.do(shell, action)
		assert.True(t, f.isClosed(f.peer, ownAddress+":5432"), action)
		assert.Equal(t, "fenced", f.sees(database), action)
	}
}

func TestLabNftablesDeadMan(t *testing.T) {
	f := startFirewalled(t)
	deadMan := bind("dead-man", driver.RoleDeadMan, "5432", "")
	assert.Equal(t, "disarmed", f.sees(deadMan), "nothing guards the port")
	_, err := f.try(deadMan, driver.Arm)
	assert.ErrorContains(t, err, "load dead-man.nft at boot")

	f.nft("-f", harness.Root("examples", "postgresql", "dead-man.nft"))
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"), "it boots closed")
	f.dial(f.own, peerAddress+":5432") // a standby still reaches its owner
	f.conforms(suite{
		steps: []step{{deadMan, driver.Feed, "tripped"}, {deadMan, driver.Disarm, "disarmed"}, {deadMan, driver.Arm, "armed"}, {deadMan, driver.Feed, "armed"}}, truth: f.ruleset,
	})
	assert.Equal(t, []string{"5432"}, f.resources())

	remote, local := f.dial(f.peer, ownAddress+":5432"), f.dial(f.own, "127.0.0.1:5432")
	deadMan.DurationSeconds = 7200
	f.do(deadMan, driver.Feed)
	assert.Regexp(t, `expires (1h59m|2h)`, f.nft("list set inet holdfast open"), "a feed extends it")
	deadMan.DurationSeconds = 0.05
	f.do(deadMan, driver.Feed)
	f.awaits(deadMan, "tripped")
	deadMan.DurationSeconds = 600
	assert.Equal(t, driver.Tripped, f.do(deadMan, driver.Feed).State)
	assert.Empty(t, answers(remote, silence)+answers(local, silence), "it stops local clients too, and a feed does not revive it")
	f.do(deadMan, driver.Arm)
	f.dial(f.peer, ownAddress+":5432")

	f.nft("insert rule inet holdfast in ct state established accept")
	assert.Equal(t, "disarmed", f.sees(deadMan), "an accept before the drop")
}
