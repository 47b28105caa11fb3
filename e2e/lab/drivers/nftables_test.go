//go:build lab

package drivers

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/e2e/lab/labenv"
)

// silence is how long nothing must come for a connection to count as cut.
const silence = 300 * time.Millisecond

// firewalled is a host with a keeper, and its neighbour.
type firewalled struct {
	controller
	own, peer *labenv.Namespace
	// journal is the keeper's folder.
	journal string
	bound   sync.Map
	// reliedOn says that the plans count their fences as on.
	reliedOn   atomic.Bool
	keeper     *nftables.Keeper
	stopKeeper func()
}

// startFirewalled gives the host a ruleset of its own, which accepts established connections before all else.
func startFirewalled(t *testing.T) *firewalled {
	f := &firewalled{journal: filepath.Join(t.TempDir(), "firewall")}
	f.controller = controller{t: t, connection: fields{"node": "a"}, host: driver.Host{ClusterPorts: []uint16{7471}}}
	f.own, f.peer = link(t)
	for _, port := range []string{":5432", ":7471", ":22"} {
		go echo(f.own.Listen(t, port), "own")
		go echo(f.peer.Listen(t, port), "peer")
	}
	f.nft(`table inet theirs {
		chain first { type filter hook prerouting priority -190; ct state established accept; }
		chain input { type filter hook input priority 0; ct state established accept; }
	}`)
	f.startKeeper()
	t.Cleanup(func() {
		f.stopKeeper()
		f.nft("flush ruleset")
	})
	return f
}

// startKeeper does what a node's start does.
func (f *firewalled) startKeeper() {
	keeper := nftables.NewKeeper(nftables.Config{
		Folder: f.journal, Logger: slog.New(slog.NewTextHandler(f.t.Output(), nil)), Bindings: f.bindings,
		ClusterPorts: func(context.Context) []uint16 { return f.host.ClusterPorts },
	})
	f.keeper, f.Type = keeper, nftables.Type(keeper)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keeper.Run(ctx) })
	f.stopKeeper = func() {
		cancel()
		running.Wait()
	}
}

// bind returns a call that the keeper takes to be one of a plan's bindings.
func (f *firewalled) bind(capability string, role driver.Role, resource, params string) driver.Call {
	call := bind(capability, role, resource, params)
	f.bound.Store(capability+resource+params, call)
	return call
}

func (f *firewalled) bindings(context.Context) (all []driver.Bound, _ error) {
	for id, call := range f.bound.Range {
		all = append(all, driver.Bound{ID: id.(string), Call: call.(driver.Call), ReliedOn: f.reliedOn.Load()})
	}
	return all, nil
}

func (f *firewalled) nft(args ...string) string {
	return labenv.Output(f.t, f.own.Command("nft", args...))
}

func (f *firewalled) ruleset() string {
	return regexp.MustCompile(`expires \w+`).ReplaceAllString(f.nft("list ruleset"), "")
}

func (f *firewalled) dial(from *labenv.Namespace, address string) net.Conn {
	conn, err := from.DialContext(f.t.Context(), "tcp", address)
	require.NoError(f.t, err)
	require.NotEmpty(f.t, answers(conn, labenv.Patience))
	return conn
}

func (f *firewalled) isClosed(from *labenv.Namespace, address string) bool {
	ctx, cancel := context.WithTimeout(f.t.Context(), silence)
	defer cancel()
	_, err := from.DialContext(ctx, "tcp", address)
	return err != nil
}

func TestLabNftablesFenceAndShield(t *testing.T) {
	f := startFirewalled(t)
	fence := f.bind("fence", driver.RoleFence, ownAddress+",2001:db8::/64", "")
	shield := f.bind("shield", driver.RoleShield, peerAddress, `{"ports": [5432]}`)
	steps := append(fenceAndUnfence(fence), step{shield, driver.Raise, "raised"}, step{shield, driver.Lower, "lowered"})
	f.conforms(suite{steps: steps, truth: f.ruleset})

	client, cluster := f.dial(f.peer, ownAddress+":5432"), f.dial(f.peer, ownAddress+":7471")
	f.do(fence, driver.Fence)
	assert.Empty(t, answers(client, silence), "an established connection is cut")
	assert.Equal(t, "own", answers(cluster, labenv.Patience), "the cluster's port is spared")
	f.dial(f.own, peerAddress+":7471")
	table := regexp.MustCompile(`holdfast-fence-\w+`).FindString(f.ruleset())
	saved := f.nft("list table inet " + table)
	f.do(fence, driver.Unfence)

	// A table that the node knows nothing of is reported as it is.
	f.stopKeeper()
	require.NoError(t, os.RemoveAll(f.journal))
	f.nft(saved + "\ninsert rule inet " + table + " in ct state established accept")
	f.startKeeper()
	assert.Equal(t, "unknown", f.sees(fence), "an accept before the drop")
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
	database := f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [5432]}`)
	shell := f.bind("fence", driver.RoleFence, ownAddress, `{"ports": [22]}`)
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
	deadMan := f.bind("dead-man", driver.RoleDeadMan, "5432", "")
	assert.Equal(t, "disarmed", f.sees(deadMan), "nothing guards the port")
	_, err := f.try(deadMan, driver.Arm)
	assert.ErrorContains(t, err, "load dead-man.nft at boot")

	f.reload(withDeadMan + "insert rule inet holdfast in ct state established accept")
	assert.Equal(t, "disarmed", f.sees(deadMan), "an accept before the drop")

	f.nft("-f", deadManFile)
	assert.True(t, f.isClosed(f.peer, ownAddress+":5432"), "it boots closed")
	f.dial(f.own, peerAddress+":5432") // a standby still reaches its owner
	f.conforms(suite{
		steps: []step{
			{deadMan, driver.Feed, "tripped"},
			{deadMan, driver.Disarm, "disarmed"},
			{deadMan, driver.Arm, "armed"},
			{deadMan, driver.Feed, "armed"},
		},
		truth: f.ruleset,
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
	assert.Empty(t, answers(remote, silence)+answers(local, silence),
		"it stops local clients too, and a feed does not revive it")
	f.do(deadMan, driver.Arm)
	f.dial(f.peer, ownAddress+":5432")
}
