package topology

import (
	"net/netip"
	"slices"

	"holdfast/backend/ipam/address"
)

func (c *checker) checkAddresses() {
	holders := map[netip.Addr]*Device{}
	for _, d := range c.Devices {
		for _, prefix := range d.Addresses {
			addr := prefix.Addr()
			other := holders[addr]
			if other != nil && !isUnnumbered(addr, d, other) {
				c.Failf(d.place(), "%s is already on %s; give each ip call its own name before the colon", addr, other.Key)
			} else if other == nil && !slices.Contains(c.host.Issued, addr) {
				c.checkLiteral(d, prefix)
			}
			holders[addr] = d
		}
	}
}

// isUnnumbered reports whether two devices may both have an address: a routed host puts its /32 on lo and on each
// uplink.
func isUnnumbered(addr netip.Addr, a, b *Device) bool {
	alone := netip.PrefixFrom(addr, addr.BitLen())
	return a != b && (slices.Contains(a.Addresses, alone) || slices.Contains(b.Addresses, alone))
}

// checkLiteral looks at an address that the template spells out. One that a
// Subnet gave is that Subnet's business: useWholeCidr gives out both ends.
func (c *checker) checkLiteral(d *Device, prefix netip.Prefix) {
	addr := prefix.Addr()
	switch {
	case prefix.Bits() == 0:
		c.Failf(d.place(), "%s has no network; give its real prefix length", prefix)
	case addr.IsMulticast() || addr.IsUnspecified() || addr == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		c.Failf(d.place(), "%s is a multicast, broadcast or unspecified address; use a host address", addr)
	case slices.Contains(address.Reserved(prefix), addr):
		c.Failf(d.place(), "%s is the network or broadcast address of %s; use a host address", addr, prefix.Masked())
	default:
		if err := c.host.Claim(addr); err != nil {
			c.Failf(d.place(), "%v", err)
		}
	}
}

func (d *Device) hasAddress(is4 bool) bool {
	return slices.ContainsFunc(d.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() == is4 })
}
