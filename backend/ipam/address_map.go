package ipam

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
)

// mapBits makes a map 1,024 cells at most.
const mapBits = 10

// Cell is one address of a Subnet's network, or in a large one a block of them. What its counts leave over is not given out.
type Cell struct {
	// First is its lowest address.
	First string
	// Used counts those that hosts hold, and Reserved the gateway and those of IPaddrs and plans.
	Size, Used, Reserved, Free float64
	// Holder says who has it, for a cell of one address.
	Holder string
}

// AddressMap divides a Subnet's network into equal cells.
func (s *Service) AddressMap(ctx context.Context, namespace, name string) ([]*Cell, error) {
	return view(ctx, s, func(r store.Reader) ([]*Cell, error) {
		from, err := store.Get[subnet](r, idOf(namespace, name))
		if from == nil {
			return nil, cmp.Or(err, catalog.NotFound(refOf(kindSubnet, idOf(namespace, name))))
		}
		from.parse()
		m := newCellMap(from.CIDR)
		held, errHeld := store.Find[HeldAddress](r, func(db *gorm.DB) *gorm.DB { return inNetwork(db, from.CIDR) })
		if from.CIDR.Contains(from.Gateway) && !slices.ContainsFunc(held, func(a *HeldAddress) bool { return a.Address == from.Gateway.String() }) {
			m.mark(from.Gateway, "the gateway").Reserved++
		}
		for _, a := range held {
			if cell := m.mark(netip.MustParseAddr(a.Address), a.holder()); a.Host != "" {
				cell.Used++
			} else {
				cell.Reserved++
			}
		}
		gaps, err := readGaps(r, from.Namespace, from.Name)
		for _, gap := range gaps[from.ID] {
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
		m.cells[i].Free += approximate(distance(from, to)) + 1
	}
}
