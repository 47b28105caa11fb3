package nftables

import (
	"context"
	"errors"
	"time"

	"github.com/google/nftables"

	"holdfast/backend/failover/driver"
)

// This file is for a workload that this node starts and watches itself.
// The node guards its port before it starts, and opens the port of a standby to readers.

// readersComment marks an element of the set "open" that no quorum has asked for. No feed extends such an element.
const readersComment = "standby"

// GuardClosed comes before the start of a workload. It closes a port that the dead-man does not guard yet,
// or that is open though the journal says that it is not.
func (k *Keeper) GuardClosed(port Port) error {
	return k.withFirewall(func(conn *nftables.Conn) error {
		found, err := k.inspectAndAdopt(conn, port.Number)
		if err != nil {
			return err
		}
		if _, isKept := k.journal.deadMen[port.Number]; !isKept {
			if !port.NodeLoads {
				return found.unguarded
			}
			k.journal.putDeadMan(deadMan{Port: port.Number})
			k.wakeUp()
		}
		return retry(func() error { return k.restoreDeadMan(context.Background(), conn, k.journal.deadMen[port.Number]) })
	})
}

// guardOpen begins to guard a port that is about to be armed. It does so without closing the port for a moment.
func (k *Keeper) guardOpen(ctx context.Context, conn *nftables.Conn, call driver.Call) error {
	port := portOf(call.Resource)
	found, err := inspectPort(conn, port)
	if _, isKept := k.journal.deadMen[port]; err != nil || isKept || found.unguarded == nil {
		return err
	}
	if err := rebuildTable(conn); err != nil {
		return err
	}
	err = errors.Join(
		conn.SetAddElements(guardedSet(), element(port, 0)),
		conn.SetAddElements(openSet(), element(port, timeoutOf(call))),
	)
	if err != nil {
		return err
	}
	return commit(ctx, conn)
}

// OpenToReaders opens a closed port for a time, if the workload is still a standby. It leaves an open dead-man alone.
//
// As in reopen, a marker makes the kernel refuse the change if this process was frozen after it had asked isStandby.
func (k *Keeper) OpenToReaders(port Port, length time.Duration, isStandby func() bool) error {
	return k.withFirewall(func(conn *nftables.Conn) error {
		found, err := k.inspectAndAdopt(conn, port.Number)
		kept, isKept := k.journal.deadMen[port.Number]
		if err != nil || found.open != nil || kept.shouldBeOpen() || !isKept && !port.NodeLoads {
			return err
		}
		if !found.readers {
			if err := k.restoreBlocks(context.Background(), conn); err != nil {
				return err
			}
		}
		if found.unguarded != nil {
			if err := rebuildTable(conn); err != nil {
				return err
			}
		}
		if err := addMarker(conn); err != nil || !isStandby() {
			return err
		}
		opened := deadMan{Port: port.Number, ReadersUntil: sinceBoot() + length}
		opening := []nftables.SetElement{{Key: portKey(port.Number), Timeout: length, Comment: readersComment}}
		err = errors.Join(
			conn.SetDeleteElements(openSet(), element(markerPort, 0)),
			queueClosing(conn, port.Number),
			conn.SetAddElements(openSet(), opening),
		)
		if err != nil {
			return err
		}
		if err := conn.Flush(); err != nil {
			return err
		}
		k.journal.putDeadMan(opened)
		k.wakeUp()
		return nil
	})
}

// CloseToReaders undoes OpenToReaders at once.
func (k *Keeper) CloseToReaders(port Port) error {
	return k.withFirewall(func(conn *nftables.Conn) error {
		if kept := k.journal.deadMen[port.Number]; kept.ReadersUntil > 0 {
			kept.ReadersUntil = 0
			k.journal.putDeadMan(kept)
		}
		return retry(func() error { // the element may run out meanwhile
			found, err := inspectPort(conn, port.Number)
			if err != nil || !found.readers {
				return err
			}
			if err := conn.SetDeleteElements(openSet(), element(port.Number, 0)); err != nil {
				return err
			}
			return conn.Flush()
		})
	})
}
