// Package allocator records who holds each address, and gives out the free ones. It is the only writer of those rows.
// Each address of a Subnet's ranges is either held or in one of the Subnet's gaps, and never both. An address in a gap
// is passed over if it has a mark, or if another Subnet needs it.
package allocator

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/border"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Allocator works within one transaction. A read that fails fails the transaction.
type Allocator struct {
	// Border says whose addresses a namespace may take. It may be nil.
	Border *border.Border

	tx     *store.Tx
	layout *layout.Layout
	gaps   map[string]*gapList // by Subnet
	marks  *markSet
	// withheld holds, by Subnet, what the layout says of it.
	withheld map[string]map[netip.Addr]string
	// drawn holds the addresses that have left their gap, and have no holder yet.
	drawn map[address.Scoped]*layout.Subnet

	freed     bool
	contested []string
}

// New returns the allocator of a transaction, whose last act must be to call Flush.
func New(tx *store.Tx, l *layout.Layout) *Allocator {
	return &Allocator{
		tx: tx, layout: l, gaps: map[string]*gapList{}, marks: newMarkSet(tx),
		withheld: map[string]map[netip.Addr]string{}, drawn: map[address.Scoped]*layout.Subnet{},
	}
}

func (a *Allocator) gapsOf(s *layout.Subnet) *gapList {
	if a.gaps[s.ID] == nil {
		a.gaps[s.ID] = newGapList(a.tx, s.ID)
	}
	return a.gaps[s.ID]
}

// Withheld says what an address of a Subnet's network is to another Subnet, or returns "".
func (a *Allocator) Withheld(s *layout.Subnet, addr netip.Addr) string {
	if a.withheld[s.ID] == nil {
		a.withheld[s.ID] = a.layout.Withheld(s)
	}
	return a.withheld[s.ID][addr]
}

// Draw takes the lowest free address of the first Subnet that has one, or else the address that has rested longest.
// It returns no Subnet if all are full. The caller must then give the address a holder, or call PutBack.
func (a *Allocator) Draw(subnets ...*layout.Subnet) (netip.Addr, *layout.Subnet) {
	for _, take := range []func(*layout.Subnet) (netip.Addr, bool){a.takeRested, a.takeResting} {
		for _, s := range subnets {
			if addr, found := take(s); found {
				a.drawn[s.Scoped(addr)] = s
				return addr, s
			}
		}
	}
	return netip.Addr{}, nil
}

func (a *Allocator) takeRested(s *layout.Subnet) (netip.Addr, bool) {
	gaps := a.gapsOf(s)
	for {
		addr, found := gaps.takeLowest()
		if !found {
			return addr, false
		}
		marks := a.marks.at(s.Scoped(addr))
		switch {
		case a.Withheld(s, addr) != "" || slices.ContainsFunc(marks, (*Mark).Withholds):
			gaps.passed[addr] = nil
		case len(marks) > 0 && slices.MaxFunc(marks, byEndOfRest).Until.After(a.tx.Now):
			gaps.passed[addr] = slices.MaxFunc(marks, byEndOfRest)
		default:
			return addr, true
		}
	}
}

func (a *Allocator) takeResting(s *layout.Subnet) (addr netip.Addr, found bool) {
	passed := a.gapsOf(s).passed
	for other, mark := range passed {
		if mark != nil && (!found || byEndOfRest(mark, passed[addr]) < 0) {
			addr, found = other, true
		}
	}
	delete(passed, addr)
	return addr, found
}

// Full is the error for a Subnet from which Draw got nothing.
func Full(s *layout.Subnet) error {
	return fmt.Errorf("the Subnet %s is full; widen its ranges, or free an address", s.ID)
}

// PutBack frees the addresses that were drawn, and that nobody came to hold.
func (a *Allocator) PutBack() {
	for addr, from := range a.drawn {
		a.gapsOf(from).free.Release(addr.Addr)
	}
	clear(a.drawn)
}

// LookUp returns an address's row, or nil when nobody holds it.
func (a *Allocator) LookUp(addr address.Scoped) *HeldAddress {
	if a.drawn[addr] != nil {
		return nil
	}
	row, err := store.Get[HeldAddress](a.tx, HeldID(addr))
	a.tx.Fail(err)
	return row
}

// assign changes an address's holders. With none left, the address is free, which it reports.
func (a *Allocator) assign(addr address.Scoped, change func(*HeldAddress)) (freed bool) {
	a.tx.BumpGuard(state.AddressesGuard)
	row := a.LookUp(addr)
	if row == nil {
		row = &HeldAddress{Row: store.Row{ID: HeldID(addr)}, Address: addr.Addr.String()}
		a.takeFromGap(addr)
		a.endRest(addr)
	}
	change(row)
	if row.Host != "" || row.IPaddr != "" || row.Plan != "" {
		a.tx.Insert(row)
		return false
	}
	a.tx.Delete(row)
	a.freed = true
	if s := a.layout.SubnetGiving(addr); s != nil {
		a.gapsOf(s).free.Release(addr.Addr)
	}
	return true
}

func (a *Allocator) takeFromGap(addr address.Scoped) {
	if a.drawn[addr] != nil {
		delete(a.drawn, addr)
		return
	}
	if s := a.layout.SubnetGiving(addr); s != nil {
		a.gapsOf(s).take(addr.Addr)
	}
}

// HeldIn returns what was held within a network when the transaction began, and keeps others from changing that.
func (a *Allocator) HeldIn(space string, network netip.Prefix) []*HeldAddress {
	a.tx.ReadGuard(state.AddressesGuard)
	rows, err := store.Find[HeldAddress](a.tx.Peek(), func(db *gorm.DB) *gorm.DB {
		return InNetwork(db, space, network).Order("id")
	})
	a.tx.Fail(err)
	return rows
}

// Reshape works out the gaps of a Subnet whose ranges have changed. It must come before any address is taken or freed.
func (a *Allocator) Reshape(s *layout.Subnet) {
	held := lists.Map(a.HeldIn(s.Space(), s.CIDR), (*HeldAddress).Addr)
	a.gapsOf(s).replace(s.Pool.Free(held))
	clear(a.withheld)
}

// Forget removes the gaps of a Subnet that is being deleted.
func (a *Allocator) Forget(s *layout.Subnet) { a.gapsOf(s).replace(address.NewFree(nil)) }

// Rooms says what is left in each Subnet that the transaction has touched.
func (a *Allocator) Rooms() []wire.SubnetRoom {
	rooms := []wire.SubnetRoom{}
	for _, id := range slices.Sorted(maps.Keys(a.gaps)) {
		s := a.layout.Subnet(id)
		if s == nil {
			continue
		}
		room := roomOf(a.layout, s, a.gaps[id].all().Gaps(), a.marks.within(s.Space(), s.CIDR), a.tx.Now)
		rooms = append(rooms, wire.SubnetRoom{
			Subnet:      id,
			Capacity:    address.Approximate(s.Pool.Capacity()),
			Allocatable: address.Approximate(room.Free.Count()),
		})
	}
	return rooms
}

// Effects returns and forgets what calls for further renders: whether an address has come free, and which hosts hold
// one that another host's agent has begun to report.
func (a *Allocator) Effects() (freed bool, contested []string) {
	freed, contested = a.freed, a.contested
	a.freed, a.contested = false, nil
	for _, list := range a.gaps {
		list.returnPassed()
	}
	return freed, contested
}

// Flush writes the gaps. A later step of the transaction may go on from there.
func (a *Allocator) Flush() {
	a.PutBack()
	for _, list := range a.gaps {
		list.flush()
	}
}
