package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
)

// outcome is what became of an entry on the leader.
type outcome struct {
	Index uint64 `json:"Index"`
	Stale bool   `json:"Stale"`
}

var errNotLeader = fault.New(fault.Unavailable, "the leader has changed, and nothing was stored; try again")

// Commit implements store.Log.
func (c *Cluster) Commit(ctx context.Context, entry []byte) error {
	var result outcome
	err := c.viaLeader(ctx, func(ctx context.Context, leader string) (err error) {
		term, bound := ctx.Value(termKey{}).(uint64)
		if bound && term != c.Term() {
			return fault.New(fault.Conflict, "node %s leads no more", c.Name())
		}
		if leader == c.Name() {
			result, err = c.commitAsLeader(ctx, entry)
			return err
		}
		result, err = Ask[outcome](ctx, c, leader, "commit", entry)
		if errors.Is(err, ErrNoAnswer) {
			return errUnconfirmed
		}
		return err
	})
	if err != nil {
		return err
	}
	err = c.awaitApplied(ctx, result.Index)
	switch {
	case err != nil && !result.Stale:
		return errUnconfirmed
	case result.Stale:
		return store.ErrStale
	}
	return nil
}

var errUnconfirmed = fault.New(fault.OutcomeUnknown,
	"the node could not confirm the write, which may still take effect; check before you repeat it")

func (c *Cluster) commitAsLeader(ctx context.Context, entry []byte) (outcome, error) {
	applied := c.raft.Apply(entry, 0)
	err := c.await(ctx, applied)
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return outcome{}, errNotLeader
	case err != nil, c.store.Err() != nil:
		return outcome{}, errUnconfirmed
	}
	return outcome{Index: applied.Index(), Stale: applied.Response() != nil}, nil
}

// CatchUp implements store.Log. Read after it to decide on safety.
func (c *Cluster) CatchUp(ctx context.Context) error {
	return c.viaLeader(ctx, func(ctx context.Context, leader string) error {
		ctx, cancel := context.WithTimeout(ctx, applyTimeout)
		defer cancel()
		index, err := Ask[uint64](ctx, c, leader, "applied", nil)
		if err == nil {
			err = c.every(ctx, time.Millisecond, func() bool { return !c.hasMatchedLeader() })
		}
		if err == nil {
			err = c.awaitApplied(ctx, index)
		}
		if err != nil {
			return fault.New(fault.Unavailable,
				"node %s cannot catch up with the cluster just now, and nothing was stored; try again", c.Name())
		}
		return nil
	})
}

// applyTimeout allows for a large entry ahead in the log.
const applyTimeout = 30 * time.Second

func (c *Cluster) awaitApplied(ctx context.Context, index uint64) error {
	for deadline := time.Now().Add(applyTimeout); ; {
		wait, cancel := context.WithTimeout(ctx, 3*c.config.Timeout)
		err := c.store.AwaitApplied(wait, index)
		cancel()
		if err == nil || ctx.Err() != nil || c.life.Err() != nil || !c.HasQuorum() || time.Now().After(deadline) {
			return err
		}
	}
}

// viaLeader calls try until it gives anything but Unavailable. It waits out an election, but not a lost quorum.
// Try's context ends if this node loses sight of that leader.
func (c *Cluster) viaLeader(ctx context.Context, try func(ctx context.Context, leader string) error) (err error) {
	deadline := time.Now().Add(6 * c.config.Timeout)
	stopped := c.every(ctx, 10*time.Millisecond, func() bool {
		if err = ctx.Err(); err != nil {
			return false
		}
		leader := c.Leader()
		if leader == "" {
			err = fault.New(fault.Unavailable, "%s, and nothing was stored", c.Trouble())
		} else {
			whileLeader, cancel := c.whileLeads(ctx, leader)
			err = try(whileLeader, leader)
			cancel()
		}
		return fault.Is(err, fault.Unavailable) && time.Now().Before(deadline) && c.quorumLikely()
	})
	if fault.Is(err, fault.Unavailable) && !c.quorumLikely() {
		return fault.New(fault.Unavailable, "%s, and nothing was stored", c.Trouble())
	}
	return cmp.Or(err, stopped)
}

func (c *Cluster) whileLeads(ctx context.Context, leader string) (context.Context, context.CancelFunc) {
	return c.while(ctx, leader, func() bool { return c.Leader() == leader })
}

// WhileReached returns a context that ends once a node has stopped answering,
// so that a call to it need not wait for its whole timeout.
func (c *Cluster) WhileReached(ctx context.Context, node string) (context.Context, context.CancelFunc) {
	return c.while(ctx, node, func() bool { return c.reaches(node) })
}

// while gives a call to another node one timeout in any case: its answer may be on its way.
func (c *Cluster) while(ctx context.Context, node string, holds func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if node == c.Name() {
		return ctx, cancel
	}
	watch := time.AfterFunc(c.config.Timeout, func() {
		c.repeat(ctx, c.pingInterval(), holds)
		cancel()
	})
	return ctx, func() { watch.Stop(); cancel() }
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
	case <-c.store.Failed():
		return c.store.Err()
	}
}
