// Package controlplane keeps one ioFog Controller container running on a node, from the manifest
// that Edgelet takes.
//
// Every change of a manifest (spec) goes through Manifests.stage, which stores it (deployment). The node's keeper
// then makes the container follow it (keeper, docker, images). This package answers users, and asks other nodes.
package controlplane

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
)

// Options are the node's settings for its Controller. The zero value stands for the defaults.
type Options struct {
	Ports deployment.HostPorts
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
	Engine  *docker.Engine
	Catalog *catalog.Catalog
	Trail   *audit.Trail
	Logger  *slog.Logger
	// ReadSecret reads the stored secrets that manifests name.
	ReadSecret images.SecretReader
	// Agent reads the node's settings as an ioFog agent. A change in them must be announced on Table.
	Agent func(context.Context) (keeper.AgentState, error)
	// Gate is asked before every start of a container.
	Gate keeper.Permission
}

func (o Options) check() error {
	switch {
	case !spec.IsPort(o.Ports.API) || !spec.IsPort(o.Ports.Console) || o.Ports.API == o.Ports.Console:
		return fault.New(fault.InvalidArgument,
			"--controller-api-port and --controller-console-port take two different ports from 1 to 65535")
	case o.StartTimeout <= keeper.SettleTime:
		return fault.New(fault.InvalidArgument, "--controller-start-timeout must be more than %s", keeper.SettleTime)
	}
	return nil
}

// Service is all that can be asked of ControlPlanes. Its own methods are the commands of `holdfast controlplane`.
type Service struct {
	Manifests  *Manifests
	Operations *Operations
	Container  *Container
	Protected  *Protected

	nodes   *nodes
	store   *store.Store
	engine  *docker.Engine
	gate    *keeper.Gate
	catalog *catalog.Catalog
	trail   *audit.Trail
	images  images.Client
	// restoring lets one backup in at a time.
	restoring sync.Mutex
}

// New puts this node's keeper on the queue. It does not need Docker to be running.
func New(config Config, queue *reconcile.Queue) (*Service, error) {
	config.Options = cmp.Or(config.Options, Options{Ports: deployment.DefaultPorts, StartTimeout: DefaultStartTimeout})
	if err := config.check(); err != nil {
		return nil, err
	}
	st, engine := config.Store, config.Engine
	gate := keeper.NewGate(st, config.Gate)
	all := &nodes{
		node:    config.Cluster.Name(),
		store:   st,
		cluster: config.Cluster,
		agent:   config.Agent,
		logger:  config.Logger,
	}
	s := &Service{
		Manifests:  &Manifests{nodes: all, store: st},
		Operations: &Operations{nodes: all, store: st, catalog: config.Catalog},
		Container:  &Container{nodes: all, store: st, engine: engine, dataDir: config.DataDir},
		Protected:  &Protected{nodes: all, engine: engine, gate: gate},

		nodes: all, store: st, engine: engine, gate: gate, catalog: config.Catalog, trail: config.Trail,
		images: images.Client{Engine: engine, ReadSecret: config.ReadSecret},
	}
	all.keeper = keeper.New(keeper.Config{
		Node: all.node, DataDir: config.DataDir, Ports: config.Ports, StartTimeout: config.StartTimeout,
		Store: st, Engine: engine, Gate: gate, Trail: config.Trail, Logger: config.Logger,
		ReadSecret: config.ReadSecret, Agent: config.Agent, AfterPass: s.Operations.settle,
	}, queue)
	s.answerPeers()
	return s, nil
}

// Close waits for what the keeper does in the background. Call it once the queue has stopped.
// The container keeps running.
func (s *Service) Close() { s.nodes.keeper.Close() }

// WatchPulls calls notify as this node's pulls advance, until stop is called.
func (s *Service) WatchPulls(notify func(keeper.PullProgress)) (stop func()) {
	return s.nodes.keeper.WatchPulls(notify)
}
