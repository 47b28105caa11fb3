package view

import (
	"cmp"
	"context"
	"math"
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"
	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/spec"
)

// mapBits makes a map 1,024 cells at most.
const mapBits = 10

// Cell is one address of a Subnet's network, or in a large one a block of them. What its counts leave over is not
// given out.
type Cell struct {
	// First is its lowest address.
	First string
	// Used counts those that hosts hold, and Reserved the others that are in use or spoken for.
	Size, Used, Reserved, Free float64
	// Holder says who has it, for a cell of one address.
	Holder string
}

// AddressMap divides a Subnet's network into equal cells.
func (v *Layout) AddressMap(ctx context.Context, namespace, name string) ([]*Cell, error) {
	return Read(ctx, v.store, func(r store.Reader) ([]*Cell, error) {
		l, err := layout.Read(r)
		if err != nil {
			return nil, err
		}
		from := l.Subnet(spec.ID(namespace, name))
		if from == nil {
			return nil, catalog.NotFound(spec.Ref(spec.KindSubnet, spec.ID(namespace, name)))
		}
		m := newCellMap(from.CIDR)
		held, errHeld := store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB {
			return allocator.InNetwork(db, from.Space(), from.CIDR)
		})
		isGateway := func(a *allocator.HeldAddress) bool { return a.Addr() == from.Gateway }
		if from.CIDR.Contains(from.Gateway) && !slices.ContainsFunc(held, isGateway) {
			m.mark(from.Gateway, "the gateway").Reserved++
		}
		for _, a := range held {
			cell := m.mark(netip.MustParseAddr(a.Address), a.Holder())
			if a.Host != "" {
				cell.Used++
			} else {
				cell.Reserved++
			}
		}
		rooms, err := allocator.ReadRooms(r, l, []*layout.Subnet{from})
		room := rooms[from.ID]
		for addr, role := range room.Withheld {
			m.mark(addr, role).Reserved++
		}
		for _, gap := range room.Free.Gaps() {
			m.addFree(gap)
		}
		return m.cells, cmp.Or(errHeld, err)
	})
}

type cellMap struct {
	network netip.Prefix
	// shift is the number of a cell's own bits.
	shift  uint
	cells  []*Cell
	blocks []netipx.IPRange
}

func newCellMap(network netip.Prefix) *cellMap {
	length := min(network.Bits()+mapBits, network.Addr().BitLen())
	m := &cellMap{network: network, shift: uint(network.Addr().BitLen() - length)}
	for first := network.Addr(); network.Contains(first); first = m.blocks[len(m.blocks)-1].To().Next() {
		m.blocks = append(m.blocks, netipx.RangeOfPrefix(netip.PrefixFrom(first, length)))
		m.cells = append(m.cells, &Cell{First: first.String(), Size: math.Ldexp(1, int(m.shift))})
	}
	return m
}

func distance(from, to netip.Addr) *big.Int {
	return new(big.Int).Sub(new(big.Int).SetBytes(to.AsSlice()), new(big.Int).SetBytes(from.AsSlice()))
}

func (m *cellMap) index(addr netip.Addr) int {
	return int(new(big.Int).Rsh(distance(m.network.Addr(), addr), m.shift).Int64())
}

func (m *cellMap) mark(addr netip.Addr, holder string) *Cell {
	cell := m.cells[m.index(addr)]
	if m.shift == 0 {
		cell.Holder = holder
	}
	return cell
}

func (m *cellMap) addFree(gap netipx.IPRange) {
	for i := m.index(gap.From()); i <= m.index(gap.To()); i++ {
		from := slices.MaxFunc([]netip.Addr{gap.From(), m.blocks[i].From()}, netip.Addr.Compare)
		to := slices.MinFunc([]netip.Addr{gap.To(), m.blocks[i].To()}, netip.Addr.Compare)
		m.cells[i].Free += address.Approximate(distance(from, to)) + 1
	}
}
