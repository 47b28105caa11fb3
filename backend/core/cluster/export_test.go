package cluster

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
)

// Snapshot saves the state now, and trims the log as usual.
func (c *Cluster) Snapshot() error { return c.compact() }

// ForgetLog saves the state, and trims the whole log.
func (c *Cluster) ForgetLog() error {
	if err := c.compact(); err != nil {
		return err
	}
	newest, err := c.newestSnapshot()
	return errors.Join(err, c.trimThrough(newest.Index))
}

// FirstIndex is that of the oldest entry in the log.
func (c *Cluster) FirstIndex() (uint64, error) { return c.logs.FirstIndex() }

// SnapshotIsSound is false until a damaged one has been replaced.
func (c *Cluster) SnapshotIsSound() bool { return !c.backlog.unreadable.Load() }

// Compare compares the whole states now, and returns how many nodes took part.
func (c *Cluster) Compare() int { return len(c.compare(c.life, c.comparableRuns(), true)) }

// DialWith connects to a node as a thief would, with a cluster key that it has stolen from this one.
func (c *Cluster) DialWith(key []byte, node *Cluster) (*tls.Conn, error) {
	stolen, err := newAuthority(key, c.membership, c.Name())
	if err != nil {
		return nil, err
	}
	settings := stolen.settings(raftProtocol)
	settings.InsecureSkipVerify = true
	return tls.Dial("tcp", node.config.Advertise, settings)
}

// DropOldKeys does now what the leader does from time to time.
func (c *Cluster) DropOldKeys() error {
	_, err := c.dropOldKeys(c.life)
	return err
}

// NewestSnapshot returns the index that the newest snapshot claims, and the one that its state is at.
func (c *Cluster) NewestSnapshot() (claimed, held uint64, err error) {
	newest, err := c.newestSnapshot()
	if err != nil {
		return 0, 0, err
	}
	_, content, err := c.snapshots.Open(newest.ID)
	if err != nil {
		return 0, 0, err
	}
	defer content.Close()
	var header struct{ Magic, Format, Applied uint64 }
	err = binary.Read(content, binary.BigEndian, &header)
	return newest.Index, header.Applied, err
}
