package cluster

import "errors"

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
