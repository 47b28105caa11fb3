package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/store"
)

// membership is what a node stores locally about its place in the cluster. Its JSON names are a stored format.
type membership struct {
	// Cluster tells the certificates of a recovered cluster from those of the nodes that it left behind.
	Cluster string `json:"cluster"`
	// Joined is Node.Joined, and 0 for a founder.
	Joined uint64 `json:"joined,omitempty"`
	// Peers holds addresses by name, for as long as the state has none: while the node joins, or rebuilds it.
	Peers map[string]string `json:"peers,omitempty"`
	// Nonce lets the node use its invite again, if it stops halfway through joining.
	Nonce string `json:"nonce,omitempty"`
	// Settled says that the node has had a log.
	Settled    bool `json:"settled,omitempty"`
	Recovering bool `json:"recovering,omitempty"`
	Removed    bool `json:"removed,omitempty"`
}

const membershipSetting = "cluster"

func loadCard(ctx context.Context, st *store.Store) (held membership, err error) {
	text, err := st.Setting(ctx, membershipSetting)
	if text != "" {
		err = json.Unmarshal([]byte(text), &held)
	}
	return held, err
}

func (c membership) save(ctx context.Context, st *store.Store) error {
	text, _ := json.Marshal(c) // of plain fields
	return st.SetSetting(ctx, membershipSetting, string(text))
}

// peersSetting holds the peers' latest addresses, which may be newer than membership.Peers.
const peersSetting = "peers"

func (c *Cluster) recallPeers(ctx context.Context) error {
	text, err := c.store.Setting(ctx, peersSetting)
	if text == "" || c.membership.Recovering {
		return err
	}
	return json.Unmarshal([]byte(text), &c.membership.Peers)
}

// notePeers saves the members' addresses unless they are the noted ones, and returns what is saved.
func (c *Cluster) notePeers(ctx context.Context, noted string) string {
	addresses := map[string]string{}
	for _, name := range c.memberNames() {
		addresses[name] = c.addressOf(ctx, name)
	}
	text, _ := json.Marshal(addresses) // of plain fields
	if string(text) == noted || c.store.SetSetting(ctx, peersSetting, string(text)) != nil {
		return noted
	}
	return string(text)
}

// readMembership finds out which cluster this node belongs to. A new node joins one, or else founds it.
func (c *Cluster) readMembership(ctx context.Context, emptyLog bool) (err error) {
	c.membership, err = loadCard(ctx, c.store)
	switch {
	case err != nil:
		return err
	case c.membership.Removed:
		return c.Removal()
	case emptyLog && c.store.Applied() > 0 && !c.membership.Recovering:
		return fmt.Errorf("%s has a state and no log; put the raft folder back, or run `holdfast cluster recover`",
			c.config.Dir)
	case c.membership.Settled && emptyLog:
		// It has voted and acknowledged entries, and would now do so again as if it had not.
		return fault.New(fault.Conflict,
			"the log of node %s is gone; put the raft folder back, or run `holdfast cluster remove %[1]s` and let it join "+
				"with an empty data folder", c.Name())
	case c.membership.Cluster != "":
		if err := c.recallPeers(ctx); err != nil {
			return err
		}
		c.warnOfForeignInvite()
		return nil
	case !emptyLog:
		return fmt.Errorf("local.db in %s does not say which cluster this node belongs to; "+
			"put the file back, or run `holdfast cluster recover`", c.config.Dir)
	case c.config.Invite != nil:
		return c.join(ctx)
	}
	_, err = c.store.ClusterKey()
	if errors.Is(err, fs.ErrNotExist) {
		err = c.store.SetClusterKey(secret.NewKey())
	}
	c.membership = (membership{Cluster: rand.Text()})
	if err != nil {
		return err
	}
	return c.membership.save(ctx, c.store)
}

// PrepareRecovery makes the next Start on the store leave this node as the cluster's only member,
// with the entries that it holds.
// Its former peers can never talk to it again.
func PrepareRecovery(ctx context.Context, st *store.Store) error {
	if st.Applied() == 0 {
		return fault.New(fault.NotFound, "the data folder holds no cluster to recover; check --data-dir")
	}
	// Whoever recovers a node has chosen its state as the right one.
	if err := st.SetSetting(ctx, divergenceSetting, ""); err != nil {
		return err
	}
	return membership{Cluster: rand.Text(), Joined: st.Applied(), Recovering: true}.save(ctx, st)
}

// Removed is closed when the leader says that this node is a member no more. The node must stop; Removal says so.
func (c *Cluster) Removed() <-chan struct{} { return c.removed }

// Removal is the error of a node that was removed.
func (c *Cluster) Removal() error {
	return fault.New(fault.Conflict,
		"node %s was removed from its cluster; to join again, start it with an empty data folder and a new invite", c.Name())
}
