// Package controlplane keeps one ioFog Controller container running on a node, from the manifest
// that Edgelet takes.
//
// Three records lead from the manifest to the container. The deployment is what the user applied,
// and is replicated. The release is the last spec that the node found it could run. The
// observation is what the node has seen of the container. The last two are the node's alone.
package controlplane

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"holdfast/backend/catalog"
	"holdfast/backend/cluster"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/fault"
	"holdfast/backend/reconcile"
	"holdfast/backend/store"
)

// Config says where the Controller runs.
type Config struct {
	Node       string
	DataDir    string
	DockerHost string
	Catalog    *catalog.Catalog
}

// Service holds the rules for ControlPlanes, and reconciles this node's.
type Service struct {
	store   *store.Store
	catalog *catalog.Catalog
	node    string
	dataDir string
	logger  *slog.Logger

	reconciler *reconciler
	loop       *reconcile.Loop
	passes     passes
}

// New registers the reconciler with the queue. It does not need Docker to be running.
func New(config Config, st *store.Store, queue *reconcile.Queue, logger *slog.Logger) (*Service, error) {
	docker, err := engine.New(cmp.Or(config.DockerHost, os.Getenv("DOCKER_HOST"), engine.DefaultHost))
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "--docker-host: %v", err)
	}
	dataDir, err := filepath.Abs(config.DataDir) // the engine has another working folder
	if err != nil {
		return nil, err
	}
	s := &Service{store: st, catalog: config.Catalog, node: config.Node, dataDir: dataDir, logger: logger}
	s.reconciler = &reconciler{Service: s, engine: docker, pulls: map[string]*pull{}}
	s.loop = queue.Register(reconcile.Reconciler{
		Name:   "controlplane",
		Pass:   s.reconciler.pass,
		Keys:   func(context.Context) ([]string, error) { return []string{s.node}, nil },
		Resync: time.Minute,
	})
	st.Watch(func(store.Change) { s.wake() }, Table)
	return s, nil
}

// Close waits for what the reconciler does in the background. Call it once the
// queue has stopped. The container keeps running.
func (s *Service) Close() {
	s.reconciler.rest()
	s.reconciler.background.Wait()
	s.reconciler.engine.Close()
}

func (s *Service) wake() { s.loop.Wake(s.node) }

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
