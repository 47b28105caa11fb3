// Package fog makes a node an agent of an ioFog Controller, which calls it a fog. The node
// provisions, reports its status, and tells the Controller of the container that runs it.
// It runs none of the Controller's other microservices.
//
// All of this is the node's alone, and works without quorum, except for a change to the manifest.
package fog

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/events"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Event says that what Status or Microservices returns has changed.
type Event struct{}

// Watch calls notify after each Event, until stop is called. Notify must only take note, and not wait.
func (s *Service) Watch(notify func(Event)) (stop func()) { return s.events.Subscribe(notify) }

// Service is this node's agent.
type Service struct {
	node    string
	cluster *cluster.Cluster
	store   *store.Store
	plane   *controlplane.Service
	trail   *audit.Trail
	logger  *slog.Logger

	loop     *reconcile.Loop
	sessions sessions
	programs programs
	events   events.Topic[Event]

	// provisioning makes those who provision and deprovision wait for one another.
	provisioning sync.Mutex
	// mu guards the stored record's changes, and contacts.
	mu       sync.Mutex
	contacts map[string]contact
}

// The agent's two tasks, which are the loop's keys. A slow one does not hold up the other.
const (
	syncTask   = "sync"
	reportTask = "report"
)

// What other nodes may ask of this one.
const (
	statusMethod      = "fog-status"
	provisionMethod   = "fog-provision"
	deprovisionMethod = "fog-deprovision"
)

// New puts the agent's tasks on the queue. They rest until the node is provisioned.
func New(
	nodes *cluster.Cluster, st *store.Store, plane *controlplane.Service, trail *audit.Trail, queue *reconcile.Queue,
	logger *slog.Logger,
) *Service {
	s := &Service{
		node: nodes.Name(), cluster: nodes, store: st, plane: plane, trail: trail, logger: logger,
		contacts: map[string]contact{},
	}
	s.sessions.open = map[iofog.Session]context.CancelFunc{}
	s.programs.open = map[string]*program{}
	s.loop = queue.Register(reconcile.Reconciler{
		Name: "fog", Pass: s.doTask, Workers: 2,
		Keys: func(context.Context) ([]string, error) { return []string{syncTask, reportTask}, nil },
	})
	cluster.HandleForwarded(nodes, statusMethod, func(ctx context.Context, _ any) (*wire.FogStatus, error) {
		return s.status(ctx)
	})
	cluster.HandleForwarded(nodes, provisionMethod, s.provisionAsSystemFog)
	cluster.HandleForwarded(nodes, deprovisionMethod, func(ctx context.Context, _ any) (*wire.FogOutcome, error) {
		return s.unlink(ctx, "", iofog.Agent.Deprovision)
	})
	st.Watch(func(store.Change) { s.loop.Wake("") }, deployment.Table)
	return s
}

// Close waits for the sessions to end. Call it once the queue has stopped.
func (s *Service) Close() {
	s.programs.endAll()
	s.sessions.running.Wait()
}

// Status returns the state of a node's agent. No name means this node.
func (s *Service) Status(ctx context.Context, node string) (*wire.FogStatus, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the agent's state"); err != nil {
		return nil, err
	}
	return cluster.Forward[*wire.FogStatus](ctx, s.cluster, cmp.Or(node, s.node), statusMethod, nil)
}

func (s *Service) status(ctx context.Context) (*wire.FogStatus, error) {
	r, err := load(ctx, s.store)
	status := &wire.FogStatus{Config: r.Settings, Problems: []string{}}
	if r.Link == nil {
		return status, err
	}
	status.Provisioned = true
	status.AgentUUID = r.Link.Identity.UUID
	status.Registered = r.Link.Own.UUID != ""
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, task := range []string{syncTask, reportTask} {
		s.contacts[task].addTo(status)
	}
	return status, nil
}
