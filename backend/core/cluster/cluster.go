// Package cluster runs the Raft log beneath the store, and knows the cluster's members.
// A single node is a cluster of one: its writes take the same path as any other's.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/events"
	"holdfast/backend/core/store"
)

// Config describes this node.
type Config struct {
	Dir   string // the data folder
	Name  string
	Site  string
	Build string // the version of the program

	// Listen is the address of the cluster port. Without one the node can have no peers.
	Listen string
	// Advertise is where peers reach that port, if not at Listen.
	Advertise string
	// Timeout is how long a silent leader or peer is waited for: LAN, WAN, or thereabouts.
	Timeout time.Duration
	// Invite returns the text of an invite. It may be nil, and is used only by a node that belongs to no cluster.
	Invite func() (string, error)

	// Forget adds to the entry that removes a node, and Recovered to the one that ends a recovery. Either may be nil.
	Forget    func(tx *store.Tx, node string)
	Recovered func(ctx context.Context, tx *store.Tx)
}

// The usual values of Config.Timeout.
const (
	LAN = time.Second
	WAN = 3 * time.Second
)

// Cluster is this node's membership of the cluster.
type Cluster struct {
	events events.Topic[Event]
	config Config
	store  *store.Store
	logger *slog.Logger
	logs   logFile
	// snapshots and backlog are what bounds the log.
	snapshots raft.SnapshotStore
	backlog   backlog
	raft      *raft.Raft
	network   raft.Transport
	// started is closed once raft and stopRaft are set.
	started  chan struct{}
	stopRaft func() raft.Future

	membership membership
	rows       *store.Cache[Node, *Node]
	port       *port // nil without Config.Listen
	handlers   sync.Map
	peers      *peers
	leadership leadership
	trusted    trustedAuthorities
	dropping   sync.Mutex

	// run tells this start of the node from all others.
	run string
	// loggedTerm is that of the latest entry in the log.
	loggedTerm atomic.Uint64
	// dispute and compared are what the last comparisons of states found.
	dispute, compared atomic.Value

	removed     chan struct{}
	markRemoved func()

	// life ends at Close.
	life            context.Context
	end             context.CancelFunc
	tasks           sync.WaitGroup
	stopMaintaining func()
}

// loneTimeout lets a node without a cluster port elect itself at once. Nobody can contest it.
const loneTimeout = 100 * time.Millisecond

// Start opens the log and attaches it to the store. A node that is new, or alone, returns once it takes writes.
// Any other returns at once, as it has to serve reads and guard its site while its peers are away.
func Start(ctx context.Context, config Config, st *store.Store, logger *slog.Logger) (*Cluster, error) {
	config.Timeout = cmp.Or(config.Timeout, LAN)
	c := &Cluster{
		config: config, store: st, logger: logger, rows: store.NewCache[Node](st), peers: newPeers(),
		started: make(chan struct{}), removed: make(chan struct{}), stopMaintaining: func() {}, run: rand.Text(),
	}
	c.life, c.end = context.WithCancel(identity.With(context.WithoutCancel(ctx), identity.System))
	c.markRemoved = sync.OnceFunc(func() { close(c.removed) })
	st.Attach(c)
	err := c.open(ctx)
	if err == nil {
		c.serve()
		err = c.awaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	keeping, cancel := context.WithCancel(c.life)
	var keeper sync.WaitGroup
	keeper.Go(func() { c.maintain(keeping) })
	c.tasks.Go(c.boundLog)
	c.tasks.Go(c.keepComparing)
	c.tasks.Go(c.keepDroppingKeys)
	c.stopMaintaining = func() { cancel(); keeper.Wait() }
	return c, nil
}

func (c *Cluster) open(ctx context.Context) (err error) {
	dir := filepath.Join(c.config.Dir, "raft")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	c.logs, err = c.openLog(filepath.Join(dir, "log.db"))
	if err != nil {
		return fmt.Errorf("open the log in %s: %w", dir, err)
	}
	settings := c.raftSettings()
	c.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, snapshotsKept, settings.Logger)
	if err != nil {
		return err
	}
	last, err := c.lastIndex()
	if err != nil {
		return err
	}
	if err := c.listen(ctx); err != nil {
		return err
	}
	diverged, err := c.recallDivergence(ctx)
	if err != nil {
		return err
	}
	isNew := last == 0 && diverged == nil // a rebuild that was cut short may have left no log
	if err := c.readMembership(ctx, isNew); err != nil {
		return err
	}
	transport, err := c.transport(settings.Logger)
	if err != nil {
		return err
	}
	c.network = transport
	if err := c.prepareState(ctx, diverged, transport); err != nil {
		return err
	}
	if err := c.prepareLog(isNew, settings, transport); err != nil {
		return err
	}
	c.raft, err = raft.NewRaft(settings, c.machine(), c.logs, c.logs, c.snapshots, transport)
	if err != nil {
		return fmt.Errorf("start the log in %s: %w", dir, err)
	}
	c.stopRaft = sync.OnceValue(c.raft.Shutdown)
	close(c.started)
	others := len(c.members()) - 1
	if c.port == nil && others > 0 {
		return fault.New(fault.InvalidArgument,
			"node %s has %d peers, and needs --cluster-listen to talk to them", c.Name(), others)
	}
	return nil
}

// prepareLog makes this node the one voter of a cluster that it founds or recovers.
func (c *Cluster) prepareLog(empty bool, settings *raft.Config, transport raft.Transport) error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: transport.LocalAddr()}}}
	switch {
	case c.membership.Recovering:
		return raft.RecoverCluster(settings, c.machine(), c.logs.BoltStore, c.logs, c.snapshots, transport, alone)
	case !empty || c.membership.Joined > 0:
		return nil
	}
	// Bootstrapping writes the term, then the first entry. A crash between the two would
	// leave a node that is neither new nor a member, so the term is cleared first.
	if err := c.logs.SetUint64([]byte("CurrentTerm"), 0); err != nil {
		return err
	}
	return raft.BootstrapCluster(settings, c.logs, c.logs, c.snapshots, transport, alone)
}

func (c *Cluster) raftSettings() *raft.Config {
	settings := raft.DefaultConfig()
	timeout := c.config.Timeout
	if c.config.Listen == "" {
		timeout = loneTimeout
	}
	settings.LocalID = raft.ServerID(c.config.Name)
	settings.Logger = newRaftLogger(c.logger)
	settings.HeartbeatTimeout = timeout
	settings.ElectionTimeout = timeout
	settings.LeaderLeaseTimeout = timeout
	settings.CommitTimeout = 20 * time.Millisecond // how soon a follower hears that its write is committed
	settings.BatchApplyCh = true
	settings.ShutdownOnRemove = false
	settings.NoSnapshotRestoreOnStart = true // alignState does it, only when needed
	settings.SnapshotThreshold = math.MaxUint64
	settings.TrailingLogs = math.MaxUint64 // boundLog does both
	return settings
}

// every calls do at once and then after each pause, until it returns false or the node stops.
func (c *Cluster) every(ctx context.Context, pause time.Duration, do func() (again bool)) error {
	for do() {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		case <-c.life.Done():
			return raft.ErrRaftShutdown
		case <-c.store.Failed():
			return c.store.Err()
		}
	}
	return nil
}

// repeat is every for a caller that has nothing to do about being stopped.
func (c *Cluster) repeat(ctx context.Context, pause time.Duration, do func() (again bool)) {
	_ = c.every(ctx, pause, do) // its only errors say why it stopped
}

// member returns a node's row, or nil if it is no member. A row that cannot be read counts as none.
func (c *Cluster) member(ctx context.Context, name string) *Node {
	node, err := c.rows.Get(ctx, name)
	if err != nil {
		c.logger.Debug("a member's row cannot be read", "node", name, "error", err)
	}
	return node
}

// Close stops the log. Updates fail from then on.
func (c *Cluster) Close() (err error) {
	c.end()
	if c.raft != nil {
		err = c.stopRaft().Error()
	}
	if c.port != nil {
		c.port.close()
	}
	c.stopMaintaining()
	c.tasks.Wait()
	if c.logs.BoltStore != nil {
		err = errors.Join(err, c.logs.Close())
	}
	return err
}
