package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/fault"
)

// lastIndex returns where the log ends, or else its newest snapshot.
func (c *Cluster) lastIndex() (uint64, error) {
	last, err := c.logs.LastIndex()
	if err != nil {
		return 0, err
	}
	newest, err := c.newestSnapshot()
	return max(last, newest.Index), err
}

// prepareState rebuilds a state that has diverged, and then aligns it with the log.
func (c *Cluster) prepareState(ctx context.Context, diverged *divergence, transport raft.Transport) error {
	if diverged != nil && !diverged.Rebuilt {
		if err := c.rebuildDiverged(ctx, *diverged, transport); err != nil {
			return err
		}
	}
	last, err := c.lastIndex()
	if err != nil {
		return err
	}
	var entry raft.Log
	if c.logs.GetLog(last, &entry) == nil {
		c.loggedTerm.Store(entry.Term)
	}
	return c.alignState(ctx, last, transport)
}

// alignState leaves the state where Raft can go on from: at the newest snapshot or past it, and not past the log's end.
func (c *Cluster) alignState(ctx context.Context, last uint64, transport raft.Transport) error {
	applied := c.store.Applied()
	switch {
	case applied > last && c.membership.Recovering:
		return c.startLogFromState(ctx, transport)
	case applied > last:
		return fmt.Errorf("the state in %s is at entry %d, but its log ends at entry %d; put the raft folder back",
			c.config.Dir, applied, last)
	}
	saved, err := c.snapshots.List()
	if err != nil || len(saved) == 0 {
		return err
	}
	err = c.restore(ctx, saved[0])
	if err == nil || c.store.Err() != nil {
		return err
	}
	c.logger.Warn("the newest snapshot is damaged", "snapshot", saved[0].ID, "cause", err)
	c.backlog.unreadable.Store(true)
	reached := c.store.Applied()
	if len(saved) > 1 && c.restore(ctx, saved[1]) == nil {
		reached = max(reached, saved[1].Index)
	}
	replayed := c.replay(reached, saved[0])
	if replayed || c.store.Err() != nil {
		return c.store.Err()
	}
	return c.fetchSnapshot(ctx, saved[0].Index, transport)
}

// restore leaves a state alone that is newer than the snapshot.
func (c *Cluster) restore(ctx context.Context, saved *raft.SnapshotMeta) error {
	_, content, err := c.snapshots.Open(saved.ID) // which checks its sum
	if err != nil {
		return err
	}
	return errors.Join(c.store.Restore(ctx, content), content.Close())
}

// replay applies the entries after an index, as far as a snapshot had them, and reports whether the log holds them all.
func (c *Cluster) replay(after uint64, until *raft.SnapshotMeta) bool {
	var entry raft.Log
	// Under a snapshot that the leader sent, the log may hold entries that were never committed.
	if after < until.Index && (c.logs.GetLog(until.Index, &entry) != nil || entry.Term != until.Term) {
		return false
	}
	for index := after + 1; index <= until.Index; index++ {
		entry = (raft.Log{})
		if c.logs.GetLog(index, &entry) != nil {
			return false
		}
		if entry.Type == raft.LogCommand {
			_ = c.store.Apply(index, entry.Data) // a rejection is a result too, and the store keeps any other error
		}
	}
	return true
}

// startLogFromState is for a state that has no log, as one from a backup.
// Rows' versions are indexes, so those go on from its own.
func (c *Cluster) startLogFromState(ctx context.Context, transport raft.Transport) error {
	newest, err := c.newestSnapshot()
	if err != nil {
		return err
	}
	state, err := c.store.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer state.Release()
	return c.keepSnapshot(&raft.SnapshotMeta{Index: c.store.Applied(), Term: max(newest.Term, 1)}, transport, state.Save)
}

func (c *Cluster) keepSnapshot(meta *raft.SnapshotMeta, transport raft.Transport, save func(io.Writer) error) error {
	sink, err := c.snapshots.Create(raft.SnapshotVersionMax, meta.Index, meta.Term, meta.Configuration,
		meta.ConfigurationIndex, transport)
	if err != nil {
		return err
	}
	if err := save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// peerSnapshot is a snapshot on its way to a peer.
type peerSnapshot struct {
	Meta    *raft.SnapshotMeta `json:"Meta"`
	Content []byte             `json:"Content"`
}

func (s peerSnapshot) save(w io.Writer) error {
	_, err := w.Write(s.Content)
	return err
}

const loanPatience = 5 * time.Minute

// fetchSnapshot takes a peer's, as if the leader had sent it. The node keeps its log, and so all that it has promised.
func (c *Cluster) fetchSnapshot(ctx context.Context, atLeast uint64, transport raft.Transport) error {
	ctx, cancel := context.WithTimeout(ctx, loanPatience)
	defer cancel()
	for _, peer := range slices.Sorted(maps.Keys(c.membership.Peers)) {
		if peer == c.Name() {
			continue
		}
		fetched, err := Ask[peerSnapshot](ctx, c, peer, "snapshot", atLeast)
		if err != nil {
			c.logger.Warn("a peer cannot give its snapshot", "peer", peer, "error", err)
			continue
		}
		c.logger.Warn("rebuilding the state from a peer's snapshot", "peer", peer)
		if err := c.keepSnapshot(fetched.Meta, transport, fetched.save); err != nil {
			return err
		}
		return c.store.Restore(ctx, bytes.NewReader(fetched.Content))
	}
	return fmt.Errorf("the state in %s cannot be rebuilt, as its snapshots are damaged too and no peer gave one; "+
		"start the node again once a peer runs, or restore a backup", c.config.Dir)
}

func (c *Cluster) sendSnapshot(_ context.Context, _ string, atLeast uint64) (fetched peerSnapshot, err error) {
	fetched.Meta, err = c.newestSnapshot()
	if err == nil && fetched.Meta.Index < atLeast && c.compact() == nil {
		fetched.Meta, err = c.newestSnapshot()
	}
	if err != nil {
		return fetched, err
	}
	if fetched.Meta.Index < atLeast {
		return fetched, fault.New(fault.Unavailable, "node %s has no snapshot as far as entry %d", c.Name(), atLeast)
	}
	_, content, err := c.snapshots.Open(fetched.Meta.ID)
	if err != nil {
		return fetched, err
	}
	defer content.Close()
	fetched.Content, err = io.ReadAll(content)
	return fetched, err
}
