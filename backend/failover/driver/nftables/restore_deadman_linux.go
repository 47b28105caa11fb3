package nftables

import (
	"context"
	"errors"
	"time"

	"github.com/google/nftables"
)

// This file compares a dead-man with the journal, and makes it stand as the journal says.

const (
	// restoreWindow is how long the kernel accepts the transaction that reopens a port. See reopen.
	restoreWindow = 100 * time.Millisecond
	// leastRestored is the least time that a dead-man must have left to be reopened.
	leastRestored = restoreWindow + 50*time.Millisecond
	// leeway is how far the kernel's time may be from the journal's, which is read just before a transaction.
	leeway = 100 * time.Millisecond
	// markerPort is no real port, so its element in the set "open" opens nothing.
	markerPort = 0
)

func (d deadMan) shouldBeOpen() bool { return d.Disarmed || d.OpenUntil-sinceBoot() > leastRestored }

func (d deadMan) differsFrom(found portState) bool {
	return found.unguarded != nil || d.isExceededBy(found) || d.isCutShortBy(found)
}

// isExceededBy reports whether the port is open for longer than the journal allows.
func (d deadMan) isExceededBy(found portState) bool {
	switch {
	case d.timeUnknown:
		return false
	case found.readers:
		return found.earliestEnd > d.ReadersUntil+leeway
	case found.open == nil || d.Disarmed:
		return false
	}
	return found.isOpenForEver() || found.earliestEnd > d.OpenUntil+leeway
}

// isCutShortBy reports whether the port is closed, or will close, while it should be open.
func (d deadMan) isCutShortBy(found portState) bool {
	switch {
	case !d.shouldBeOpen() || found.isOpenForEver():
		return false
	case found.open == nil || d.Disarmed:
		return true
	}
	return found.latestEnd < d.OpenUntil-restoreWindow-leeway
}

// restoreDeadMan returns nil once the port is guarded, and is open for as long as it should be and no longer.
func (k *Keeper) restoreDeadMan(ctx context.Context, conn *nftables.Conn, d deadMan) error {
	found, err := inspectPort(conn, d.Port)
	if err != nil || !d.differsFrom(found) {
		return err
	}
	if found.open == nil && d.shouldBeOpen() {
		if err := k.restoreBlocks(ctx, conn); err != nil {
			return err
		}
	}
	if found.unguarded != nil {
		if err := rebuildTable(conn); err != nil {
			return err
		}
	}
	restore := d.close
	if d.shouldBeOpen() {
		restore = d.reopen
	}
	if err := restore(conn); err != nil {
		return err
	}
	k.config.Logger.Warn("the firewall had lost or changed a dead-man, and this node has put it back",
		"port", d.Port, "lostItsTable", found.unguarded != nil, "wasOpenTooLong", d.isExceededBy(found))
	return nil
}

// close needs no marker, as it is right however late it comes.
func (d deadMan) close(conn *nftables.Conn) error {
	if err := queueClosing(conn, d.Port); err != nil {
		return err
	}
	return conn.Flush()
}

// reopen guards the port, and in the same transaction gives it the time that it has left.
//
// This process may freeze between reading the clock and sending the transaction, which would then open a port that
// the leader counts as closed. So the transaction also deletes a marker that was added before the clock was read,
// and that runs out after restoreWindow. A transaction that comes later than that fails in the kernel.
func (d deadMan) reopen(conn *nftables.Conn) error {
	if err := addMarker(conn); err != nil {
		return err
	}
	left := d.OpenUntil - sinceBoot()
	queued := []error{conn.SetDeleteElements(openSet(), element(markerPort, 0)), queueClosing(conn, d.Port)}
	switch {
	case d.Disarmed:
		queued = append(queued, conn.SetAddElements(openSet(), element(d.Port, 0)))
	case left > leastRestored:
		queued = append(queued, conn.SetAddElements(openSet(), element(d.Port, left-restoreWindow)))
	}
	if err := errors.Join(queued...); err != nil {
		return err
	}
	return conn.Flush()
}

func addMarker(conn *nftables.Conn) error {
	if err := conn.SetAddElements(openSet(), element(markerPort, restoreWindow)); err != nil {
		return err
	}
	return conn.Flush()
}
