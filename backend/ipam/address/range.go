// Package address works out which addresses a Subnet may give out and which of
// them is next, for IPv4 and IPv6. It does no I/O and reads no clock.
package address

import (
	"fmt"
	"math/big"
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// Range is a run of addresses that includes both ends.
type Range = netipx.IPRange

// Parse reads one address. It refuses the spellings that would let one address
// be held under two names: a zone, and IPv4 written as IPv6.
func Parse(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || addr.Zone() != "" || addr.Is4In6() {
		return netip.Addr{}, fmt.Errorf("%q is not an IP address; write it like 10.0.1.5 or 2001:db8::5", text)
	}
	return addr, nil
}

// ParseRange reads "first-last" or a single address.
func ParseRange(text string) (Range, error) {
	from, to, isPair := strings.Cut(text, "-")
	if !isPair {
		to = from
	}
	first, firstErr := Parse(from)
	last, lastErr := Parse(to)
	switch {
	case firstErr != nil || lastErr != nil:
		return Range{}, fmt.Errorf("%q is not a range; write one address, or two in full like 10.0.1.10-10.0.1.90", text)
	case first.Is4() != last.Is4():
		return Range{}, fmt.Errorf("%s mixes IPv4 and IPv6; use one family", text)
	case last.Less(first):
		return Range{}, fmt.Errorf("%s ends before it starts; swap the two addresses", text)
	}
	return netipx.IPRangeFrom(first, last), nil
}

// FormatRange writes r the way that ParseRange reads it.
func FormatRange(r Range) string {
	if r.From() == r.To() {
		return r.From().String()
	}
	return r.String()
}

// Reserved returns the addresses of a network that no host should carry: the
// network address and, in IPv4, the broadcast address. Point-to-point and host
// prefixes have none.
func Reserved(network netip.Prefix) []netip.Addr {
	first := network.Masked().Addr()
	switch {
	case first.BitLen()-network.Bits() < 2:
		return nil
	case first.Is4():
		return []netip.Addr{first, netipx.PrefixLastIP(network)}
	default:
		return []netip.Addr{first}
	}
}

func count(ranges []Range) *big.Int {
	var total, end big.Int
	for _, r := range ranges {
		total.Add(&total, end.SetBytes(r.To().AsSlice()))
		total.Sub(&total, end.SetBytes(r.From().AsSlice()))
	}
	return total.Add(&total, big.NewInt(int64(len(ranges))))
}
