package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/fault"
)

// leadership is the evidence that this node leads.
type leadership struct {
	// caughtUpIn is the term in which this node, as leader, has applied all earlier entries.
	caughtUpIn atomic.Uint64
	// accepted holds, by peer, the latest request that it took from this node as its leader.
	accepted sync.Map
	// stoodIn is the term whose dead leader this node has stood against. Only watch uses it.
	stoodIn uint64
}

type acceptance struct {
	term uint64
	sent time.Time
}

// Leader returns the name of the leader, or "" when there is none.
func (c *Cluster) Leader() string {
	_, id := c.raft.LeaderWithID()
	return string(id)
}

// IsLeader reports whether this node believes that it leads. Only ConfirmLeader proves it.
func (c *Cluster) IsLeader() bool { return c.raft.State() == raft.Leader }

// Term returns the term in which this node believes that it leads, or 0.
func (c *Cluster) Term() uint64 {
	term := c.raft.CurrentTerm()
	if c.IsLeader() && term == c.raft.CurrentTerm() {
		return term
	}
	return 0
}

type termKey struct{}

// InTerm returns a context whose Updates commit only while this node leads in the term.
// Others are passed on to whoever leads.
func InTerm(ctx context.Context, term uint64) context.Context {
	return context.WithValue(ctx, termKey{}, term)
}

// ConfirmLeader succeeds if a quorum still takes this node for its leader, and the local
// state holds every write acknowledged before the call. Read after it to decide on safety.
// It returns the term, which changes whenever leadership may have been elsewhere.
func (c *Cluster) ConfirmLeader(ctx context.Context) (term uint64, err error) {
	asked := time.Now()
	term = c.raft.CurrentTerm()
	if c.leadership.caughtUpIn.Load() != term {
		err = c.await(ctx, c.raft.Barrier(0))
	}
	// Raft counts an answer that was already on its way, such as one that waited while this node was frozen.
	confirmed := false
	for err == nil && !confirmed && c.raft.CurrentTerm() == term {
		err = c.await(ctx, c.raft.VerifyLeader())
		confirmed = c.acceptedSince(term, asked)
	}
	if err != nil || c.raft.CurrentTerm() != term || c.store.Err() != nil {
		return 0, fault.New(fault.Unavailable, "node %s cannot confirm that it leads the cluster", c.config.Name)
	}
	c.leadership.caughtUpIn.Store(term)
	return term, nil
}

func (c *Cluster) acceptedSince(term uint64, since time.Time) bool {
	return c.isQuorum(func(voter string) bool {
		stored, _ := c.leadership.accepted.Load(voter)
		latest, _ := stored.(acceptance)
		return voter == c.Name() || latest.term == term && !latest.sent.Before(since)
	})
}

func (c *Cluster) isQuorum(counts func(voter string) bool) bool {
	voters := c.voterNames()
	counted := 0
	for _, voter := range voters {
		if counts(voter) {
			counted++
		}
	}
	return counted > len(voters)/2
}

// standIfLeaderIsDead begins an election without Raft's wait, once the leader's host refuses a majority of the voters.
// Of those, the one whose log reaches furthest stands. If that goes wrong, the usual election follows.
func (c *Cluster) standIfLeaderIsDead() {
	leader, term := c.Leader(), c.raft.CurrentTerm()
	if leader == "" || !c.peers.get(leader).refuses() || c.leadership.stoodIn == term {
		return
	}
	agrees := func(voter string) bool {
		return voter == c.Name() || c.reaches(voter) && slices.Contains(c.peers.get(voter).refusing, leader)
	}
	isBetter := func(voter string) bool {
		order := cmp.Or(cmp.Compare(c.peers.get(voter).lastIndex, c.raft.LastIndex()), cmp.Compare(voter, c.Name()))
		return voter != c.Name() && agrees(voter) && order > 0
	}
	voters := c.voterNames()
	if !c.isQuorum(agrees) || !slices.Contains(voters, c.Name()) || slices.ContainsFunc(voters, isBetter) {
		return
	}
	c.leadership.stoodIn = term
	// This is what a leader sends to hand over, and the one way to make Raft stand at once.
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	c.tasks.Go(func() {
		self := c.Name()
		err := c.network.TimeoutNow(raft.ServerID(self), raft.ServerAddress(self), request, &raft.TimeoutNowResponse{})
		c.logger.Info("the leader is dead, so this node stands for election", "leader", leader, "error", err)
	})
}

// HandOver passes leadership to another voter.
func (c *Cluster) HandOver(ctx context.Context, to, why string) error {
	c.logger.Info("handing over leadership", "to", to, "because", why)
	return c.await(ctx, c.raft.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to)))
}
