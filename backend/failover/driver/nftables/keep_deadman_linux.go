package nftables

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/google/nftables"

	"holdfast/backend/failover/driver"
)

const (
	// restoreWindow is how long the kernel accepts the transaction that reopens a port. See reopen.
	restoreWindow = 100 * time.Millisecond
	// leastRestored is the least time that a dead-man must have left to be reopened.
	leastRestored = restoreWindow + 50*time.Millisecond
	// markerPort is no real port, so its element in the set "open" opens nothing.
	markerPort = 0
)

var errChanging = errors.New("the firewall keeps changing under the dead-man")

// callDeadMan first puts back what a reload has taken. If another reload comes in between, it starts again.
func (k *Keeper) callDeadMan(ctx context.Context, conn *nftables.Conn, call driver.Call) (driver.Answer, error) {
	port := portOf(call.Resource)
	if _, isKept := k.journal.deadMen[port]; !isKept {
		return k.tryDeadMan(ctx, conn, port, call)
	}
	var answer driver.Answer
	err := retry(func() (err error) {
		if err := k.restoreDeadMan(conn, k.journal.deadMen[port]); err != nil {
			return err
		}
		answer, err = k.tryDeadMan(ctx, conn, port, call)
		return err
	})
	return answer, err
}

// tryDeadMan makes a call once. It fails with errChanging if the firewall lacks something that the journal has.
func (k *Keeper) tryDeadMan(
	ctx context.Context, conn *nftables.Conn, port uint16, call driver.Call,
) (driver.Answer, error) {
	found, err := k.inspectAndAdopt(conn, port)
	if err != nil {
		return driver.Answer{}, err
	}
	if kept, isKept := k.journal.deadMen[port]; isKept && kept.isMissingFrom(found) {
		return driver.Answer{}, errChanging
	}
	if found.unguarded != nil {
		if call.Action == driver.Observe || call.Action == driver.Disarm {
			return driver.Answer{State: driver.Disarmed, Detail: found.unguarded.Error()}, nil
		}
		return driver.Answer{}, found.unguarded
	}
	if found.readers && (call.Action == driver.Observe || call.Action == driver.Feed) {
		return driver.Answer{State: driver.Tripped, Detail: "the port is open only while the server is a standby"}, nil
	}
	switch call.Action {
	case driver.Observe:
		if found.open == nil {
			return driver.Answer{State: driver.Tripped, Detail: "the port is closed"}, nil
		}
		return driver.Either(found.open.Timeout > 0, driver.Armed, driver.Disarmed, "the port is open"), nil
	case driver.Arm, driver.Feed:
		return k.extend(ctx, conn, port, call)
	case driver.Disarm:
		if err := openPort(ctx, conn, port, 0); err != nil {
			return driver.Answer{}, err
		}
		k.journal.putDeadMan(deadMan{Port: port, Disarmed: true})
		return driver.Answer{}, nil
	}
	return driver.Answer{}, driver.Unsupported(call)
}

// timeoutOf is at least a millisecond, as no timeout would be for ever.
func timeoutOf(call driver.Call) time.Duration {
	return max(time.Duration(call.DurationSeconds*float64(time.Second)), time.Millisecond)
}

// extend arms or feeds. The journal never says that a port is open for longer than the kernel was told.
func (k *Keeper) extend(
	ctx context.Context, conn *nftables.Conn, port uint16, call driver.Call,
) (driver.Answer, error) {
	timeout := timeoutOf(call)
	next := deadMan{Port: port, OpenUntil: sinceBoot() + timeout}
	if err := k.journal.limitDeadMan(next); err != nil {
		return driver.Answer{}, err
	}
	open := openPort
	if call.Action == driver.Feed {
		open = feed
	}
	err := open(ctx, conn, port, timeout)
	if call.Action == driver.Feed && errors.Is(err, fs.ErrNotExist) {
		if k.journal.deadMen[port].shouldBeOpen() {
			return driver.Answer{}, errChanging
		}
		return driver.Answer{State: driver.Tripped}, nil
	}
	if err != nil {
		return driver.Answer{}, err
	}
	k.journal.putDeadMan(next)
	return driver.Answer{}, nil
}

// inspectAndAdopt starts to keep a guarded port that the journal does not have, as the firewall has it now.
func (k *Keeper) inspectAndAdopt(conn *nftables.Conn, port uint16) (portState, error) {
	before := sinceBoot()
	found, err := inspectPort(conn, port)
	_, isKept := k.journal.deadMen[port]
	if err != nil || isKept || found.unguarded != nil {
		return found, err
	}
	adopted := deadMan{Port: port}
	if found.open != nil {
		adopted.Disarmed = found.open.Timeout == 0
		adopted.OpenUntil = before + found.open.Expires
	}
	k.journal.putDeadMan(adopted)
	k.wakeUp()
	return found, nil
}

func (d deadMan) shouldBeOpen() bool { return d.Disarmed || d.OpenUntil-sinceBoot() > leastRestored }

// isMissingFrom reports whether the firewall lacks something of the dead-man.
func (d deadMan) isMissingFrom(found portState) bool {
	return found.unguarded != nil || found.open == nil && d.shouldBeOpen()
}

// restoreDeadMan returns nil once the port is guarded, and is open if it still should be.
func (k *Keeper) restoreDeadMan(conn *nftables.Conn, d deadMan) error {
	found, err := inspectPort(conn, d.Port)
	if err != nil || !d.isMissingFrom(found) {
		return err
	}
	if found.unguarded != nil {
		if err := rebuildTable(conn); err != nil {
			return err
		}
	}
	if err := d.reopen(conn); err != nil {
		return err
	}
	k.config.Logger.Warn("the firewall had lost a dead-man, and this node has put it back",
		"port", d.Port, "lostItsTable", found.unguarded != nil)
	return nil
}

// reopen guards the port, and in the same transaction opens it for the time that it has left.
//
// This process may freeze between reading the clock and sending the transaction, which would then open a port that
// the leader counts as closed. So the transaction also deletes a marker that was added before the clock was read,
// and that runs out after restoreWindow. A transaction that comes later than that fails in the kernel.
func (d deadMan) reopen(conn *nftables.Conn) error {
	if err := addMarker(conn); err != nil {
		return err
	}
	left := d.OpenUntil - sinceBoot()
	queued := []error{
		conn.SetDeleteElements(openSet(), element(markerPort, 0)),
		conn.SetAddElements(guardedSet(), element(d.Port, 0)),
	}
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
