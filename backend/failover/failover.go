// Package failover keeps each availability plan's resource active at exactly one site.
//
// It stores controllers and plans, takes operators' commands, and on the leader runs
// each plan: the engine below it decides, and this package commits and makes the calls.
package failover

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"holdfast/backend/credential"
	"holdfast/backend/driver"
	"holdfast/backend/reconcile"
	"holdfast/backend/store"
)

// Cluster is what plans need of the cluster.
type Cluster interface {
	Name() string
	Site() string
	// ConfirmLeader succeeds if this node leads, and has applied all that was committed before the call.
	ConfirmLeader(ctx context.Context) (term uint64, err error)
}

// Config is what the service stands on.
type Config struct {
	Store   *store.Store
	Cluster Cluster
	Queue   *reconcile.Queue
	Logger  *slog.Logger
	// Types are the types of controller that this node knows.
	Types   []driver.Type
	Secrets *credential.Service
}

// Service is the plans and their controllers.
type Service struct {
	store   *store.Store
	cluster Cluster
	logger  *slog.Logger
	types   map[string]driver.Type
	secrets *credential.Service

	// born is the zero of the engine's monotonic clock.
	born   time.Time
	plans  *reconcile.Loop
	runs   sync.Map // plan id -> *run
	flying sync.WaitGroup
}

// NewService returns the service, and puts its reconcilers on the queue.
func NewService(config Config) *Service {
	s := &Service{store: config.Store, cluster: config.Cluster, logger: config.Logger, secrets: config.Secrets, types: map[string]driver.Type{}, born: time.Now()}
	for _, t := range config.Types {
		s.types[t.Name] = t
	}
	s.plans = config.Queue.Register(reconcile.Reconciler{
		Name: "plans", Pass: s.runPlan, Keys: s.idsIn(PlansTable), Workers: 16, MaxBackoff: time.Second,
	})
	controllers := config.Queue.Register(reconcile.Reconciler{
		Name: "controllers", Pass: s.revalidate, Keys: s.idsIn(ControllersTable), Workers: 4,
	})
	s.store.Watch(func(change store.Change) { s.plans.Wake(change.ID) }, PlansTable, StatusesTable)
	s.store.Watch(func(change store.Change) { controllers.Wake(change.ID) }, ControllersTable)
	s.store.Watch(func(store.Change) { controllers.Wake("") }, credential.Table)
	return s
}

// Wait returns once no call to a controller is under way. Call it after the queue has stopped.
func (s *Service) Wait() { s.flying.Wait() }

func (s *Service) idsIn(table string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (ids []string, err error) {
		err = s.store.Reader(ctx).DB().Table(table).Pluck("id", &ids).Error
		return ids, err
	}
}
