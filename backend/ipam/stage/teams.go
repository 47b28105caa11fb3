package stage

import (
	"cmp"
	"net/netip"
	"slices"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// This file checks what a team's member writes. What a document said before stays allowed, as an operator of
// everything may have written that. The border keeps each refusal, and the transaction fails with the first.

// checkBorder refuses a Subnet that comes to lie in another team's network, or to withhold that team's addresses.
func (st *Subnets) checkBorder(r reshaped) {
	b, s := st.Allocator.Border, r.now
	if !b.Binds() {
		return
	}
	for _, id := range s.Predecessors() {
		if b.IsAnothers(id) && !r.before.Succeeds(id) {
			b.Forbid("Subnet %s cannot succeed Subnet %s, which is another team's", s.ID, id)
		}
	}
	if s.Space() == "" && (r.before.ID == "" || r.before.CIDR != s.CIDR || r.before.Space() != "") {
		st.Pools.checkAround(s)
	}
	for _, other := range st.Layout.Subnets {
		if !b.IsAnothers(other.ID) || other.Space() != s.Space() {
			continue
		}
		if other.CIDR.Overlaps(s.CIDR) && r.grows() {
			b.Forbid("Subnet %s would lie in the network of Subnet %s, which is another team's", s.ID, other.ID)
		}
		for _, router := range append([]netip.Addr{s.Gateway}, s.Nameservers...) {
			wasNamed := r.before.Space() == s.Space() &&
				(router == r.before.Gateway || slices.Contains(r.before.Nameservers, router))
			if !wasNamed && other.Pool.Contains(router) && st.Allocator.LookUp(s.Scoped(router)) == nil {
				b.Forbid("Subnet %s names %s, which is a free address of Subnet %s, and so another team's", s.ID, router, other.ID)
			}
		}
	}
}

// grows reports whether the Subnet has a network, or gives out an address, that it did not before.
func (r reshaped) grows() bool {
	if r.before.ID == "" || r.before.CIDR != r.now.CIDR || r.before.Space() != r.now.Space() {
		return true
	}
	for _, now := range r.now.Pool.Ranges() {
		isWithin := false
		for _, was := range r.before.Pool.Ranges() {
			isWithin = isWithin || was.Contains(now.From()) && was.Contains(now.To())
		}
		if !isWithin {
			return true
		}
	}
	return false
}

func (st *Pools) all() []*layout.Pool {
	pools, err := store.Select[layout.Pool](st.Tx.Peek(), nil)
	st.Tx.Fail(err)
	return pools
}

// checkAround refuses a Subnet in the network of another team's pool, unless it is in a smaller pool of its own team.
func (st *Pools) checkAround(s *layout.Subnet) {
	around := lists.Filter(st.all(), func(p *layout.Pool) bool { return p.Spec.Network().Overlaps(s.CIDR) })
	for _, p := range around {
		isOwnWithin := func(own *layout.Pool) bool {
			network := own.Spec.Network()
			return !st.Border.IsAnothers(own.ID) && network.Bits() > p.Spec.Network().Bits() && network.Bits() <= s.CIDR.Bits()
		}
		if st.Border.IsAnothers(p.ID) && !slices.ContainsFunc(around, isOwnWithin) {
			_ = st.Border.CheckPool(s.Namespace, p) // the border keeps the refusal
		}
	}
}

// checkBorder refuses a pool that comes to cover a network of another team's.
func (st *Pools) checkBorder(p *layout.Pool, before netip.Prefix) {
	network := p.Spec.Network()
	if !st.Border.Binds() || network == before {
		return
	}
	for _, other := range st.all() {
		if st.Border.IsAnothers(other.ID) && other.Spec.Network().Overlaps(network) {
			st.Border.Forbid("SubnetPool %s would overlap SubnetPool %s, which is another team's", p.ID, other.ID)
		}
	}
	for _, s := range st.Layout.Subnets {
		if st.Border.IsAnothers(s.ID) && s.Space() == "" && s.CIDR.Overlaps(network) && !s.CIDR.Overlaps(before) {
			st.Border.Forbid("SubnetPool %s would overlap Subnet %s, which is another team's", p.ID, s.ID)
		}
	}
}

// checkBorder refuses a template whose l3Layout comes to name another team's Subnet.
func (st *Templates) checkBorder(t *layout.Template, before []spec.LayoutEntry) {
	b := st.Pools.Border
	if !b.Binds() {
		return
	}
	for _, entry := range t.Spec.Layout {
		wasThere := slices.ContainsFunc(before, func(was spec.LayoutEntry) bool {
			return was.SubnetName == entry.SubnetName && was.Scope == entry.Scope
		})
		subnets, _ := st.Layout.SubnetsOf(entry, t, "") // a host's render says so if there is none
		isAllowed := func(s *layout.Subnet) bool { return b.Allows(t.Namespace, s) }
		if !wasThere && len(subnets) > 0 && !slices.ContainsFunc(subnets, isAllowed) {
			_ = b.CheckSubnet(t.Namespace, subnets[0]) // the border keeps the refusal
		}
	}
}

// checkBorder refuses an IPaddr for another team's address. Wanted is invalid for one that takes the next free address.
func (st *IPaddrs) checkBorder(row *state.IPaddr, s *layout.Subnet, wanted, had address.Scoped) error {
	b := st.Allocator.Border
	if !b.Binds() {
		return nil
	}
	// It may keep an address that an operator of everything gave it, but must not open that to every host.
	if wanted.Addr.IsValid() && wanted == had && !row.Spec.Shared {
		return nil
	}
	if err := b.CheckSubnet(row.Namespace, s); err != nil || !wanted.Addr.IsValid() {
		return err
	}
	held := cmp.Or(st.Allocator.LookUp(wanted), &allocator.HeldAddress{})
	if b.IsAnothers(held.Host) || b.IsAnothersPlan(held.Plan) {
		b.Forbid("%s belongs to %s, which is another team's", wanted, held.Holder())
		return b.Refusal()
	}
	return b.CheckAddress(row.Namespace, wanted, held.IPaddr)
}
