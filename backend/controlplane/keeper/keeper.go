// Package keeper keeps one container of a node's deployment running. Each pass first takes the next step of an update
// (updater), and then starts, repairs or examines the container (runner). It needs no quorum, except to finish a
// delete.
package keeper

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// AgentState is what the node's life as an ioFog agent means for its Controller.
type AgentState struct {
	Provisioned bool
	Watchdog    bool
}

// Config is what a Keeper stands on.
type Config struct {
	Node string
	// DataDir is absolute, since Docker has another working folder.
	DataDir string
	Ports   deployment.HostPorts
	// StartTimeout is how long a new container has to answer.
	StartTimeout time.Duration

	Store  *store.Store
	Engine *docker.Engine
	Gate   *Gate
	Trail  *audit.Trail
	Logger *slog.Logger
	// ReadSecret reads the stored secrets that manifests name.
	ReadSecret images.SecretReader
	// Agent reads the node's settings as an ioFog agent.
	Agent func(context.Context) (AgentState, error)
	// AfterPass is told what each pass has seen.
	AfterPass func(context.Context, *deployment.Deployment, deployment.Report) error
}

// Keeper is the reconciler of one node's deployment. Its passes never overlap.
type Keeper struct {
	config     Config
	loop       *reconcile.Loop
	inbox      inbox
	puller     *puller
	background sync.WaitGroup

	// Only passes touch these.
	pulse        pulse
	stopWatching context.CancelFunc // nil while Docker's events are not followed
}

// New puts the keeper on the queue. It does not need Docker to be running.
func New(config Config, queue *reconcile.Queue) *Keeper {
	k := &Keeper{config: config}
	k.puller = &puller{
		client:     images.Client{Engine: config.Engine, ReadSecret: config.ReadSecret},
		background: &k.background,
		wake:       k.Wake,
		pulls:      map[string]*pull{},
	}
	k.loop = queue.Register(reconcile.Reconciler{
		Name:   "controlplane",
		Pass:   k.reconcile,
		Keys:   func(context.Context) ([]string, error) { return []string{config.Node}, nil },
		Resync: time.Minute,
	})
	config.Store.Watch(func(store.Change) { k.Wake() }, deployment.Table)
	config.Store.Watch(func(store.Change) { k.Ask(RetryPulls) }, images.RegistriesTable)
	return k
}

// Wake asks for a pass.
func (k *Keeper) Wake() { k.loop.Wake(k.config.Node) }

// Ask gives the next pass a request. It never blocks. The channel is closed once that pass has ended.
func (k *Keeper) Ask(r Request) <-chan struct{} {
	ended := k.inbox.post(r)
	k.Wake()
	return ended
}

// LookAgain brings the node's observation up to date, if that can be done soon.
func (k *Keeper) LookAgain(ctx context.Context) {
	select {
	case <-k.Ask(0):
	case <-time.After(LongestPass):
	case <-ctx.Done():
	}
}

// Report adds to an observation what the keeper has only in memory.
func (k *Keeper) Report(seen deployment.Observation) deployment.Report {
	return deployment.Report{Seen: seen, Ports: k.config.Ports, PullPercent: int(k.puller.percent.Load())}
}

// Close waits for the work in the background. Call it once the queue has stopped. The container keeps running.
func (k *Keeper) Close() {
	k.rest()
	k.background.Wait()
}

// Discard stops containers gracefully, since they hold a database open, and removes them.
func Discard(ctx context.Context, engine *docker.Engine, containers []docker.Container) error {
	for _, c := range containers {
		var errStop error
		if c.State == docker.Running || c.State == docker.Paused {
			errStop = engine.Stop(ctx, c.ID, stopGrace)
		}
		// Remove kills a container that could not be stopped, so a failed stop matters only if that fails too.
		err := engine.Remove(ctx, c.ID)
		if err != nil && errStop != nil && !docker.IsAway(err) {
			return fmt.Errorf("%w (stopping it failed too)", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Halt is Discard for callers outside a pass. It only stops a container that may have its database inside it, and the
// next pass sees to that.
func Halt(
	ctx context.Context, engine *docker.Engine, seen deployment.Observation, containers []docker.Container,
) error {
	for _, c := range containers {
		var err error
		if seen.MayHoldData(c.ID) {
			err = engine.Stop(ctx, c.ID, stopGrace)
		} else {
			err = Discard(ctx, engine, []docker.Container{c})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
