package address

import (
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Free is the part of a pool that nobody holds, as the gaps between held
// addresses. The lowest free address is the start of the first gap, so finding
// it costs the same in an empty /64 as in a /24 with one address left.
type Free struct {
	gaps []Range // lowest first; no two touch
}

// NewFree takes over gaps that Gaps returned earlier.
func NewFree(gaps []Range) *Free { return &Free{gaps} }

// Gaps returns the free ranges, lowest first.
func (f *Free) Gaps() []Range { return slices.Clone(f.gaps) }

// Count returns the number of free addresses.
func (f *Free) Count() *big.Int { return count(f.gaps) }

// Empty reports whether no address is free.
func (f *Free) Empty() bool { return len(f.gaps) == 0 }

// Lowest returns the lowest free address, or the zero value when there is none.
func (f *Free) Lowest() netip.Addr {
	if f.Empty() {
		return netip.Addr{}
	}
	return f.gaps[0].From()
}

// TakeLowest removes and returns the lowest free address.
func (f *Free) TakeLowest() (netip.Addr, bool) {
	if f.Empty() {
		return netip.Addr{}, false
	}
	gap := f.gaps[0]
	if gap.From() == gap.To() {
		f.gaps = f.gaps[1:]
	} else {
		f.gaps[0] = netipx.IPRangeFrom(gap.From().Next(), gap.To())
	}
	return gap.From(), true
}

// Take removes addr, and reports whether it was free.
func (f *Free) Take(addr netip.Addr) bool {
	i, found := f.search(addr)
	if !found {
		return false
	}
	var rest []Range
	gap := f.gaps[i]
	if gap.From() != addr {
		rest = append(rest, netipx.IPRangeFrom(gap.From(), addr.Prev()))
	}
	if gap.To() != addr {
		rest = append(rest, netipx.IPRangeFrom(addr.Next(), gap.To()))
	}
	f.gaps = slices.Replace(f.gaps, i, i+1, rest...)
	return true
}

// Release makes addr free again. The caller knows that it is in the pool.
func (f *Free) Release(addr netip.Addr) { f.Add(netipx.IPRangeFrom(addr, addr)) }

// Add makes a range free. It must lie within one gap, or outside all.
func (f *Free) Add(r Range) {
	i, found := f.search(r.From())
	if found {
		return
	}
	start, end := i, i
	first, last := r.From(), r.To()
	if i > 0 && f.gaps[i-1].To().Next() == first {
		start = i - 1
		first = f.gaps[i-1].From()
	}
	if i < len(f.gaps) && f.gaps[i].From().Prev() == last {
		end = i + 1
		last = f.gaps[i].To()
	}
	f.gaps = slices.Replace(f.gaps, start, end, netipx.IPRangeFrom(first, last))
}

// search finds the gap that holds addr, or the place where one would go.
func (f *Free) search(addr netip.Addr) (int, bool) {
	return slices.BinarySearchFunc(f.gaps, addr, func(gap Range, addr netip.Addr) int {
		if gap.Contains(addr) {
			return 0
		}
		return gap.From().Compare(addr)
	})
}
