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
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/iofog"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
)

// Topic is no table. Its watchers hear of each change in what Status and Microservices return.
const Topic = "fog"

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

	// provisioning makes those who provision and deprovision take turns.
	provisioning sync.Mutex
	// mu guards the stored record's changes, and contacts.
	mu       sync.Mutex
	contacts map[string]contact
}

// The agent's two chores, which are the loop's keys. A slow one does not hold up the other.
const (
	syncChore   = "sync"
	reportChore = "report"
)

// What other nodes may ask of this one.
const (
	statusMethod      = "fog-status"
	provisionMethod   = "fog-provision"
	deprovisionMethod = "fog-deprovision"
)

// New puts the agent's chores on the queue. They rest until the node is provisioned.
func New(nodes *cluster.Cluster, st *store.Store, plane *controlplane.Service, trail *audit.Trail, queue *reconcile.Queue, logger *slog.Logger) *Service {
	s := &Service{node: nodes.Name(), cluster: nodes, store: st, plane: plane, trail: trail, logger: logger, contacts: map[string]contact{}}
	s.sessions.open = map[iofog.Session]context.CancelFunc{}
	s.loop = queue.Register(reconcile.Reconciler{
		Name: "fog", Pass: s.doChore, Workers: 2,
		Keys: func(context.Context) ([]string, error) { return []string{syncChore, reportChore}, nil },
	})
	cluster.HandleForwarded(nodes, statusMethod, func(ctx context.Context, _ any) (*Status, error) { return s.status(ctx) })
	cluster.HandleForwarded(nodes, provisionMethod, s.provisionAsSystemFog)
	cluster.HandleForwarded(nodes, deprovisionMethod, func(ctx context.Context, _ any) (*Outcome, error) { return s.unlink(ctx, "", iofog.Agent.Deprovision) })
	st.Watch(func(store.Change) { s.loop.Wake("") }, controlplane.Table)
	return s
}

// Close waits for the sessions to end. Call it once the queue has stopped.
func (s *Service) Close() { s.sessions.running.Wait() }

// Status is the agent as users see it.
type Status struct {
	Provisioned bool   `json:"provisioned"`
	AgentUUID   string `json:"agentUuid,omitempty"`
	// Connection is how the last calls to the Controller went. It is empty until there has been one.
	Connection  iofog.Connection `json:"connection,omitempty"`
	LastContact *time.Time       `json:"lastContact,omitempty"`
	// Registered is set once the Controller lists its own container.
	Registered bool `json:"registered"`
	// Problems say what is wrong and what to do about it.
	Problems []string `json:"problems"`
	Config   Settings `json:"config"`
}

// Status returns the state of a node's agent. No name means this node.
func (s *Service) Status(ctx context.Context, node string) (*Status, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the agent's state"); err != nil {
		return nil, err
	}
	return cluster.Forward[*Status](ctx, s.cluster, cmp.Or(node, s.node), statusMethod, nil)
}

func (s *Service) status(ctx context.Context) (*Status, error) {
	r, err := load(ctx, s.store)
	status := &Status{Config: r.Settings, Problems: []string{}}
	if r.Link == nil {
		return status, err
	}
	status.Provisioned, status.AgentUUID, status.Registered = true, r.Link.Identity.UUID, r.Link.Own.UUID != ""
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, chore := range []string{syncChore, reportChore} {
		s.contacts[chore].addTo(status)
	}
	return status, nil
}
