package databases

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Servers shows and restarts the servers of plans.
type Servers struct {
	cluster    *cluster.Cluster
	cache      *state.Cache
	drivers    *dispatch.Drivers
	operations Operations
}

const (
	describeMethod  = "describe-postgresql"
	describeTimeout = 3 * time.Second
)

// descriptionRequest asks a node what a server says of itself.
type descriptionRequest struct {
	Controller *wire.ControllerConfig `json:"controller"`
	Site       string                 `json:"site"`
	Owner      string                 `json:"owner"`
}

func (s *Servers) serveDescription(ctx context.Context, _ string, asked descriptionRequest) (described, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	server, err := open(ctx, s.drivers, asked.Controller)
	if err != nil {
		return unknown(asked.Site, err.Error()), nil // that is the answer
	}
	return described{asked.Site, server.Describe(ctx, asked.Site, asked.Owner)}, nil
}

// described is one site's server, in its own words.
type described struct {
	Site string `json:"site"`
	postgresql.Description
}

func unknown(site, why string) described {
	return described{site, postgresql.Description{Role: postgresql.Unknown, Detail: why}}
}

// group is the servers of one plan.
type group struct {
	plan    *state.PlanState
	bound   []bound
	servers []described
}

// primary returns the owner's server if that is a primary, or nil.
func (g *group) primary() *described {
	for i, server := range g.servers {
		if server.Site == g.plan.Status.Owner && server.Role == postgresql.Primary {
			return &g.servers[i]
		}
	}
	return nil
}

// ask has each of a plan's servers describe itself.
func (s *Servers) ask(ctx context.Context, id string) (*group, error) {
	snapshot, err := s.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	p := snapshot.Plan(id)
	if err := snapshot.Err(); err != nil {
		return nil, err
	}
	if p == nil {
		return nil, catalog.NotFound(state.PlanRef(id))
	}
	g := &group{plan: p, bound: serversOf(p.PlanRow.Resolved, snapshot.Graph.Controllers)}
	g.servers = make([]described, len(g.bound))
	var asking sync.WaitGroup
	for i, b := range g.bound {
		asking.Go(func() { g.servers[i] = s.askOne(ctx, descriptionRequest{b.controller, b.site.Name, p.Status.Owner}) })
	}
	asking.Wait()
	return g, nil
}

func (s *Servers) askOne(ctx context.Context, request descriptionRequest) described {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout+time.Second)
	defer cancel()
	for _, voter := range s.cluster.Voters(ctx) {
		if !voter.Reached || !request.Controller.CallableBy(voter.Name, voter.Site) {
			continue
		}
		found, err := cluster.Ask[described](ctx, s.cluster, voter.Name, describeMethod, request)
		if err != nil {
			return unknown(request.Site, err.Error())
		}
		return found
	}
	return unknown(request.Site, "its node does not answer")
}

// Status asks a plan's servers how they are now. It needs no quorum. A plan with no such server has an empty list.
func (s *Servers) Status(ctx context.Context, id string) (*wire.DatabaseStatus, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	g, err := s.ask(ctx, id)
	if err != nil {
		return nil, err
	}
	status := &wire.DatabaseStatus{Plan: id, Servers: []wire.DatabaseServer{}, Differences: differences(g.servers)}
	for _, server := range g.servers {
		status.Servers = append(status.Servers, viewOf(server, g.primary()))
	}
	return status, nil
}

// All is Status for every plan that has such servers.
func (s *Servers) All(ctx context.Context) ([]*wire.DatabaseStatus, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	snapshot, err := s.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	ids := slices.DeleteFunc(slices.Clone(snapshot.Graph.Plans), func(id string) bool {
		p := snapshot.Plan(id)
		return p == nil || !HasServers(p.PlanRow.Resolved, snapshot.Graph)
	})
	all := make([]*wire.DatabaseStatus, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { all[i], _ = s.Status(ctx, id) }) // one that has just been deleted is left out
	}
	asking.Wait()
	return slices.DeleteFunc(all, func(status *wire.DatabaseStatus) bool { return status == nil }), snapshot.Err()
}

func viewOf(server described, primary *described) wire.DatabaseServer {
	view := wire.DatabaseServer{
		Site: server.Site, Role: string(server.Role), Detail: server.Detail, Version: server.Version,
		Timeline: server.Timeline, Streaming: server.Streaming, LagSeconds: server.LagSeconds,
		PendingRestart: append([]string{}, slices.Sorted(maps.Keys(server.Pending))...),
		Mistakes:       append([]string{}, server.Mistakes...),
	}
	if server.Position > 0 {
		view.Position, view.PositionBytes = postgresql.LSN(server.Position), float64(server.Position)
	}
	if server.Role != postgresql.Standby || primary == nil {
		return view
	}
	view.SyncState = primary.SyncStates[server.Name]
	if server.Timeline == primary.Timeline { // positions compare only within one history
		// The two were asked side by side, so the standby's answer may be the later.
		view.LagBytes = new(max(0, float64(primary.Position)-float64(server.Position)))
		view.ReplayLagBytes = new(max(0, float64(primary.Position)-float64(server.Replayed)))
	}
	return view
}

func differences(servers []described) []wire.SettingDifference {
	running := slices.DeleteFunc(slices.Clone(servers), func(server described) bool { return server.Settings == nil })
	names := map[string]bool{}
	for _, server := range running {
		for name, value := range server.Settings {
			if slices.ContainsFunc(running, func(other described) bool { return other.Settings[name] != value }) {
				names[name] = true
			}
		}
	}
	all := []wire.SettingDifference{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		difference := wire.SettingDifference{Name: name}
		for _, server := range running {
			value := server.Settings[name]
			if strings.HasPrefix(value, postgresql.Hidden) {
				value = "***"
			}
			difference.Values = append(difference.Values, wire.SiteValue{Site: server.Site, Value: value})
		}
		all = append(all, difference)
	}
	return all
}
