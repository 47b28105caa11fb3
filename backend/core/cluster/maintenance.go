package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/core/store"
	"holdfast/migrations"
)

// maintain records this node's description once there is quorum.
// On the leader it also makes Raft's members follow the rows.
func (c *Cluster) maintain(ctx context.Context) {
	described, roundsBehind, peers := false, 0, ""
	c.repeat(ctx, c.pingInterval(), func() bool {
		peers = c.notePeers(ctx, peers)
		if !described && c.HasQuorum() {
			described = c.describeSelf(ctx, 0) == nil && c.reportRebuild(ctx) == nil
		}
		if !c.IsLeader() {
			return true
		}
		if err := c.syncMembers(ctx); err != nil {
			c.logger.Debug("the members are not as they should be yet", "error", err)
		}
		// A node that no leader reaches is without quorum, and would fence itself. So whoever reaches more should lead.
		successor := c.bestConnected()
		if successor.reach <= c.reachOf(c.Name()) {
			roundsBehind = 0
			return true
		}
		roundsBehind++
		if time.Duration(roundsBehind)*c.pingInterval() > c.config.Timeout {
			roundsBehind = 0
			if err := c.HandOver(ctx, successor.Name, "it reaches more nodes"); err != nil {
				c.logger.Debug("the lead was not handed over", "to", successor.Name, "error", err)
			}
		}
		return true
	})
}

// closeBehind is by how many entries a new member may lag when it gets its vote.
const closeBehind = 16

func (c *Cluster) hasCaughtUp(name string) bool {
	return c.reaches(name) && c.peers.get(name).applied > max(c.store.Applied(), closeBehind)-closeBehind
}

// syncMembers makes at most one change.
func (c *Cluster) syncMembers(ctx context.Context) error {
	if c.leadership.caughtUpIn.Load() != c.raft.CurrentTerm() {
		_, err := c.ConfirmLeader(ctx)
		return err
	}
	var names []string
	if err := c.store.Reader(ctx).DB().Table(NodesTable).Pluck("id", &names).Error; err != nil {
		return err
	}
	members := c.memberNames()
	voters := c.voterNames()
	for _, name := range members {
		switch {
		case slices.Contains(names, name):
		case name == c.Name():
			return c.HandOver(ctx, c.bestConnected().Name, "this node was removed")
		default:
			return c.await(ctx, c.raft.RemoveServer(raft.ServerID(name), 0, 0))
		}
	}
	for _, name := range names {
		id := raft.ServerID(name)
		address := raft.ServerAddress(name)
		switch {
		case !slices.Contains(members, name):
			return c.await(ctx, c.raft.AddNonvoter(id, address, 0, 0))
		case !slices.Contains(voters, name) && c.hasCaughtUp(name):
			return c.await(ctx, c.raft.AddVoter(id, address, 0, 0))
		}
	}
	return c.raiseFormat(ctx)
}

// raiseFormat moves the cluster to the newest format that every member supports.
func (c *Cluster) raiseFormat(ctx context.Context) error {
	format := migrations.Format()
	if c.store.Format() == format {
		return nil
	}
	nodes, err := store.Select[Node](c.store.Reader(ctx), nil)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		format = min(format, node.Format)
	}
	return c.store.RaiseFormat(ctx, format)
}

// reachOf counts the voters that a node hears itself.
func (c *Cluster) reachOf(node string) (count int) {
	known := c.peers.get(node)
	for _, voter := range c.voterNames() {
		ago, heard := known.hears[voter]
		if voter == node || node == c.Name() && c.reaches(voter) || node != c.Name() && heard && ago < c.config.Timeout {
			count++
		}
	}
	return count
}

// bestConnected returns the other voter that would make the best leader, or one with no name.
func (c *Cluster) bestConnected() (best Voter) {
	for _, voter := range c.Voters(c.life) {
		if voter.Name != c.Name() && voter.Reached && voter.Grace == 0 && voter.reach > best.reach {
			best = voter
		}
	}
	return best
}
