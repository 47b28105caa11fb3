package address

import (
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Pool is a set of addresses, kept as ranges so that its size costs nothing.
// It never changes once made.
type Pool struct {
	set netipx.IPSet
}

func build(b *netipx.IPSetBuilder) Pool {
	// The builder fails only by leaving out invalid input, and it is given none.
	set, _ := b.IPSet()
	return Pool{*set}
}

// Ranges returns the fewest ranges that make up the pool, lowest first.
func (p Pool) Ranges() []Range { return p.set.Ranges() }

// Contains reports whether addr is in the pool.
func (p Pool) Contains(addr netip.Addr) bool { return p.set.Contains(addr) }

// Capacity returns the number of addresses, which can exceed 64 bits.
func (p Pool) Capacity() *big.Int { return count(p.Ranges()) }

// Overlap returns the lowest range that is in both pools.
func (p Pool) Overlap(other Pool) (Range, bool) {
	ours := p.Ranges()
	theirs := other.Ranges()
	for len(ours) > 0 && len(theirs) > 0 {
		a, b := ours[0], theirs[0]
		switch {
		case a.To().Less(b.From()):
			ours = ours[1:]
		case b.To().Less(a.From()):
			theirs = theirs[1:]
		default:
			ends := []netip.Addr{a.From(), a.To(), b.From(), b.To()}
			slices.SortFunc(ends, netip.Addr.Compare)
			return netipx.IPRangeFrom(ends[1], ends[2]), true
		}
	}
	return Range{}, false
}

// Free returns what is left of the pool beside the held addresses.
func (p Pool) Free(held []netip.Addr) *Free {
	var rest netipx.IPSetBuilder
	rest.AddSet(&p.set)
	for _, addr := range held {
		rest.Remove(addr)
	}
	return NewFree(build(&rest).Ranges())
}
