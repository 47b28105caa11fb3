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

// block is a fence or a shield. It has a table of its own, so its drops are final whatever another table accepts,
// established connections included. Its JSON names are a stored format.
type block struct {
	Capability string `json:"capability"`
	Resource   string `json:"resource"`
	// Closed lists the ports that it closes. If there are none, it closes all but the Spared ones.
	Closed []string `json:"closed"`
	Spared []uint16 `json:"spared"`
	// Holders are the bindings that it was last seen to stand for.
	Holders []string `json:"holders,omitempty"`
}

func blockOf(call driver.Call, spared []uint16) block {
	closed := driver.Split(call.Params.Text(ports))
	return block{Capability: call.Capability, Resource: call.Resource, Closed: closed, Spared: spared}
}

// digest covers the ports too, or one plan's fence would take the place of another's on the same addresses.
func (b block) digest() []byte {
	sum := sha256.Sum256(fmt.Append(nil, b.Resource, b.Closed))
	return sum[:6]
}

func (b block) name() string { return fmt.Sprintf("holdfast-%s-%x", b.Capability, b.digest()) }

func (b block) table() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyINet, Name: b.name()}
}

// comment is on each of the block's rules, and tells them from anyone else's.
func (b block) comment() []byte {
	return userdata.AppendString(nil, userdata.TypeComment, fmt.Sprintf("holdfast %x", b.digest()))
}

// end is the source or the destination of a packet, as offsets in its headers.
type end struct{ address4, address6, port uint32 }

var (
	source      = end{address4: 12, address6: 8, port: 0}
	destination = end{address4: 16, address6: 24, port: 2}
	ends        = []end{source, destination}
)

var (
	accept = []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop   = []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
)

// rules returns those of each of the block's chains.
func (b block) rules() (rules [][]expr.Any) {
	for _, port := range b.Spared {
		for _, e := range ends {
			rules = append(rules, slices.Concat(e.hasPort(unix.IPPROTO_TCP, port), accept))
		}
	}
	for _, text := range driver.Split(b.Resource) {
		for _, e := range ends {
			portEnds := []end{e}
			if b.Capability == shieldCapability {
				portEnds = ends
			}
			rules = append(rules, b.dropsOf(e.isIn(prefixOf(text)), portEnds)...)
		}
	}
	return rules
}

func (b block) dropsOf(address []expr.Any, portEnds []end) (rules [][]expr.Any) {
	if len(b.Closed) == 0 {
		// Neighbour discovery is ICMP, and the cluster's port is no use without it.
		notICMPv6 := []expr.Any{
			&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
			&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: []byte{unix.IPPROTO_ICMPV6}},
		}
		return [][]expr.Any{slices.Concat(address, notICMPv6, drop)}
	}
	for _, text := range b.Closed {
		for _, e := range portEnds {
			for _, protocol := range []byte{unix.IPPROTO_TCP, unix.IPPROTO_UDP} {
				rules = append(rules, slices.Concat(address, e.hasPort(protocol, portOf(text)), drop))
			}
		}
	}
	return rules
}

// portOf reads a port that has passed driver.IsPort.
func portOf(text string) uint16 {
	port, _ := strconv.Atoi(text)
	return uint16(port)
}

func (e end) isIn(network netip.Prefix) []expr.Any {
	family, offset := byte(unix.NFPROTO_IPV4), e.address4
	if network.Addr().Is6() {
		family, offset = unix.NFPROTO_IPV6, e.address6
	}
	address := network.Addr().AsSlice()
	size, mask := uint32(len(address)), net.CIDRMask(network.Bits(), len(address)*8)
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1},
		&expr.Cmp{Register: 1, Data: []byte{family}},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: mask, Xor: make([]byte, size)},
		&expr.Cmp{Register: 1, Data: address},
	}
}

func hasProtocol(protocol byte) []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Register: 1, Data: []byte{protocol}},
	}
}

func (e end) loadPort() expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: e.port, Len: 2}
}

func (e end) hasPort(protocol byte, port uint16) []expr.Any {
	return append(hasProtocol(protocol), e.loadPort(), &expr.Cmp{Register: 1, Data: portKey(port)})
}

func portKey(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }

// queueRemoval adds the table first, so that the deletion works whether or not it is there.
func (b block) queueRemoval(conn *nftables.Conn) { conn.DelTable(conn.AddTable(b.table())) }

func (b block) remove(ctx context.Context, conn *nftables.Conn) error {
	b.queueRemoval(conn)
	return commit(ctx, conn)
}

// install replaces whatever is in the block's table, in one transaction.
func (b block) install(ctx context.Context, conn *nftables.Conn) error {
	b.queueRemoval(conn)
	table, rules := conn.AddTable(b.table()), b.rules()
	for _, chain := range hooks {
		chain.Table = table
		conn.AddChain(&chain)
		for _, rule := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: &chain, Exprs: rule, UserData: b.comment()})
		}
	}
	return commit(ctx, conn)
}

// condition is how a block stands in the firewall.
type condition int

const (
	// absent means that its table is missing or dormant.
	absent condition = iota
	// damaged means that a drop is missing, or that someone else's rule could accept a packet first.
	damaged
	// dropping means that it drops all that it should, but does not spare the ports that it should.
	dropping
	whole
)

func (b block) inspect(conn *nftables.Conn) (condition, error) {
	table, err := findTable(conn, b.name())
	if table == nil {
		return absent, err
	}
	wanted, comment := b.rules(), b.comment()
	wantedDrops := len(wanted) - len(b.Spared)*len(ends)
	found := whole
	for _, chain := range hooks {
		rules := hookedRules(conn, table, chain)
		dropCount := 0
		for _, rule := range rules {
			if !bytes.Equal(rule.UserData, comment) {
				return damaged, nil
			}
			if drops(rule.Exprs) {
				dropCount++
			}
		}
		if dropCount != wantedDrops {
			return damaged, nil
		}
		if len(rules) != len(wanted) {
			found = dropping
		}
	}
	return found, nil
}

// answer is what an observation of the block says.
func (b block) answer(found condition) driver.Answer {
	on, off := driver.Fenced, driver.Unfenced
	if b.Capability == shieldCapability {
		on, off = driver.Raised, driver.Lowered
	}
	switch found {
	case absent:
		return driver.Answer{State: off}
	case damaged:
		detail := "the table " + b.name() + " does not hold the rules that it should"
		return driver.Answer{State: driver.Unknown, Detail: detail}
	}
	return driver.Answer{State: on, Detail: "the table " + b.name() + " drops its traffic"}
}
