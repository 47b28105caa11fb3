package nftables

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"

	"holdfast/backend/failover/driver"
)

// block is a fence or a shield: a table of its own, whose chains hook in before connection tracking and after everything else.
// A drop there is final, whatever another table accepts, established connections included.
type block struct {
	table *nftables.Table
	rules [][]expr.Any
	// mark is each rule's comment. It tells this block's rules from anyone else's.
	mark []byte
}

var hooks = []nftables.Chain{
	{Name: "in", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRaw},
	{Name: "out", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityRef(300)},
}

// end is one of a packet's two.
type end struct{ address4, address6, port uint32 }

var ends = []end{{12, 8, 0}, {16, 24, 2}} // offsets of the source, and of the destination

func (f firewall) blockOf(call driver.Call) block {
	// The ports are part of the name, or one plan's fence would take the place of another's on the same addresses.
	closed := driver.Split(call.Params.Text(ports))
	digest := sha256.Sum256(fmt.Append(nil, call.Resource, closed))
	b := block{table: &nftables.Table{Family: nftables.TableFamilyINet, Name: fmt.Sprintf("holdfast-%s-%x", call.Capability, digest[:6])}}
	b.mark = userdata.AppendString(nil, userdata.TypeComment, fmt.Sprintf("holdfast %x", digest[:6]))
	for _, port := range f.spared {
		for _, e := range ends {
			b.rules = append(b.rules, append(e.hasPort(unix.IPPROTO_TCP, port), &expr.Verdict{Kind: expr.VerdictAccept}))
		}
	}
	for _, text := range driver.Split(call.Resource) {
		for _, e := range ends {
			portEnds := []end{e}
			if call.Capability == "shield" {
				portEnds = ends
			}
			b.drop(e.isIn(prefixOf(text)), portEnds, closed)
		}
	}
	return b
}

func (b *block) drop(address []expr.Any, portEnds []end, closed []string) {
	drop := []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
	if len(closed) == 0 {
		// Neighbour discovery is ICMP, and the cluster's port is no use without it.
		notICMPv6 := []expr.Any{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, &expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: []byte{unix.IPPROTO_ICMPV6}}}
		b.rules = append(b.rules, slices.Concat(address, notICMPv6, drop))
	}
	for _, text := range closed {
		port, _ := strconv.Atoi(text)
		for _, e := range portEnds {
			b.rules = append(b.rules, slices.Concat(address, e.hasPort(unix.IPPROTO_TCP, uint16(port)), drop), slices.Concat(address, e.hasPort(unix.IPPROTO_UDP, uint16(port)), drop))
		}
	}
}

func (e end) isIn(network netip.Prefix) []expr.Any {
	family, offset, address := byte(unix.NFPROTO_IPV4), e.address4, network.Addr().AsSlice()
	if network.Addr().Is6() {
		family, offset = unix.NFPROTO_IPV6, e.address6
	}
	size := uint32(len(address))
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{family}},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: net.CIDRMask(network.Bits(), len(address)*8), Xor: make([]byte, size)},
		&expr.Cmp{Register: 1, Data: address},
	}
}

func (e end) hasPort(protocol byte, port uint16) []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{protocol}},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: e.port, Len: 2},
		&expr.Cmp{Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)},
	}
}

var blockStates = map[string][2]driver.State{"fence": {driver.Fenced, driver.Unfenced}, "shield": {driver.Raised, driver.Lowered}}

func (b block) call(ctx context.Context, conn *nftables.Conn, call driver.Call) (driver.Answer, error) {
	if call.Action == driver.Observe {
		return b.observe(conn, blockStates[call.Capability])
	}
	// Adding it first lets the deletion work whether or not it is there.
	conn.DelTable(conn.AddTable(b.table))
	switch call.Action {
	case driver.Fence, driver.Raise:
		conn.AddTable(b.table)
		for _, chain := range hooks {
			chain.Table = b.table
			conn.AddChain(&chain)
			for _, rule := range b.rules {
				conn.AddRule(&nftables.Rule{Table: b.table, Chain: &chain, Exprs: rule, UserData: b.mark})
			}
		}
	case driver.Unfence, driver.Lower:
	default:
		return driver.Answer{}, driver.Unsupported(call)
	}
	return driver.Answer{}, commit(ctx, conn)
}

// observe wants every drop, and no rule of anyone else's, which could accept something first.
func (b block) observe(conn *nftables.Conn, states [2]driver.State) (driver.Answer, error) {
	if table, err := findTable(conn, b.table.Name); table == nil {
		return driver.Answer{State: states[1]}, err
	}
	drops := func(rules []*nftables.Rule) int {
		return len(slices.DeleteFunc(rules, func(rule *nftables.Rule) bool {
			kind, has := verdictOf(rule)
			return !has || kind != expr.VerdictDrop
		}))
	}
	var wanted []*nftables.Rule
	for _, rule := range b.rules {
		wanted = append(wanted, &nftables.Rule{Exprs: rule})
	}
	count := drops(wanted)
	for _, chain := range hooks {
		rules, err := conn.GetRules(b.table, &chain)
		if err != nil || slices.ContainsFunc(rules, func(rule *nftables.Rule) bool { return !bytes.Equal(rule.UserData, b.mark) }) || drops(rules) != count {
			return driver.Answer{State: driver.Unknown, Detail: "the table " + b.table.Name + " does not hold the rules that it should"}, nil //nolint:nilerr // a missing chain is such a change
		}
	}
	return driver.Answer{State: states[0], Detail: "the table " + b.table.Name + " drops its traffic"}, nil
}
