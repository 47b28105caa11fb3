// Package allocator records who holds each address, and gives out the free ones. It is the only writer of those rows.
// Each address of a Subnet's ranges is either held or in one of the Subnet's gaps, and never both.
package allocator

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Allocator works within one transaction. A read that fails fails the transaction.
type Allocator struct {
	tx     *store.Tx
	layout *layout.Layout
	gaps   map[string]*gapList // by Subnet
	// drawn holds the addresses that have left their gap, and have no holder yet.
	drawn map[netip.Addr]bool
	freed bool
}

// New returns the allocator of a transaction, whose last act must be to call Flush.
func New(tx *store.Tx, l *layout.Layout) *Allocator {
	return &Allocator{tx: tx, layout: l, gaps: map[string]*gapList{}, drawn: map[netip.Addr]bool{}}
}

func (a *Allocator) gapsOf(s *layout.Subnet) *gapList {
	if a.gaps[s.ID] == nil {
		a.gaps[s.ID] = newGapList(a.tx, s.ID)
	}
	return a.gaps[s.ID]
}

// Draw takes a Subnet's lowest free address, or returns the zero value if the Subnet is full.
// The caller must then give the address a holder, or call PutBack.
func (a *Allocator) Draw(s *layout.Subnet) netip.Addr {
	addr, found := a.gapsOf(s).takeLowest()
	if !found {
		return netip.Addr{}
	}
	a.drawn[addr] = true
	return addr
}

// Full is the error for a Subnet from which Draw got nothing.
func Full(s *layout.Subnet) error {
	return fmt.Errorf("the Subnet %s is full; widen its ranges, or free an address", s.ID)
}

// PutBack frees the addresses that were drawn, and that nobody came to hold.
func (a *Allocator) PutBack() {
	for addr := range a.drawn {
		a.gapsOf(a.layout.SubnetGiving(addr)).free.Release(addr)
	}
	clear(a.drawn)
}

// LookUp returns an address's row, or nil when nobody holds it.
func (a *Allocator) LookUp(addr netip.Addr) *HeldAddress {
	if a.drawn[addr] {
		return nil
	}
	row, err := store.Get[HeldAddress](a.tx, HeldID(addr))
	a.tx.Fail(err)
	return row
}

// assign changes an address's holders. With none left, the address is free.
func (a *Allocator) assign(addr netip.Addr, change func(*HeldAddress)) {
	a.tx.BumpGuard(state.AddressesGuard)
	row := a.LookUp(addr)
	if row == nil {
		row = &HeldAddress{Row: store.Row{ID: HeldID(addr)}, Address: addr.String()}
		a.takeFromGap(addr)
	}
	change(row)
	if row.Host != "" || row.IPaddr != "" || row.Plan != "" {
		a.tx.Insert(row)
		return
	}
	a.tx.Delete(row)
	a.freed = true
	if s := a.layout.SubnetGiving(addr); s != nil {
		a.gapsOf(s).free.Release(addr)
	}
}

func (a *Allocator) takeFromGap(addr netip.Addr) {
	if a.drawn[addr] {
		delete(a.drawn, addr)
		return
	}
	if s := a.layout.SubnetGiving(addr); s != nil {
		a.gapsOf(s).take(addr)
	}
}

// HeldIn returns what was held within a network when the transaction began, and keeps others from changing that.
func (a *Allocator) HeldIn(network netip.Prefix) []*HeldAddress {
	a.tx.ReadGuard(state.AddressesGuard)
	rows, err := store.Find[HeldAddress](a.tx.Peek(), func(db *gorm.DB) *gorm.DB {
		return InNetwork(db, network).Order("id")
	})
	a.tx.Fail(err)
	return rows
}

// Reshape works out the gaps of a Subnet whose ranges have changed. It must come before any holder changes.
func (a *Allocator) Reshape(s *layout.Subnet) {
	held := lists.Map(a.HeldIn(s.CIDR), (*HeldAddress).Addr)
	a.gapsOf(s).replace(s.Pool.Free(held))
}

// Forget removes the gaps of a Subnet that is being deleted.
func (a *Allocator) Forget(s *layout.Subnet) { a.gapsOf(s).replace(address.NewFree(nil)) }

// Room says what is left in each Subnet that the transaction has touched.
func (a *Allocator) Room() []wire.SubnetRoom {
	return lists.Map(slices.Sorted(maps.Keys(a.gaps)), func(id string) wire.SubnetRoom {
		return wire.SubnetRoom{
			Subnet:      id,
			Capacity:    address.Approximate(a.layout.Subnet(id).Pool.Capacity()),
			Allocatable: address.Approximate(a.gaps[id].all().Count()),
		}
	})
}

// Flush writes the gaps, and reports whether the transaction has freed an address.
func (a *Allocator) Flush() (freed bool) {
	a.PutBack()
	for _, list := range a.gaps {
		list.flush()
	}
	return a.freed
}
