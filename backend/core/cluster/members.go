package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/migrations"
)

// NodesTable holds one Node for each member. The leader makes Raft's own list follow it.
const NodesTable = "nodes"

// Node is a member, and what it says of itself. Its ID is its name. A new node sends its own when it asks to join.
type Node struct {
	store.Row
	Site  string `json:"Site"`
	Build string `json:"Build"`
	// Format is the newest cluster format that the node supports.
	Format  uint64 `json:"Format"`
	Address string `json:"Address"`
	// Joined rises with each node that takes the name.
	Joined uint64 `json:"Joined"`
	// Grace is set while the node is stopped on purpose: it is how long its silence means nothing.
	Grace time.Duration `json:"Grace"`
}

// TableName implements store.Model.
func (Node) TableName() string { return NodesTable }

// Name returns this node's name.
func (c *Cluster) Name() string { return c.config.Name }

// Site returns this node's site.
func (c *Cluster) Site() string { return c.config.Site }

func (c *Cluster) members() []raft.Server { return c.raft.GetConfiguration().Configuration().Servers }

func (c *Cluster) memberNames() (names []string) {
	for _, member := range c.members() {
		names = append(names, string(member.ID))
	}
	return names
}

func (c *Cluster) voterNames() (names []string) {
	for _, member := range c.members() {
		if member.Suffrage == raft.Voter {
			names = append(names, string(member.ID))
		}
	}
	return names
}

// awaitReady waits for whatever the node cannot serve without.
func (c *Cluster) awaitReady(ctx context.Context) error {
	err := c.awaitState(ctx)
	if err != nil || c.membership.Settled {
		return err
	}
	return membership{Cluster: c.membership.Cluster, Joined: c.membership.Joined, Settled: true}.save(ctx, c.store)
}

func (c *Cluster) awaitState(ctx context.Context) (err error) {
	names := c.memberNames()
	switch {
	case len(names) == 1 && c.membership.Joined == 0 && names[0] != c.Name():
		return fmt.Errorf("the data folder belongs to node %q, not to %q; a node keeps its name, so leave --node out",
			names[0], c.Name())
	case slices.Equal(names, []string{c.Name()}):
		return errors.Join(c.leadAlone(ctx), c.store.Err())
	case c.membership.Settled && c.store.Keyring() != nil:
		return nil
	}
	c.logger.Info("catching up with the cluster")
	stopped := c.every(ctx, 10*time.Millisecond, func() bool {
		select {
		case <-c.removed:
			err = c.Removal()
			return false
		default:
			return c.store.Keyring() == nil || !slices.Contains(c.voterNames(), c.Name())
		}
	})
	return errors.Join(err, stopped)
}

func (c *Cluster) leadAlone(ctx context.Context) error {
	notLeaderYet := func() bool {
		_, err := c.ConfirmLeader(ctx)
		return err != nil
	}
	if err := c.every(ctx, 5*time.Millisecond, notLeaderYet); err != nil {
		return fmt.Errorf("wait for a leader: %w", err)
	}
	// Format 1 brings the table in which members say what they support. All of them support it.
	if err := c.store.RaiseFormat(ctx, 1); err != nil {
		return err
	}
	if c.membership.Recovering {
		if err := c.finishRecovery(ctx); err != nil {
			return err
		}
	}
	if err := c.describeSelf(ctx, 0); err != nil {
		return err
	}
	if err := c.raiseFormat(ctx); err != nil {
		return err
	}
	return c.store.EnsureKeys(ctx)
}

func (c *Cluster) finishRecovery(ctx context.Context) error {
	return c.store.Update(ctx, func(tx *store.Tx) error {
		nodes, err := store.Select[Node](tx, nil)
		if err != nil {
			return err
		}
		invites, err := store.Select[inviteRow](tx, nil)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			tx.Delete(node)
			if node.ID != c.Name() {
				c.forget(tx, node.ID)
			}
		}
		for _, invite := range invites {
			tx.Delete(invite)
		}
		if c.config.Recovered != nil {
			c.config.Recovered(ctx, tx)
		}
		detail := "The cluster goes on from this node's data alone, and every other member is removed."
		audit.Write(ctx, tx, audit.Event{Action: "recover", Object: "Node " + c.Name(), Detail: detail, Topic: audit.Alerts})
		return nil
	})
}

func (c *Cluster) describeSelf(ctx context.Context, grace time.Duration) error {
	return c.store.Update(ctx, func(tx *store.Tx) error {
		stored, err := store.Get[Node](tx, c.Name())
		self := Node{
			Row: store.Row{ID: c.Name()}, Site: c.Site(), Build: c.config.Build, Format: migrations.Format(),
			Address: c.config.Advertise, Joined: c.membership.Joined, Grace: grace,
		}
		if stored != nil {
			self.Row = stored.Row
		}
		// Only a founder adds itself: any other node that has no row has been removed.
		if stored == nil && slices.Equal(c.memberNames(), []string{c.Name()}) || stored != nil && *stored != self {
			tx.Put(&self)
		}
		return err
	})
}

// AnnounceStop prepares for a stop. It tells the cluster that this node's silence means nothing for a while,
// and hands over if it leads.
func (c *Cluster) AnnounceStop(grace time.Duration) {
	c.stopMaintaining()
	if !c.quorumLikely() {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, 5*c.config.Timeout)
	defer cancel()
	err := c.describeSelf(ctx, max(grace, time.Nanosecond)) // a grace of 0 would not mark the stop
	if err != nil && !fault.Is(err, fault.Unavailable) {
		c.logger.Warn("the cluster may take this stop for an outage", "error", err)
	}
	successor := c.bestConnected()
	if c.IsLeader() && successor.Name != "" {
		_ = c.HandOver(ctx, successor.Name, "this node stops") // or else there is an election
	}
}

// Remove takes a node out of the cluster for good, whether it runs or not.
func (c *Cluster) Remove(ctx context.Context, name string) error {
	if err := identity.Require(ctx, identity.Admin, "remove a node"); err != nil {
		return err
	}
	err := c.store.Update(ctx, func(tx *store.Tx) error {
		tx.Guard(NodesTable)
		nodes, err := store.Select[Node](tx, nil)
		at := slices.IndexFunc(nodes, func(node *Node) bool { return node.ID == name })
		if err != nil || at < 0 {
			return errors.Join(err, fault.New(fault.NotFound, "there is no node %s; `holdfast cluster status` lists them", name))
		}
		tx.Delete(nodes[at])
		c.forget(tx, name)
		audit.Write(ctx, tx, audit.Event{Action: "remove", Object: "Node " + name, Detail: AfterRemoval})
		return c.checkRemaining(slices.Delete(nodes, at, at+1))
	})
	if err != nil {
		return err
	}
	wait, cancel := context.WithTimeout(ctx, 5*c.config.Timeout)
	defer cancel()
	// The leader finishes the removal even if this wait runs out.
	c.repeat(wait, 10*time.Millisecond, func() bool { return name != c.Name() && slices.Contains(c.memberNames(), name) })
	return nil
}

func (c *Cluster) forget(tx *store.Tx, node string) {
	tx.BumpGuard(departures)
	if c.config.Forget != nil {
		c.config.Forget(tx, node)
	}
}

func (c *Cluster) checkRemaining(nodes []*Node) error {
	var voters, silent []string
	for _, node := range nodes {
		if slices.Contains(c.voterNames(), node.ID) {
			voters = append(voters, node.ID)
			if c.isAway(node.ID) {
				silent = append(silent, node.ID)
			}
		}
	}
	switch {
	case len(voters) == 0:
		return fault.New(fault.Refused, "that is the cluster's last voter")
	case len(voters)-len(silent) <= len(voters)/2:
		return fault.New(fault.Refused,
			"the rest would have no quorum while %s is away; bring that back, or remove it first", list(silent))
	}
	return nil
}
