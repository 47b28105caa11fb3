package databases

import (
	"context"
	"log/slog"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/state"
)

// Firewall is this node's own.
type Firewall interface {
	GuardClosed(nftables.Port) error
	OpenToReaders(port nftables.Port, length time.Duration, isStandby func() bool) error
	CloseToReaders(nftables.Port) error
}

// Keeper looks after the servers on this node's host that a plan binds. It needs no leader, and promotes nothing.
type Keeper struct {
	store    *store.Store
	node     string
	cache    *state.Cache
	drivers  *dispatch.Drivers
	firewall Firewall
	lease    func(ctx context.Context, plan, site string) error
	trail    *audit.Trail
	logger   *slog.Logger

	// started holds the controllers whose server has run since this node started.
	started sync.Map
}

// local is a server on this host.
type local struct {
	bound
	plan string
	// port is its own, if a dead-man in this node's firewall guards that.
	port *nftables.Port
}

func (l local) startsAtBoot() bool {
	return l.controller.Connection[postgresql.StartAtBoot.Name] == "true"
}

func (k *Keeper) locals(ctx context.Context) (found []local, _ error) {
	snapshot, err := k.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	isHere := func(id, kind string) bool {
		c := snapshot.Graph.Controllers[id]
		return c != nil && c.Type == kind && c.IsEnabled() && slices.Contains(c.Nodes(), k.node)
	}
	for _, id := range snapshot.Graph.Plans {
		p := snapshot.Plan(id)
		if p == nil {
			continue
		}
		for _, server := range serversOf(p.PlanRow.Resolved, snapshot.Graph.Controllers) {
			connection := postgresql.Type.WithDefaults(driver.Settings{Connection: server.controller.Connection}).Connection
			if !isHere(server.controller.ID, postgresql.Type.Name) || connection["data_dir"] == "" {
				continue
			}
			l := local{bound: server, plan: id}
			for _, b := range server.site.With(driver.RoleDeadMan) {
				if isHere(b.Controller, nftables.Name) && b.Resource == connection["port"] {
					l.port = new(nftables.PortOf(snapshot.Graph.Controllers[b.Controller].Connection, b.Resource))
				}
			}
			found = append(found, l)
		}
	}
	return found, snapshot.Err()
}

// Run tends the servers until the context ends. A node that has none does nothing.
func (k *Keeper) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	k.store.Watch(func(store.Change) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}, state.PlansTable, state.ControllersTable)
	var tended []local
	stop := func() {}
	defer func() { stop() }()
	for {
		var retry <-chan time.Time
		found, err := k.locals(ctx)
		if err != nil {
			retry = time.After(time.Second)
		} else if !reflect.DeepEqual(found, tended) {
			stop()
			tended, stop = found, k.tendAll(ctx, found)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) tendAll(ctx context.Context, servers []local) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tending sync.WaitGroup
	for _, server := range servers {
		t := &tender{Keeper: k, local: server}
		chores := map[string]chore{"start it": t.startIfDue, "keep its files": t.housekeep}
		if server.port != nil {
			chores["serve its readers"] = t.serveReaders
		}
		for name, do := range chores {
			tending.Go(func() { t.repeat(ctx, name, do) })
		}
	}
	return func() {
		cancel()
		tending.Wait()
	}
}

// hostStopTimeout is within the 90 seconds that systemd gives the node to stop.
const hostStopTimeout = time.Minute

// StopIfHostStops shuts down cleanly the servers that this node has started, if the host is shutting down.
// Nothing else would do that before the network has gone.
func (k *Keeper) StopIfHostStops(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hostStopTimeout)
	defer cancel()
	servers, _ := k.locals(ctx) // if they cannot be read, the host's shutdown ends them
	if len(servers) == 0 {
		return
	}
	// It fails for any state but "running", and on a host with no systemd.
	said, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output()
	if strings.TrimSpace(string(said)) != "stopping" {
		return
	}
	var stopping sync.WaitGroup
	for _, l := range servers {
		stopping.Go(func() {
			server, err := open(ctx, k.drivers, l.controller)
			if err == nil {
				err = server.Scrub(server.StopForHost(ctx))
			}
			k.logger.Info("the host is shutting down, so this node has stopped PostgreSQL", "plan", l.plan, "error", err)
		})
	}
	stopping.Wait()
}
