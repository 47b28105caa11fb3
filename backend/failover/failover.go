// Package failover keeps each availability plan's resource active at exactly one site.
//
// This package is what the APIs call: it applies controllers and plans, shows them, and takes operators'
// commands. The packages below it, each of which imports only those that follow, are:
//
//	databases puts PostgreSQL servers under a plan, and looks after those on this node's host
//	runner    steps the plans on the leader, and fences this node's site when it has no quorum
//	dispatch  gets a call to a node that may make it
//	state     the stored rows, and the records of operations
//	spec      documents, their checks, and the two-person rules
//	engine    makes every decision, with no clock and no I/O
//	driver    calls one controller
package failover

import (
	"context"
	"log/slog"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/credential"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/databases"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/runner"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// Config is what the service stands on.
type Config struct {
	Store     *store.Store
	Admission *admission.Limiter
	Cluster   *cluster.Cluster
	Queue     *reconcile.Queue
	Catalog   *catalog.Catalog
	Approvals *approval.Service
	Auth      *auth.Service
	Secrets   *credential.Service
	Trail     *audit.Trail
	Logger    *slog.Logger
	// Types are the types of controller that this node knows.
	Types []driver.Type
	// Automatic lets this node, while it leads, start failovers by itself.
	Automatic bool
	// File is the path of `serve --config`, or "".
	File string
	// FenceAgents is the folder of `serve --fence-agents-dir`, or "".
	FenceAgents      string
	ReserveAddresses ReserveAddresses
	FindHosts        FindHosts
	Protected        Protected
	Firewall         databases.Firewall
	// UrgentAlert announces an event, and needs no quorum.
	UrgentAlert func(context.Context, audit.Event)
}

// Service is the parts that the APIs and the other domains call.
type Service struct {
	Plans       *Plans
	Controllers *Controllers
	Operations  *Operations
	Automation  *Automation
	Requests    *Requests
	Drills      *Drills
	Leases      *Leases
	Attention   *Attention
	Entries     *Entries
	File        *ConfigFile
	Hosts       *Hosts
	Maintenance *Maintenance
	Databases   *databases.Service

	applier *applier
	deleter *deleter
	relay   *dispatch.Relay
	runner  *runner.Runner
}

// NewService returns the service, known to the approvals, the queue and the other nodes.
func NewService(c Config) *Service {
	types := spec.Types{}
	for _, t := range c.Types {
		types[t.Name] = t
	}
	cache, clock := state.NewCache(c.Store), dispatch.StartClock()
	dispatcher := &dispatch.Dispatcher{Cluster: c.Cluster, Cache: cache, Types: types}
	drivers := &dispatch.Drivers{Cluster: c.Cluster, Secrets: c.Secrets, Types: types, FenceAgents: c.FenceAgents}
	plans := &Plans{store: c.Store, cluster: c.Cluster, cache: cache, automatic: c.Automatic}
	maintenance := &Maintenance{cluster: c.Cluster, cache: cache}
	controllers := &Controllers{store: c.Store, cluster: c.Cluster, cache: cache, dispatcher: dispatcher, types: types}
	s := &Service{
		Plans:       plans,
		Controllers: controllers,
		Operations:  &Operations{store: c.Store, admission: c.Admission},
		Automation:  &Automation{store: c.Store, plans: plans, maintenance: maintenance},
		Maintenance: maintenance,
		Requests:    &Requests{store: c.Store, approvals: c.Approvals, types: types},
		Drills: &Drills{
			store: c.Store, cluster: c.Cluster, admission: c.Admission,
			cache: cache, dispatcher: dispatcher, automatic: c.Automatic,
		},
		Leases:    &Leases{store: c.Store, cluster: c.Cluster, auth: c.Auth, trail: c.Trail, cache: cache},
		Attention: &Attention{store: c.Store, cluster: c.Cluster, plans: plans, controllers: controllers},
		Entries:   &Entries{catalog: c.Catalog, cache: cache},
		File:      &ConfigFile{path: c.File, store: c.Store, cluster: c.Cluster, catalog: c.Catalog, logger: c.Logger},
		Hosts: &Hosts{
			store: c.Store, cache: cache, node: c.Cluster.Name(), site: c.Cluster.Site(), protected: c.Protected,
		},
		applier: &applier{
			store: c.Store, cluster: c.Cluster, dispatcher: dispatcher,
			types: types, protected: c.Protected, reserve: c.ReserveAddresses, findHosts: c.FindHosts,
		},
		deleter: &deleter{protected: c.Protected, reserve: c.ReserveAddresses},
		relay:   dispatch.Serve(c.Cluster, drivers, clock),
	}
	s.Databases = databases.NewService(databases.Config{
		Store: c.Store, Cluster: c.Cluster, Cache: cache, Catalog: c.Catalog, Secrets: c.Secrets, Trail: c.Trail,
		Drivers: drivers, Operations: s.Operations, Firewall: c.Firewall, Logger: c.Logger, Automatic: c.Automatic,
		Lease: func(ctx context.Context, plan, site string) error {
			_, err := s.Leases.GrantTo(ctx, plan, site)
			return err
		},
	})
	for _, kind := range state.RequestKinds {
		c.Approvals.Handle(kind, s.Requests.takeEffect)
		c.Approvals.Scope(kind, planOfRequest)
	}
	s.runner = runner.Start(runner.Config{
		Store: c.Store, Cluster: c.Cluster, Cache: cache, Dispatcher: dispatcher,
		Clock: clock, Logger: c.Logger, Automatic: c.Automatic,
	}, c.Queue)
	selfFence := &runner.SelfFence{
		Store: c.Store, Cluster: c.Cluster, Cache: cache, Dispatcher: dispatcher, Drivers: drivers,
		Logger: c.Logger, UrgentAlert: c.UrgentAlert,
	}
	placement := &runner.LeaderPlacement{Cluster: c.Cluster, Cache: cache}
	health := &controllerHealth{
		store: c.Store, cluster: c.Cluster, dispatcher: dispatcher, types: types, retest: controllers.retest,
	}

	s.File.task = c.runOn("config", s.File.pass)
	c.runOn("self-fence", selfFence.Pass)
	c.runOn("leadership", placement.Pass, state.StatusesTable)
	health.start(c.Queue)
	s.Drills.start(c.Queue)
	c.Store.Watch(func(store.Change) { c.Admission.NotePlanStep() }, state.OperationsTable)
	return s
}

// runOn runs a pass at each cluster event, and whenever one of the tables changes.
func (c Config) runOn(
	name string, pass func(context.Context) (reconcile.Result, error), tables ...string,
) reconcile.Task {
	task := c.Queue.RegisterTask(name, nil, pass)
	c.Cluster.Watch(func(cluster.Event) { task.Wake() })
	c.Store.Watch(func(store.Change) { task.Wake() }, tables...)
	return task
}

// Close ends the calls to controllers that are under way. Call it after the queue has stopped.
func (s *Service) Close() {
	s.relay.Close()
	s.runner.Wait()
}
