//go:build lab

package drivers

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/vip"
	"holdfast/e2e/harness"
)

type vipHost struct {
	controller
	keeper *vip.Keeper
	bound  atomic.Pointer[[]driver.Bound]
}

func startVIPHost(t *testing.T) *vipHost {
	h := &vipHost{}
	h.bind()
	h.keeper = vip.NewKeeper(vip.Config{
		Grace: time.Hour, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Bindings: func(context.Context) ([]driver.Bound, error) { return *h.bound.Load(), nil },
	})
	h.controller = controller{
		t: t, Type: vip.Type(h.keeper), connection: fields{"nodes": "a,b"}, host: driver.Host{Site: "a"},
	}
	return h
}

func (h *vipHost) bind(all ...driver.Bound) { h.bound.Store(&all) }

func (h *vipHost) renew() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.keeper.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func TestLabVIP(t *testing.T) {
	own, peer := link(t)
	own.IP(t, "address add 2001:db8::1/64 dev eth0 nodad")
	peer.IP(t, "address add 2001:db8::2/64 dev eth0 nodad")
	c := startVIPHost(t)
	ownLink := strings.Fields(own.IP(t, "-brief link show eth0"))[2]
	for _, address := range []string{"10.9.0.50", "2001:db8::50"} {
		call := bind("address", driver.RoleService, address, "")
		c.conforms(suite{
			steps: []step{{call, driver.Point, "pointed a"}, {at("b", call), driver.Point, "pointed"}},
			wrong: fields{"interface": "eth7"},
			truth: func() string { return fmt.Sprint(strings.Count(own.IP(t, "address"), address)) },
		})
		peer.IP(t, "neighbour replace "+address+" lladdr 02:00:00:00:00:77 dev eth0 nud stale")
		harness.Eventually(t, "the neighbour hears of the move", func() bool {
			c.do(call, driver.Point)
			return slices.Contains(strings.Fields(peer.IP(t, "neighbour show "+address)), ownLink)
		})
		neighbour := cmp.Or(fields{"10.9.0.50": peerAddress}[address], "2001:db8::2")
		assert.NotContains(t, own.IP(t, "route get "+neighbour), address, "it is not the host's source")
	}
	_, err := c.try(at("b", bind("address", driver.RoleService, ownAddress, "")), driver.Point)
	assert.ErrorContains(t, err, "this host's own address")
}

func TestLabVIPLastsAsLongAsItsNode(t *testing.T) {
	own, _ := link(t)
	own.IP(t, "address add 2001:db8::1/64 dev eth0 nodad")
	for _, address := range []string{"10.9.0.50", "2001:db8::50"} {
		h := startVIPHost(t)
		bound := driver.Bound{ID: "front", Call: bind("address", driver.RoleService, address, `{"lifetime_seconds": 100}`)}
		// awaitLifetime takes 0 for an address that has no end.
		awaitLifetime := func(least, most int) {
			t.Helper()
			harness.Eventually(t, fmt.Sprint("its lifetime is at least ", least), func() bool {
				shown := own.IP(t, "address show to "+address)
				found := regexp.MustCompile(`valid_lft (?:(\d+)sec|forever)`).FindStringSubmatch(shown)
				seconds, _ := strconv.Atoi(found[1])
				return seconds >= least && seconds <= most
			})
		}
		h.bind(bound)
		h.do(bound.Call, driver.Point)
		awaitLifetime(1, 100)

		stop := h.renew()
		bound.PausedFor = 1000 * time.Second
		h.bind(bound)
		awaitLifetime(1000, 1100)
		stop()
		awaitLifetime(4600, 4700) // a clean stop adds the grace

		stop = h.renew()
		awaitLifetime(1000, 1100)
		h.bind()
		awaitLifetime(0, 0) // deleting a plan leaves its sites as they are
		stop()
	}
	elsewhere := startVIPHost(t).do(bind("address", driver.RoleService, "192.0.2.9", ""), driver.Observe)
	assert.Contains(t, elsewhere.Obstacle, "no interface is on the network of 192.0.2.9")
	require.NotContains(t, own.IP(t, "address"), "192.0.2.9")
}
