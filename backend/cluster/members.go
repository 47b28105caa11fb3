package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/store"
	"holdfast/migrations"
)

// NodesTable holds one Node for each member.
const NodesTable = "nodes"

// Node is what a member says of itself. Its ID is its name.
type Node struct {
	store.Row
	Site  string
	Build string
	// Format is the newest cluster format that the node supports.
	Format uint64
}

// TableName implements store.Model.
func (Node) TableName() string { return NodesTable }

// Name returns this node's name.
func (c *Cluster) Name() string { return c.config.Name }

// Site returns this node's site.
func (c *Cluster) Site() string { return c.config.Site }

// foundIfNew starts a new cluster with this node as its one voter, if the log is empty.
func (c *Cluster) foundIfNew(settings *raft.Config, snapshots raft.SnapshotStore, transport raft.Transport) error {
	if last, err := c.logs.LastIndex(); err != nil || last > 0 {
		return err
	}
	if saved, err := snapshots.List(); err != nil || len(saved) > 0 {
		return err
	}
	// Bootstrapping writes the term, then the first entry. A crash between the two would
	// leave a node that is neither new nor a member, so the term is cleared first.
	if err := c.logs.SetUint64([]byte("CurrentTerm"), 0); err != nil {
		return err
	}
	alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: transport.LocalAddr()}}}
	return raft.BootstrapCluster(settings, c.logs, c.logs, snapshots, transport, alone)
}

func (c *Cluster) members() []raft.Server {
	return c.raft.GetConfiguration().Configuration().Servers
}

func (c *Cluster) checkMembership() error {
	var names []string
	for _, member := range c.members() {
		if string(member.ID) == c.config.Name {
			return nil
		}
		names = append(names, string(member.ID))
	}
	return fmt.Errorf("the data folder belongs to node %q, not to %q; a node keeps its name, so leave --node out", names, c.config.Name)
}

// join waits for the log to be replayed, and records this node in the cluster's state.
func (c *Cluster) join(ctx context.Context) error {
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for {
		if _, err := c.ConfirmLeader(ctx); err == nil {
			break
		}
		select {
		case <-poll.C:
		case <-c.store.Failed():
			return c.store.Err()
		case <-ctx.Done():
			return fmt.Errorf("wait for a leader: %w", ctx.Err())
		}
	}
	if c.store.Format() == 0 {
		// Format 1 brings the table in which members say what they support. All of them support it.
		if err := c.store.RaiseFormat(ctx, 1); err != nil {
			return errors.Join(err, c.store.Err())
		}
	}
	if err := c.describeSelf(ctx); err != nil {
		return errors.Join(err, c.store.Err())
	}
	if err := c.raiseFormat(ctx); err != nil {
		return errors.Join(err, c.store.Err())
	}
	return c.store.EnsureKeys(ctx)
}

func (c *Cluster) describeSelf(ctx context.Context) error {
	return c.store.Update(ctx, func(tx *store.Tx) error {
		stored, err := store.Get[Node](tx, c.config.Name)
		self := Node{Row: store.Row{ID: c.config.Name}, Site: c.config.Site, Build: c.config.Build, Format: migrations.Format}
		if stored != nil {
			self.Row = stored.Row
		}
		if stored == nil || *stored != self {
			tx.Put(&self)
		}
		return err
	})
}

// raiseFormat moves the cluster to the newest format that every member supports.
func (c *Cluster) raiseFormat(ctx context.Context) error {
	format := uint64(migrations.Format)
	for _, member := range c.members() {
		node, err := store.Get[Node](c.store.Reader(ctx), string(member.ID))
		if err != nil || node == nil {
			return err
		}
		format = min(format, node.Format)
	}
	return c.store.RaiseFormat(ctx, format)
}
