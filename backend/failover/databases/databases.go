// Package databases is what Holdfast does for PostgreSQL beyond failing it over. It puts running servers under a
// plan, shows them, restarts them in order, and looks after the servers on this node's own host.
package databases

import (
	"context"
	"log/slog"
	"slices"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Operations runs the operations of plans.
type Operations interface {
	Start(ctx context.Context, plan string, command engine.Command, requestID string) (*wire.PlanOperation, error)
	Get(ctx context.Context, plan string, number uint64) (*wire.PlanOperation, error)
	StartedBy(ctx context.Context, plan string, kind engine.Kind, requestID string) (*wire.PlanOperation, error)
}

// Config is what the service stands on.
type Config struct {
	Store      *store.Store
	Cluster    *cluster.Cluster
	Cache      *state.Cache
	Catalog    *catalog.Catalog
	Secrets    *credential.Service
	Trail      *audit.Trail
	Drivers    *dispatch.Drivers
	Operations Operations
	Firewall   Firewall
	Logger     *slog.Logger
	// Lease returns nil if a site may start as the plan's primary now.
	Lease func(ctx context.Context, plan, site string) error
	// Automatic says that this node runs with --automatic-failover.
	Automatic bool
}

// Service is the parts that the APIs and the node call.
type Service struct {
	Servers   *Servers
	Protector *Protector
	Keeper    *Keeper
}

// NewService returns the service, known to the other nodes.
func NewService(c Config) *Service {
	servers := &Servers{cluster: c.Cluster, cache: c.Cache, drivers: c.Drivers, operations: c.Operations}
	cluster.Handle(c.Cluster, describeMethod, servers.serveDescription)
	host := &host{node: c.Cluster.Name(), secrets: c.Secrets, trail: c.Trail}
	cluster.HandleForwarded(c.Cluster, surveyMethod, host.survey)
	cluster.HandleForwarded(c.Cluster, prepareMethod, host.prepare)
	cluster.HandleForwarded(c.Cluster, readSecretMethod, host.readSecret)
	cluster.HandleForwarded(c.Cluster, setSecretMethod, host.setSecret)
	return &Service{
		Servers: servers,
		Protector: &Protector{
			store: c.Store, cluster: c.Cluster, catalog: c.Catalog, operations: c.Operations, automatic: c.Automatic,
		},
		Keeper: &Keeper{
			store: c.Store, node: c.Cluster.Name(), cache: c.Cache, drivers: c.Drivers, firewall: c.Firewall,
			lease: c.Lease, trail: c.Trail, logger: c.Logger,
		},
	}
}

// bound is a PostgreSQL server that one of a plan's sites binds.
type bound struct {
	site       engine.Site
	controller *wire.ControllerConfig
}

// serversOf finds each site's server through the binding that promotes it, or else that measures it.
func serversOf(plan *engine.Plan, controllers map[string]*wire.ControllerConfig) (servers []bound) {
	for _, site := range plan.Sites {
		for _, b := range slices.Concat(site.With(driver.RoleSwitchover), site.With(driver.RoleReadiness)) {
			if c := controllers[b.Controller]; c != nil && c.Type == postgresql.Type.Name {
				servers = append(servers, bound{site, c})
				break
			}
		}
	}
	return servers
}

// HasServers reports whether a plan binds a PostgreSQL server.
func HasServers(plan *engine.Plan, graph *state.Graph) bool {
	return len(serversOf(plan, graph.Controllers)) > 0
}

// restartable reports whether the site has a recovery binding on its server.
func (b bound) restartable() bool {
	return slices.ContainsFunc(b.site.With(driver.RoleRecovery), func(recovery engine.Binding) bool {
		return recovery.Controller == b.controller.ID
	})
}

func open(ctx context.Context, drivers *dispatch.Drivers, config *wire.ControllerConfig) (*postgresql.Server, error) {
	settings, err := drivers.Settings(ctx, config, "role", credential.Remembered)
	if err != nil {
		return nil, err
	}
	return postgresql.Open(settings)
}

func refuse(format string, args ...any) error { return fault.New(fault.Refused, format, args...) }
