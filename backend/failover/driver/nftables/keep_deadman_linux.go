package nftables

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/google/nftables"

	"holdfast/backend/failover/driver"
)

var errChanging = errors.New("the firewall keeps changing under the dead-man")

// callDeadMan first undoes what a reload has done. If another reload comes in between, it starts again.
func (k *Keeper) callDeadMan(ctx context.Context, conn *nftables.Conn, call driver.Call) (driver.Answer, error) {
	port := portOf(call.Resource)
	if _, isKept := k.journal.deadMen[port]; !isKept {
		return k.tryDeadMan(ctx, conn, port, call)
	}
	var answer driver.Answer
	err := retry(func() (err error) {
		if err := k.restoreDeadMan(ctx, conn, k.journal.deadMen[port]); err != nil {
			return err
		}
		answer, err = k.tryDeadMan(ctx, conn, port, call)
		return err
	})
	return answer, err
}

// tryDeadMan makes a call once. It fails with errChanging if the firewall differs from the journal.
func (k *Keeper) tryDeadMan(
	ctx context.Context, conn *nftables.Conn, port uint16, call driver.Call,
) (driver.Answer, error) {
	found, err := k.inspectAndAdopt(conn, port)
	if err != nil {
		return driver.Answer{}, err
	}
	if kept, isKept := k.journal.deadMen[port]; isKept && kept.differsFrom(found) {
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
	if found.open == nil && (call.Action == driver.Arm || call.Action == driver.Disarm) {
		if err := k.restoreBlocks(ctx, conn); err != nil {
			return driver.Answer{}, err
		}
	}
	switch call.Action {
	case driver.Observe:
		if found.open == nil {
			return driver.Answer{State: driver.Tripped, Detail: "the port is closed"}, nil
		}
		return driver.Either(found.open.Timeout > 0, driver.Armed, driver.Disarmed, "the port is open"), nil
	case driver.Arm, driver.Feed:
		if call.Action == driver.Feed && found.open == nil { // a reload may yet bring an element for it to renew
			return driver.Answer{State: driver.Tripped}, nil
		}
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
	if err == nil {
		k.journal.putDeadMan(next)
		return driver.Answer{}, nil
	}
	kept := k.journal.deadMen[port]
	k.journal.putDeadMan(kept) // or the limit would close the port at the node's next start
	switch {
	case call.Action != driver.Feed || !errors.Is(err, fs.ErrNotExist):
		return driver.Answer{}, err
	case kept.shouldBeOpen():
		return driver.Answer{}, errChanging
	}
	return driver.Answer{State: driver.Tripped}, nil
}

// inspectAndAdopt starts to keep a guarded port that the journal does not have, as the firewall has it now.
func (k *Keeper) inspectAndAdopt(conn *nftables.Conn, port uint16) (portState, error) {
	found, err := inspectPort(conn, port)
	_, isKept := k.journal.deadMen[port]
	if err != nil || isKept || found.unguarded != nil {
		return found, err
	}
	adopted := deadMan{Port: port}
	switch {
	case found.readers:
		adopted.ReadersUntil = found.earliestEnd
	case found.isOpenForEver():
		adopted.Disarmed = true
	case found.open != nil:
		adopted.OpenUntil = found.earliestEnd
	}
	k.journal.putDeadMan(adopted)
	k.wakeUp()
	return found, nil
}
