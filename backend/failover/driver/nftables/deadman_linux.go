package nftables

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"holdfast/backend/failover/driver"
)

// The dead-man's table drops the traffic of each port in the set "guarded", unless it is also in the set "open". An element
// there runs out in the kernel, so it needs no living node. The table is the host's to load at boot, and is never made here:
// one that only a node had made would be gone after a restart, and leave the port open.
const deadManTable = "holdfast"

var errNoDeadMan = errors.New("this host has no table inet " + deadManTable + " that drops guarded ports; have it load dead-man.nft at boot, as the manual shows")

type deadMan struct {
	open    *nftables.Set
	guarded []uint16
}

func findDeadMan(conn *nftables.Conn) (d deadMan, err error) {
	table, err := findTable(conn, deadManTable)
	if err != nil {
		return d, err
	} else if table == nil || slices.ContainsFunc(hooks, func(chain nftables.Chain) bool { return !dropsFirst(conn, table, chain) }) {
		return d, errNoDeadMan
	}
	guarded, errGuarded := conn.GetSetByName(table, "guarded")
	if d.open, err = conn.GetSetByName(table, "open"); err != nil || errGuarded != nil {
		return d, errors.Join(err, errGuarded)
	}
	elements, err := conn.GetSetElements(guarded)
	for _, element := range elements {
		d.guarded = append(d.guarded, binary.BigEndian.Uint16(element.Key))
	}
	return d, err
}

// dropsFirst reports whether a chain is hooked in, and begins with the drop. Any rule before it could accept an open connection.
func dropsFirst(conn *nftables.Conn, table *nftables.Table, wanted nftables.Chain) bool {
	chain, err := conn.ListChain(table, wanted.Name)
	if err != nil || chain.Hooknum == nil || *chain.Hooknum != *wanted.Hooknum {
		return false
	}
	rules, err := conn.GetRules(table, chain)
	if err != nil || len(rules) == 0 {
		return false
	}
	var lookups []string
	for _, e := range rules[0].Exprs {
		if lookup, is := e.(*expr.Lookup); is {
			lookups = append(lookups, fmt.Sprint(lookup.SetName, " ", !lookup.Invert))
		}
	}
	kind, has := verdictOf(rules[0])
	return has && kind == expr.VerdictDrop && slices.Equal(lookups, []string{"guarded true", "open false"})
}

func callDeadMan(ctx context.Context, conn *nftables.Conn, call driver.Call) (driver.Answer, error) {
	port, _ := strconv.Atoi(call.Resource)
	d, err := findDeadMan(conn)
	unguarded := errors.Is(err, errNoDeadMan) || err == nil && !slices.Contains(d.guarded, uint16(port))
	if unguarded && err == nil {
		err = fmt.Errorf("port %d is not in the set guarded of the table inet %s", port, deadManTable)
	}
	switch {
	case unguarded && (call.Action == driver.Observe || call.Action == driver.Disarm):
		return driver.Answer{State: driver.Disarmed, Detail: err.Error()}, nil
	case err != nil:
		return driver.Answer{}, err
	}
	element := nftables.SetElement{Key: binary.BigEndian.AppendUint16(nil, uint16(port))}
	if call.Action == driver.Observe {
		return d.observe(conn, element)
	}
	return d.extend(ctx, conn, element, call)
}

func (d deadMan) observe(conn *nftables.Conn, element nftables.SetElement) (driver.Answer, error) {
	open, err := conn.GetSetElements(d.open)
	at := slices.IndexFunc(open, func(e nftables.SetElement) bool { return slices.Equal(e.Key, element.Key) })
	if at < 0 {
		return driver.Answer{State: driver.Tripped, Detail: "the port is closed"}, err
	}
	return driver.Either(open[at].Timeout > 0, driver.Armed, driver.Disarmed, "the port is open"), nil
}

// extend deletes the element and adds it again in one transaction: an add alone leaves the old time running.
// The deletion of one that has run out fails the whole, which is why a feed can never revive it.
func (d deadMan) extend(ctx context.Context, conn *nftables.Conn, element nftables.SetElement, call driver.Call) (driver.Answer, error) {
	renewed := element
	switch call.Action {
	case driver.Arm, driver.Feed:
		renewed.Timeout = max(time.Duration(call.DurationSeconds*float64(time.Second)), time.Millisecond) // none would be for ever
	case driver.Disarm:
	default:
		return driver.Answer{}, driver.Unsupported(call)
	}
	var err error
	if call.Action != driver.Feed {
		err = conn.SetAddElements(d.open, []nftables.SetElement{renewed})
	}
	if err = errors.Join(err, conn.SetDeleteElements(d.open, []nftables.SetElement{element}), conn.SetAddElements(d.open, []nftables.SetElement{renewed})); err == nil {
		err = commit(ctx, conn)
	}
	if call.Action == driver.Feed && errors.Is(err, fs.ErrNotExist) {
		return driver.Answer{State: driver.Tripped}, nil
	}
	return driver.Answer{}, err
}
