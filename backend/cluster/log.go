package cluster

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"holdfast/backend/fault"
	"holdfast/backend/store"
)

// Commit implements store.Log.
func (c *Cluster) Commit(ctx context.Context, entry []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	applied := c.raft.Apply(entry, 0)
	switch err := c.await(ctx, applied); {
	case errors.Is(err, raft.ErrNotLeader):
		return fault.New(fault.Unavailable, "the cluster has no leader just now, and nothing was stored; try again")
	case err != nil, c.store.Err() != nil:
		return fault.New(fault.OutcomeUnknown, "the node could not confirm the write, which may still take effect; check before you repeat it")
	}
	result, _ := applied.Response().(error)
	return result
}

// await waits for a future. Raft's own wait ignores contexts, and never ends for what was queued at a shutdown.
func (c *Cluster) await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return raft.ErrRaftShutdown
	}
}

// leadership remembers the term in which this node, as leader, has applied all earlier entries.
type leadership struct{ caughtUpIn atomic.Uint64 }

// Leader returns the name of the leader, or "" when there is none.
func (c *Cluster) Leader() string {
	_, id := c.raft.LeaderWithID()
	return string(id)
}

// IsLeader reports whether this node believes that it leads. Only ConfirmLeader proves it.
func (c *Cluster) IsLeader() bool { return c.raft.State() == raft.Leader }

// ConfirmLeader succeeds if a quorum still takes this node for its leader, and the local
// state holds every write acknowledged before the call. Read after it to decide on safety.
// It returns the term, which changes whenever leadership may have been elsewhere.
func (c *Cluster) ConfirmLeader(ctx context.Context) (term uint64, err error) {
	term = c.raft.CurrentTerm()
	if c.leadership.caughtUpIn.Load() != term {
		err = c.await(ctx, c.raft.Barrier(0))
	}
	if err == nil {
		err = c.await(ctx, c.raft.VerifyLeader())
	}
	if err != nil || c.raft.CurrentTerm() != term || c.store.Err() != nil {
		return 0, fault.New(fault.Unavailable, "node %s cannot confirm that it leads the cluster", c.config.Name)
	}
	c.leadership.caughtUpIn.Store(term)
	return term, nil
}

// stateMachine is the store as Raft sees it.
type stateMachine struct{ store *store.Store }

func (m stateMachine) Apply(entry *raft.Log) any { return m.store.Apply(entry.Index, entry.Data) }

func (m stateMachine) Snapshot() (raft.FSMSnapshot, error) {
	pinned, err := m.store.Snapshot(context.Background())
	return snapshot{pinned}, err
}

func (m stateMachine) Restore(r io.ReadCloser) error { return m.store.Restore(context.Background(), r) }

type snapshot struct{ *store.Snapshot }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
