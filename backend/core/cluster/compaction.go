package cluster

import (
	"errors"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// A snapshot is due after so many entries or bytes. Raft by itself counts only entries, and ours may be large.
const (
	entriesPerSnapshot = 8192
	bytesPerSnapshot   = 64 << 20
	snapshotsKept      = 2
)

// backlog is what has been applied since the last snapshot.
type backlog struct {
	entries, bytes atomic.Uint64
	// unreadable says that the last snapshot is damaged, and must be replaced.
	unreadable atomic.Bool
	// reached is the last entry that Raft has passed on since the node started.
	reached atomic.Uint64
}

func (c *Cluster) boundLog() {
	c.repeat(c.life, c.config.Timeout, func() bool {
		entries := c.backlog.entries.Load()
		tooLong := entries >= entriesPerSnapshot || c.backlog.bytes.Load() >= bytesPerSnapshot
		if tooLong || entries > 0 && c.backlog.unreadable.Load() {
			err := c.compact()
			if err != nil && !errors.Is(err, errReplaying) && c.life.Err() == nil {
				c.logger.Warn("the log cannot be trimmed, for want of a snapshot", "error", err)
			}
		}
		return true
	})
}

// compact takes a snapshot, and trims the log back to the one before: a peer that lags a little
// needs no snapshot, and the older one can stand in for the newer.
// After a failure, the next try waits for as much again.
func (c *Cluster) compact() error {
	if c.isReplaying() {
		return errReplaying
	}
	c.backlog.entries.Store(0)
	c.backlog.bytes.Store(0)
	previous, err := c.newestSnapshot()
	if err != nil {
		return err
	}
	if err := c.await(c.life, c.raft.Snapshot()); err != nil {
		return err
	}
	c.backlog.unreadable.Store(false)
	return c.trimThrough(previous.Index)
}

var errReplaying = errors.New("the node is still replaying its log")

// isReplaying is true after a start, until Raft has come as far as the state already was. A snapshot would meanwhile
// hold more than its index says, and a peer that got it would take the entries that follow for another history.
func (c *Cluster) isReplaying() bool {
	applied := c.store.Applied()
	if c.backlog.reached.Load() >= applied {
		return false
	}
	newest, err := c.newestSnapshot()
	return err == nil && newest.Index < applied
}

func (c *Cluster) trimThrough(index uint64) error {
	first, err := c.logs.FirstIndex()
	if err != nil || first == 0 || first > index {
		return err
	}
	return c.logs.BoltStore.DeleteRange(first, index)
}

// newestSnapshot has the index 0 if there is none.
func (c *Cluster) newestSnapshot() (*raft.SnapshotMeta, error) {
	saved, err := c.snapshots.List()
	if len(saved) == 0 {
		return &raft.SnapshotMeta{}, err
	}
	return saved[0], nil
}
