package layout

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Space returns the Subnet's address space, which is "" for the default one. A nil Subnet is in that too.
func (s *Subnet) Space() string {
	if s == nil {
		return ""
	}
	return s.Spec.AddressSpace
}

// Scoped returns an address in the Subnet's space.
func (s *Subnet) Scoped(addr netip.Addr) address.Scoped {
	return address.Scoped{Space: s.Space(), Addr: addr}
}

// AddressOf returns the address that an IPaddr holds.
func (l *Layout) AddressOf(row *state.IPaddr) address.Scoped {
	return l.Subnet(row.Spec.SubnetRef).Scoped(row.Addr())
}

// SubnetGiving returns the Subnet whose ranges hold an address, or nil.
func (l *Layout) SubnetGiving(a address.Scoped) *Subnet {
	return lists.First(l.Subnets, func(s *Subnet) bool {
		return s.CIDR.Contains(a.Addr) && s.Space() == a.Space && s.Pool.Contains(a.Addr)
	})
}

// Around returns the Subnets that an address on a host could belong to. Where their spaces differ, it keeps to the
// space of those that the host uses, or else of those in its namespace. The likeliest comes first.
func (l *Layout) Around(addr netip.Addr, namespace string, used []string) []*Subnet {
	around := lists.Filter(l.Subnets, func(s *Subnet) bool { return s.CIDR.Contains(addr) })
	isUsed := func(s *Subnet) bool { return slices.Contains(used, s.ID) }
	isNear := func(s *Subnet) bool { return s.Namespace == namespace }
	for _, preferred := range []func(*Subnet) bool{isUsed, isNear} {
		some := lists.Filter(around, preferred)
		if len(some) > 0 && InOneSpace(some) {
			around = lists.Filter(around, func(s *Subnet) bool { return s.Space() == some[0].Space() })
			break
		}
	}
	rank := func(s *Subnet) int {
		return slices.Index([]bool{s.Pool.Contains(addr), isUsed(s), isNear(s), true}, true)
	}
	slices.SortStableFunc(around, func(a, b *Subnet) int {
		return cmp.Or(rank(a)-rank(b), b.CIDR.Bits()-a.CIDR.Bits())
	})
	return around
}

// InOneSpace reports whether no two of the Subnets have different address spaces.
func InOneSpace(subnets []*Subnet) bool {
	return !slices.ContainsFunc(subnets, func(s *Subnet) bool { return s.Space() != subnets[0].Space() })
}

// Withheld returns the addresses in a Subnet's network that another Subnet needs, each with what it is there.
func (l *Layout) Withheld(s *Subnet) map[netip.Addr]string {
	withheld := map[netip.Addr]string{}
	for _, other := range l.Subnets {
		if other == s || other.Space() != s.Space() {
			continue
		}
		note := func(role string, addresses ...netip.Addr) {
			for _, addr := range addresses {
				if s.CIDR.Contains(addr) {
					withheld[addr] = role + " of Subnet " + other.ID
				}
			}
		}
		note(NameServerRole, other.Nameservers...)
		note("the gateway", other.Gateway)
		if !other.Spec.UseWholeCIDR && other.CIDR.Bits() >= s.CIDR.Bits() && s.CIDR.Overlaps(other.CIDR) {
			note("the network or broadcast address", address.Reserved(other.CIDR)...)
		}
	}
	return withheld
}

// NameServerRole starts what Withheld says of a name server. Unlike the others, that may be a host of Holdfast's.
const NameServerRole = "a name server"

// Succeeds reports whether the Subnet has taken over addresses of another, in a split or a merge.
func (s *Subnet) Succeeds(id string) bool { return slices.Contains(s.Predecessors(), id) }

// Predecessors returns the ids of the Subnets whose addresses this one has taken over.
func (s *Subnet) Predecessors() []string {
	return strings.Fields(s.Annotations[spec.SucceedsAnnotation])
}

// Named returns the Subnet with an id, or else the one that it was merged into, or nil.
func (l *Layout) Named(id string) *Subnet {
	if s := l.Subnet(id); s != nil {
		return s
	}
	return lists.First(l.Subnets, func(s *Subnet) bool { return s.Succeeds(id) })
}

// RemoveSubnet takes out a Subnet that is being deleted.
func (l *Layout) RemoveSubnet(s *Subnet) {
	l.Subnets = lists.Filter(l.Subnets, func(other *Subnet) bool { return other != s })
}
