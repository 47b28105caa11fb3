// Package failover keeps each availability plan's resource active at exactly one site.
//
// It stores controllers and plans, takes operators' commands, and on the leader runs
// each plan: the engine below it decides, and this package commits and makes the calls.
package failover

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/credential"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// Config is what the service stands on.
type Config struct {
	Store     *store.Store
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
	// Automatic lets this node, while it leads, fail plans over unasked.
	Automatic bool
	// File is the path of `serve --config`, or "".
	File string
	// FenceAgents is the folder of `serve --fence-agents-dir`, or "".
	FenceAgents string
	// ReserveAddresses makes some addresses the ones that a plan holds, or says who has one of them.
	ReserveAddresses func(ctx context.Context, tx *store.Tx, plan string, addresses []netip.Addr) error
	Protected        Protected
	// Shout announces an alert with no quorum.
	Shout func(context.Context, audit.Event)
}

// Service is the plans and their controllers.
type Service struct {
	config  Config
	store   *store.Store
	cluster *cluster.Cluster
	types   map[string]driver.Type

	plans            *store.Cache[planRow, *planRow]
	statuses         *store.Cache[statusRow, *statusRow]
	controllers      *store.Cache[controllerRow, *controllerRow]
	graphs           *store.Derived[*planGraph]
	changedManifests *store.Derived[map[string]string]

	// born is the zero of the engine's monotonic clock.
	born   time.Time
	runner *runner
	file   *fileLoader

	ledgerLock sync.Mutex
	ledger     engine.Ledger
	// life ends at Close, and with it every call to a controller.
	life   context.Context
	end    context.CancelFunc
	flying sync.WaitGroup
}

// NewService returns the service, known to the catalog, the approvals, the queue and the other nodes.
func NewService(config Config) *Service {
	s := &Service{
		config: config, store: config.Store, cluster: config.Cluster, types: map[string]driver.Type{}, born: time.Now(),
		plans: store.NewCache[planRow](config.Store), statuses: store.NewCache[statusRow](config.Store), controllers: store.NewCache[controllerRow](config.Store),
		graphs:           store.NewDerived(config.Store, readGraph, PlansTable, ControllersTable),
		changedManifests: store.NewDerived(config.Store, readChangedManifests, FailuresTable),
	}
	s.life, s.end = context.WithCancel(context.Background())
	for _, t := range config.Types {
		s.types[t.Name] = t
	}
	config.Catalog.AddApplier(applier{s})
	config.Catalog.AddKinds(append(s.kinds(), s.attentionKind())...)
	config.Catalog.AddFinder(s.search)
	for _, kind := range wordKinds {
		config.Approvals.Handle(kind, s.takeWord)
	}
	s.runner, s.file = newRunner(s), newFileLoader(s)
	cluster.Handle(s.cluster, "call-controller", s.relay)
	cluster.Handle(s.cluster, "confirm-call", s.runner.confirm)
	cluster.Handle(s.cluster, "check-controller", s.checkHere)
	cluster.Handle(s.cluster, "list-resources", s.discoverHere)
	cluster.Handle(s.cluster, "inspect-controller", s.inspectHere)

	controllers := config.Queue.Register(reconcile.Reconciler{Name: "controllers", Pass: s.revalidate, Keys: s.idsIn(ControllersTable), Workers: 4})
	s.store.Watch(func(change store.Change) { controllers.Wake(change.ID) }, ControllersTable)
	s.store.Watch(func(store.Change) { controllers.Wake("") }, credential.Table, cluster.Weather)
	drills := config.Queue.Register(reconcile.Reconciler{Name: "drills", Pass: s.keepDrill, Keys: s.idsIn(PlansTable), Workers: 2})
	s.store.Watch(func(change store.Change) { drills.Wake(change.ID) }, PlansTable, StatusesTable, cluster.Weather)
	s.store.Watch(func(store.Change) { drills.Wake("") }, ControllersTable, FailuresTable)
	s.store.Watch(func(store.Change) { s.store.NoteUrgency() }, OperationsTable)
	s.runOn("self-fence", (&guard{Service: s}).pass, cluster.Weather)
	s.runOn("leadership", (&seat{Service: s}).pass, cluster.Weather, StatusesTable)
	return s
}

func (s *Service) runOn(name string, pass func(context.Context) (reconcile.Result, error), tables ...string) reconcile.Task {
	task := s.config.Queue.RegisterTask(name, nil, pass)
	s.store.Watch(func(store.Change) { task.Wake() }, tables...)
	return task
}

// Close ends the calls to controllers that are under way. Call it after the queue has stopped.
func (s *Service) Close() {
	s.end()
	s.flying.Wait()
}

func (s *Service) now() engine.Now {
	now := time.Now()
	return engine.Now{Elapsed: now.Sub(s.born), Wall: now.UTC()}
}

func (s *Service) idsIn(table string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (ids []string, err error) {
		err = s.store.Reader(ctx).DB().Table(table).Order("id").Pluck("id", &ids).Error
		return ids, err
	}
}
