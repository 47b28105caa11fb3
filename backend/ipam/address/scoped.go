package address

import "net/netip"

// Scoped is an address in an address space. The same address in two spaces is two addresses.
type Scoped struct {
	// Space is empty for the default one.
	Space string
	Addr  netip.Addr
}

func (s Scoped) String() string {
	if s.Space == "" {
		return s.Addr.String()
	}
	return s.Addr.String() + " in the address space " + s.Space
}
