package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// The cluster key changes in three steps, and every two members can talk at each of them:
//
//  1. Each member gets the new key over mutual TLS, never through the log, and trusts both keys' certificates.
//  2. One entry wraps the stored keys in the new one. A member that has applied it shows the new key's certificate.
//  3. Once no member needs an old key, one entry drops the old data keys, and each member erases the old cluster key.

// departures is a guard whose version is the entry that last removed a node.
const departures = "departures"

// AfterRemoval is what whoever removes a node must do next.
const AfterRemoval = "Its data folder holds the cluster's keys, so wipe it and run `holdfast cluster rotate-key`."

// settleTimeout allows for two snapshots of a large state.
const settleTimeout = 5 * time.Minute

func (c *Cluster) serveKeys() {
	Handle(c, "hold-key", func(_ context.Context, _ string, key []byte) (bool, error) {
		return true, c.store.HoldClusterKey(key)
	})
	Handle(c, "leave-old-keys", func(ctx context.Context, _ string, since uint64) (bool, error) {
		return true, c.leaveOldKeys(ctx, since)
	})
}

// RotateKey changes the cluster key, the data key and the key that signs sign-ins, and drops the old ones.
// Every member must be up.
func (c *Cluster) RotateKey(ctx context.Context) (rotation wire.KeyRotation, err error) {
	if err := identity.Require(ctx, identity.Admin, "rotate the cluster key"); err != nil {
		return rotation, err
	}
	if err := c.CatchUp(ctx); err != nil {
		return rotation, err
	}
	if c.store.Format() < store.KeysFormat {
		return rotation, fault.New(fault.Refused, "a node's version cannot change the cluster key; upgrade every node first")
	}
	before, members, err := c.readKeysAndMembers(c.store.Reader(ctx))
	if err != nil {
		return rotation, err
	}
	next := secret.NewKey()
	if err := c.askAll(ctx, members, "hold-key", next); err != nil {
		return rotation, fault.New(fault.Refused, "the key is unchanged, as %v", err)
	}
	err = c.store.Update(ctx, func(tx *store.Tx) (err error) {
		if err := c.requireSame(tx, before, members); err != nil {
			return err
		}
		invites, err := store.Select[inviteRow](tx, nil)
		tx.Fail(err)
		for _, invite := range invites {
			tx.Delete(invite) // it names the old key's CA
		}
		rotation.Key, err = c.store.MoveToClusterKey(tx, next)
		detail := "The cluster key has changed. All sign-ins and invites have ended."
		audit.Write(ctx, tx, audit.Event{Action: "rotate-key", Object: "Cluster", Detail: detail, Topic: audit.Alerts})
		return err
	})
	if err != nil {
		return rotation, err
	}
	rotation.Resealed, err = c.dropOldKeys(ctx)
	if err != nil {
		return rotation, fault.New(fault.OutcomeUnknown, "the new key is in use, but the old one may still be trusted, "+
			"as %v; the leader drops it when it can, and `holdfast doctor` says whether it has", fault.Public(err).Message)
	}
	return rotation, nil
}

// identifiedMember tells a node from a later one of the same name.
type identifiedMember struct {
	ID     string
	Joined uint64
}

func (c *Cluster) readKeysAndMembers(r store.Reader) (keys store.KeyStatus, members []identifiedMember, err error) {
	keys, err = store.ReadKeyStatus(r)
	if err == nil {
		err = r.DB().Table(NodesTable).Order("id").Find(&members).Error
	}
	return keys, members, err
}

// requireSame makes an Update depend on what the members were told still being true of all of them.
func (c *Cluster) requireSame(tx *store.Tx, keys store.KeyStatus, members []identifiedMember) error {
	tx.Guard(NodesTable)
	keysNow, membersNow, err := c.readKeysAndMembers(tx)
	if err == nil && (keysNow.Current != keys.Current || !slices.Equal(membersNow, members)) {
		return store.ErrKeysChanged
	}
	return err
}

// askAll calls a method on each member in turn, but on none while any is away.
func (c *Cluster) askAll(ctx context.Context, members []identifiedMember, method string, question any) error {
	for _, member := range members {
		if !c.reaches(member.ID) {
			return fault.New(fault.Refused,
				"node %s does not answer; start it, or run `holdfast cluster remove %[1]s`", member.ID)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for _, member := range members {
		reached, cancel := c.WhileReached(ctx, member.ID)
		_, err := Ask[bool](reached, c, member.ID, method, question)
		cancel()
		if err != nil {
			return fault.New(fault.Refused, "node %s has failed at its part; read its log", member.ID)
		}
	}
	return nil
}

// dropOldKeys moves all secrets to the newest keys, and then drops the others. It returns how many rows it rewrote.
func (c *Cluster) dropOldKeys(ctx context.Context) (resealed int, err error) {
	c.dropping.Lock()
	defer c.dropping.Unlock()
	keys, members, err := c.readKeysAndMembers(c.store.Reader(ctx))
	if err != nil || keys.Old == 0 || c.store.Format() < store.KeysFormat {
		return 0, err
	}
	resealed, err = c.store.Reseal(ctx)
	if err != nil {
		return resealed, err
	}
	if err := c.askAll(ctx, members, "leave-old-keys", keys.Since); err != nil {
		return resealed, err
	}
	return resealed, c.store.Update(ctx, func(tx *store.Tx) error {
		if err := c.requireSame(tx, keys, members); err != nil {
			return err
		}
		count, err := c.store.DropOldKeys(tx, keys.Current)
		if count > 0 {
			detail := fmt.Sprintf("No node needs a key older than %s, and all such are gone.", keys.Current)
			audit.Write(ctx, tx, audit.Event{Action: "drop-keys", Object: "Cluster", Detail: detail})
		}
		return err
	})
}

// keepDroppingKeys finishes each rotation of either key, once all members are up.
func (c *Cluster) keepDroppingKeys() {
	c.repeat(c.life, 5*c.config.Timeout, func() bool {
		if c.IsLeader() && c.store.Format() >= store.KeysFormat {
			if _, err := c.dropOldKeys(c.life); err != nil {
				c.logger.Debug("the old keys are not dropped yet", "error", err)
			}
		}
		return true
	})
}

// leaveOldKeys makes sure that nothing on this node needs a key from before an entry.
func (c *Cluster) leaveOldKeys(ctx context.Context, since uint64) error {
	if err := c.awaitApplied(ctx, since); err != nil {
		return err
	}
	if err := c.store.ResealLocal(ctx); err != nil {
		return err
	}
	held, _, err := c.store.ClusterKeys()
	if err != nil || len(held) == 1 {
		return err
	}
	// So that few connections are left to cut when the old key's certificates end.
	if c.port != nil {
		c.port.closeIdle()
		c.port.transport.CloseStreams()
	}
	// The state may be rebuilt from either snapshot, and a new node is sent the log. All of those hold wrapped keys.
	for {
		saved, err := c.snapshots.List()
		if err != nil || len(saved) >= snapshotsKept && saved[snapshotsKept-1].Index >= since {
			return cmp.Or(err, c.trimThrough(since))
		}
		if err := c.compact(); err != nil {
			return err
		}
	}
}

// KeyRisks says what is left to do about the keys.
type KeyRisks struct {
	// OldKeys counts the data keys that wait to be dropped.
	OldKeys int
	// Departed says that a node which holds the cluster key has been removed.
	Departed bool
}

// KeyRisks reads them.
func (c *Cluster) KeyRisks(ctx context.Context) (KeyRisks, error) {
	keys, err := store.ReadKeyStatus(c.store.Reader(ctx))
	departed, errGuard := store.GuardVersion(c.store.Reader(ctx), departures)
	return KeyRisks{OldKeys: keys.Old, Departed: departed > keys.Rotated}, cmp.Or(err, errGuard)
}
