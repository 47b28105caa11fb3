// Package controlplane keeps one ioFog Controller container running on a node, from the manifest
// that Edgelet takes.
//
// Three records lead from the manifest to the container. The deployment is what the user wants,
// and is replicated; every change to it goes through Service.stage. The release is the spec that
// the node has taken on. The observation is what the node has seen of the container. The last two
// are the node's alone, so that it needs no quorum to repair the container or to undo an update.
package controlplane

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
)

// Options are the node's settings for its Controller. The zero value stands for the defaults.
type Options struct {
	Ports HostPorts
	// StartTimeout is how long a new container has to answer.
	StartTimeout time.Duration
}

// DefaultStartTimeout leaves a Controller time to migrate its database.
const DefaultStartTimeout = 5 * time.Minute

// Config is what the service stands on.
type Config struct {
	Options
	// DataDir is absolute, since the engine has another working folder.
	DataDir string
	Store   *store.Store
	Cluster *cluster.Cluster
	Engine  *engine.Engine
	Catalog *catalog.Catalog
	Trail   *audit.Trail
	Logger  *slog.Logger
	// Agent reads the node's settings as an ioFog agent. A change in them must be announced on Table.
	Agent func(context.Context) (AgentState, error)
	Gate  Gate
}

// AgentState is what the node's life as an ioFog agent means for its Controller.
type AgentState struct {
	Provisioned bool
	Watchdog    bool
}

// Service holds the rules for ControlPlanes, and reconciles this node's.
type Service struct {
	config Config
	store  *store.Store
	engine *engine.Engine
	node   string

	reconciler *reconciler
	loop       *reconcile.Loop
	inbox      inbox
	// accepting makes Edgelet's applies take turns, so that each finds the operation of the one before.
	accepting sync.Mutex
	marking   sync.Mutex
}

// New registers the reconciler with the queue. It does not need Docker to be running.
func New(config Config, queue *reconcile.Queue) (*Service, error) {
	config.Options = cmp.Or(config.Options, Options{DefaultPorts, DefaultStartTimeout})
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &Service{config: config, store: config.Store, engine: config.Engine, node: config.Cluster.Name()}
	s.reconciler = &reconciler{Service: s, pulls: map[string]*pull{}}
	s.loop = queue.Register(reconcile.Reconciler{
		Name:   "controlplane",
		Pass:   s.reconciler.reconcile,
		Keys:   func(context.Context) ([]string, error) { return []string{s.node}, nil },
		Resync: time.Minute,
	})
	s.answerPeers()
	s.store.Watch(func(store.Change) { s.wake() }, Table)
	s.store.Watch(func(store.Change) { s.ask(retryPulls) }, images.RegistriesTable)
	return s, nil
}

func (o Options) check() error {
	switch {
	case !isPort(o.Ports.API) || !isPort(o.Ports.Console) || o.Ports.API == o.Ports.Console:
		return fault.New(fault.InvalidArgument, "--controller-api-port and --controller-console-port take two different ports from 1 to 65535")
	case o.StartTimeout <= settleTime:
		return fault.New(fault.InvalidArgument, "--controller-start-timeout must be more than %s", settleTime)
	}
	return nil
}

// Close waits for what the reconciler does in the background. Call it once the
// queue has stopped. The container keeps running.
func (s *Service) Close() {
	s.reconciler.rest()
	s.reconciler.background.Wait()
}

// resolveNode checks the name of a node, which only a cluster of one may leave out.
func (s *Service) resolveNode(ctx context.Context, name string) (string, error) {
	nodes, err := store.Select[cluster.Node](s.store.Reader(ctx), nil)
	switch {
	case err != nil:
		return "", err
	case name == "" && len(nodes) > 1:
		return "", fault.New(fault.InvalidArgument, "the cluster has %d nodes; say with --node which one runs the ControlPlane", len(nodes))
	case name == "":
		return s.node, nil
	case !slices.ContainsFunc(nodes, func(node *cluster.Node) bool { return node.ID == name }):
		return "", fault.New(fault.NotFound, "there is no node %q; holdfast get nodes lists them", name)
	}
	return name, nil
}

// find returns a node's deployment. With no name it is this node's, or else the cluster's only one.
func (s *Service) find(ctx context.Context, node string) (*deployment, error) {
	all, err := store.Select[deployment](s.store.Reader(ctx), nil)
	if at := slices.IndexFunc(all, func(d *deployment) bool { return d.ID == cmp.Or(node, s.node) || node == "" && len(all) == 1 }); at >= 0 {
		return all[at], err
	}
	if node != "" && err == nil {
		_, err = s.resolveNode(ctx, node)
	}
	return nil, cmp.Or(err, errNone(cmp.Or(node, s.node)))
}

// own returns this node's deployment, and what it has seen of it.
func (s *Service) own(ctx context.Context) (*deployment, observation, error) {
	d, err := deploymentOf(s.store.Reader(ctx), s.node)
	if err != nil {
		return nil, observation{}, err
	}
	seen, err := s.observed(ctx, d)
	return d, seen, err
}
