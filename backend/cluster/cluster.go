// Package cluster runs the Raft log beneath the store, and knows the cluster's members.
// A single node is a cluster of one: its writes take the same path as any other's.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"holdfast/backend/store"
)

// Config describes this node.
type Config struct {
	Dir   string // the data folder
	Name  string
	Site  string
	Build string // the version of the program
}

// Cluster is this node's membership of the cluster.
type Cluster struct {
	config Config
	store  *store.Store
	logs   *raftboltdb.BoltStore
	raft   *raft.Raft

	leadership leadership
	// life ends at Close.
	life context.Context
	end  context.CancelFunc
}

// loneTimeout lets a node without peers elect itself at once. Nobody can contest it.
const loneTimeout = 100 * time.Millisecond

const snapshotsKept = 2

// Start opens the log and attaches it to the store. It returns once the store
// holds every committed entry, and takes writes.
func Start(ctx context.Context, config Config, st *store.Store, logger *slog.Logger) (*Cluster, error) {
	c := &Cluster{config: config, store: st}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.open(ctx, logger); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	st.Attach(c)
	if err := c.join(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) open(ctx context.Context, logger *slog.Logger) (err error) {
	dir := filepath.Join(c.config.Dir, "raft")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if c.logs, err = raftboltdb.NewBoltStore(filepath.Join(dir, "log.db")); err != nil {
		return fmt.Errorf("open the log in %s: %w", dir, err)
	}
	settings := c.raftSettings(logger)
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, snapshotsKept, settings.Logger)
	if err != nil {
		return err
	}
	if err := c.catchUp(ctx, snapshots); err != nil {
		return err
	}
	// With no peers there is nobody to call, so no port is opened.
	_, transport := raft.NewInmemTransport(raft.ServerAddress(c.config.Name))
	if err := c.foundIfNew(settings, snapshots, transport); err != nil {
		return err
	}
	if c.raft, err = raft.NewRaft(settings, stateMachine{c.store}, c.logs, c.logs, snapshots, transport); err != nil {
		return fmt.Errorf("start the log in %s: %w", dir, err)
	}
	return c.checkMembership()
}

func (c *Cluster) raftSettings(logger *slog.Logger) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(c.config.Name)
	settings.Logger = newRaftLogger(logger)
	settings.HeartbeatTimeout = loneTimeout
	settings.ElectionTimeout = loneTimeout
	settings.LeaderLeaseTimeout = loneTimeout
	settings.BatchApplyCh = true
	settings.NoSnapshotRestoreOnStart = true // catchUp does it, only when needed
	return settings
}

// catchUp restores the newest snapshot if the store is behind it, and
// refuses a store that is ahead of the log: it would skip the next entries.
func (c *Cluster) catchUp(ctx context.Context, snapshots raft.SnapshotStore) error {
	last, err := c.logs.LastIndex()
	if err != nil {
		return err
	}
	saved, err := snapshots.List()
	if err != nil {
		return err
	}
	if len(saved) > 0 {
		last = max(last, saved[0].Index)
		_, snapshot, err := snapshots.Open(saved[0].ID)
		if err != nil {
			return fmt.Errorf("open snapshot %s: %w", saved[0].ID, err)
		}
		if err := errors.Join(c.store.Restore(ctx, snapshot), snapshot.Close()); err != nil {
			return err
		}
	}
	if applied := c.store.Applied(); applied > last {
		return fmt.Errorf("the state in %s is at entry %d, but its log ends at entry %d; put the raft folder back",
			c.config.Dir, applied, last)
	}
	return nil
}

// Snapshot saves the state and trims the log now. The log also does so by itself as it grows.
func (c *Cluster) Snapshot() error { return c.raft.Snapshot().Error() }

// Close stops the log. Updates fail from then on.
func (c *Cluster) Close() (err error) {
	c.end()
	if c.raft != nil {
		err = c.raft.Shutdown().Error()
	}
	if c.logs != nil {
		err = errors.Join(err, c.logs.Close())
	}
	return err
}
