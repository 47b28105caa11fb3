package netplan

import (
	"net/netip"
	"slices"

	"holdfast/backend/ipam/address"
)

func (c *checker) checkAddresses() {
	holders := map[netip.Addr]*device{}
	for _, d := range c.devices {
		for _, prefix := range d.addresses {
			addr := prefix.Addr()
			if other := holders[addr]; other != nil {
				c.failf(d.place(), "%s is already on %s; give each ip call its own name before the colon", addr, other.key)
			} else if !slices.Contains(c.issued, addr) {
				c.checkLiteral(d, prefix)
			}
			holders[addr] = d
		}
	}
}

// checkLiteral looks at an address that the template spells out. One that a
// Subnet gave is that Subnet's business: useWholeCidr gives out both ends.
func (c *checker) checkLiteral(d *device, prefix netip.Prefix) {
	addr := prefix.Addr()
	switch {
	case prefix.Bits() == 0:
		c.failf(d.place(), "%s has no network; give its real prefix length", prefix)
	case addr.IsMulticast() || addr.IsUnspecified() || addr == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		c.failf(d.place(), "%s is a multicast, broadcast or unspecified address; use a host address", addr)
	case slices.Contains(address.Reserved(prefix), addr):
		c.failf(d.place(), "%s is the network or broadcast address of %s; use a host address", addr, prefix.Masked())
	default:
		if err := c.source.Claim(addr); err != nil {
			c.failf(d.place(), "%v", err)
		}
	}
}

func (d *device) hasAddress(is4 bool) bool {
	return slices.ContainsFunc(d.addresses, func(p netip.Prefix) bool { return p.Addr().Is4() == is4 })
}
