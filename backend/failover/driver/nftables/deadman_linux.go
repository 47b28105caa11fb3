package nftables

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// The dead-man's table drops the traffic of each port in the set "guarded", unless the port is also in the set "open".
// An element of "open" runs out in the kernel, so the port closes even if no node is alive.
//
// The host must load the table at boot, or the port would be open from then until the node starts.
// So a node creates the table for a new dead-man only under NodeLoads. Otherwise it puts back one that it has seen.
var deadManTable = &nftables.Table{Family: nftables.TableFamilyINet, Name: "holdfast"}

var errNoDeadMan = errors.New("this host has no table inet holdfast that drops guarded ports; " +
	"have it load dead-man.nft at boot, as the manual shows")

func portSet(name string, hasTimeout bool) *nftables.Set {
	return &nftables.Set{
		Table: deadManTable, Name: name, HasTimeout: hasTimeout,
		KeyType: nftables.TypeInetService, KeyByteOrder: binaryutil.BigEndian,
	}
}

func guardedSet() *nftables.Set { return portSet("guarded", false) }
func openSet() *nftables.Set    { return portSet("open", true) }

// element returns a port as the elements of a set. With no timeout it lasts for ever.
func element(port uint16, timeout time.Duration) []nftables.SetElement {
	return []nftables.SetElement{{Key: portKey(port), Timeout: timeout}}
}

// guardedPorts returns errNoDeadMan unless the table is there and drops.
func guardedPorts(conn *nftables.Conn) (guarded []uint16, _ error) {
	table, err := findTable(conn, deadManTable.Name)
	if err != nil {
		return nil, err
	}
	if table == nil {
		return nil, errNoDeadMan
	}
	for _, chain := range hooks {
		if !dropsFirst(conn, chain) {
			return nil, errNoDeadMan
		}
	}
	elements, err := conn.GetSetElements(guardedSet())
	for _, e := range elements {
		guarded = append(guarded, binary.BigEndian.Uint16(e.Key))
	}
	return guarded, err
}

// dropsFirst reports whether a chain begins with the drop. Any rule before it could accept an open connection.
func dropsFirst(conn *nftables.Conn, chain nftables.Chain) bool {
	rules := hookedRules(conn, deadManTable, chain)
	if len(rules) == 0 || !drops(rules[0].Exprs) {
		return false
	}
	type test struct {
		set    string
		invert bool
	}
	var tests []test
	for _, e := range rules[0].Exprs {
		if lookup, is := e.(*expr.Lookup); is {
			tests = append(tests, test{lookup.SetName, lookup.Invert})
		}
	}
	return slices.Equal(tests, []test{{"guarded", false}, {"open", true}})
}

// portState is how one port stands in the dead-man's table.
type portState struct {
	// unguarded says why nothing would close the port. It is nil if the dead-man guards it.
	unguarded error
	// open is the port's element of the set "open", or nil.
	open *nftables.SetElement
	// readers says that the port is open for a standby's readers alone. The dead-man then counts as tripped.
	readers bool
	// An element that runs out does so between these times since boot, as it took a while to read it.
	earliestEnd, latestEnd time.Duration
}

func (p portState) isOpenForEver() bool { return p.open != nil && p.open.Timeout == 0 }

func inspectPort(conn *nftables.Conn, port uint16) (portState, error) {
	guarded, err := guardedPorts(conn)
	if errors.Is(err, errNoDeadMan) {
		return portState{unguarded: err}, nil
	}
	if err != nil {
		return portState{}, err
	}
	if !slices.Contains(guarded, port) {
		why := fmt.Errorf("port %d is not in the set guarded of the table inet %s", port, deadManTable.Name)
		return portState{unguarded: why}, nil
	}
	before := sinceBoot()
	elements, err := conn.GetSetElements(openSet())
	at := slices.IndexFunc(elements, func(e nftables.SetElement) bool { return bytes.Equal(e.Key, portKey(port)) })
	if at < 0 {
		return portState{}, err
	}
	e := elements[at]
	found := portState{earliestEnd: before + e.Expires, latestEnd: sinceBoot() + e.Expires}
	if e.Comment == readersComment && e.Timeout > 0 {
		found.readers = true
	} else {
		found.open = &e
	}
	return found, err
}

// queueClosing adds the port's element first, so that the deletion works whether or not it is there.
func queueClosing(conn *nftables.Conn, port uint16) error {
	return errors.Join(
		conn.SetAddElements(guardedSet(), element(port, 0)),
		conn.SetAddElements(openSet(), element(port, 0)),
		conn.SetDeleteElements(openSet(), element(port, 0)),
	)
}

// queueRenewal deletes a port's element and adds it again, as an add alone may leave the old time running.
// The deletion of an element that has run out fails the whole transaction, which is why a feed can never revive one.
func queueRenewal(conn *nftables.Conn, port uint16, timeout time.Duration) error {
	return errors.Join(
		conn.SetDeleteElements(openSet(), element(port, 0)),
		conn.SetAddElements(openSet(), element(port, timeout)),
	)
}

// feed fails with fs.ErrNotExist if the port is closed.
func feed(ctx context.Context, conn *nftables.Conn, port uint16, timeout time.Duration) error {
	if err := queueRenewal(conn, port, timeout); err != nil {
		return err
	}
	return commit(ctx, conn)
}

// openPort opens a port for a time, or for ever with a timeout of 0, whether or not it is open now.
func openPort(ctx context.Context, conn *nftables.Conn, port uint16, timeout time.Duration) error {
	if err := conn.SetAddElements(openSet(), element(port, 0)); err != nil {
		return err
	}
	return feed(ctx, conn, port, timeout)
}

// rebuildTable puts back whatever is missing of the table, its sets and its chains. It adds no port.
func rebuildTable(conn *nftables.Conn) error {
	// This also wakes a dormant table, which the kernel does not allow in one transaction with a new chain.
	conn.AddTable(deadManTable)
	if err := conn.Flush(); err != nil {
		return err
	}
	sets, err := conn.GetSets(deadManTable)
	if err != nil {
		return err
	}
	for _, wanted := range []*nftables.Set{guardedSet(), openSet()} {
		if slices.ContainsFunc(sets, func(set *nftables.Set) bool { return set.Name == wanted.Name }) {
			continue
		}
		if err := conn.AddSet(wanted, nil); err != nil {
			return err
		}
	}
	for _, chain := range hooks {
		if !dropsFirst(conn, chain) {
			queueChain(conn, chain)
		}
	}
	return conn.Flush()
}

// queueChain replaces a chain with the one that dead-man.nft has.
func queueChain(conn *nftables.Conn, chain nftables.Chain) {
	chain.Table = deadManTable
	if existing, err := conn.ListChain(deadManTable, chain.Name); err == nil {
		conn.FlushChain(existing)
		conn.DelChain(existing)
	}
	own, addressType := source, &expr.Fib{Register: 1, ResultADDRTYPE: true, FlagSADDR: true}
	if *chain.Hooknum == *nftables.ChainHookPrerouting {
		own, addressType = destination, &expr.Fib{Register: 1, ResultADDRTYPE: true, FlagDADDR: true}
	}
	isLocal := []expr.Any{addressType, &expr.Cmp{Register: 1, Data: binary.NativeEndian.AppendUint32(nil, unix.RTN_LOCAL)}}
	isClosed := []expr.Any{
		own.loadPort(), &expr.Lookup{SourceRegister: 1, SetName: "guarded"},
		own.loadPort(), &expr.Lookup{SourceRegister: 1, SetName: "open", Invert: true},
	}
	rule := slices.Concat(isLocal, hasProtocol(unix.IPPROTO_TCP), isClosed, drop)
	conn.AddChain(&chain)
	conn.AddRule(&nftables.Rule{Table: deadManTable, Chain: &chain, Exprs: rule})
}
