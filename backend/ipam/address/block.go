package address

import (
	"math/big"
	"net/netip"

	"go4.org/netipx"
)

// FreeBlocks returns the lowest block of a prefix length within cidr that touches none of
// the taken networks, and how many such blocks there are.
func FreeBlocks(cidr netip.Prefix, bits int, taken []netip.Prefix) (lowest netip.Prefix, blocks *big.Int) {
	var rest netipx.IPSetBuilder
	rest.AddPrefix(cidr)
	for _, network := range taken {
		rest.RemovePrefix(network)
	}
	pool, blocks := build(&rest), new(big.Int)
	for _, free := range pool.set.Prefixes() {
		if free.Bits() > bits {
			continue
		}
		if !lowest.IsValid() {
			lowest = netip.PrefixFrom(free.Addr(), bits)
		}
		blocks.Add(blocks, new(big.Int).Lsh(big.NewInt(1), uint(bits-free.Bits())))
	}
	return lowest, blocks
}

// Ends returns the first and last address of a network that a host or router can have.
func Ends(network netip.Prefix) (first, last netip.Addr) {
	first, last = network.Addr(), netipx.PrefixLastIP(network)
	reserved := len(Reserved(network))
	if reserved > 0 {
		first = first.Next()
	}
	if reserved > 1 {
		last = last.Prev()
	}
	return first, last
}
