package stage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// claim checks that an IPaddr may have an address that it names, and takes that from an IPaddr which gives way.
// The Subnet is nil for a shared address that names none.
func (st *IPaddrs) claim(row *state.IPaddr, s *layout.Subnet, addr, had address.Scoped) (notes []string, _ error) {
	if err := st.checkPlace(row, s, addr, had); err != nil {
		return nil, err
	}
	held := cmp.Or(st.Allocator.LookUp(addr), &allocator.HeldAddress{})
	other := st.Pins.Get(held.IPaddr)
	if other != nil && other.ID == row.ID {
		other = nil
	}
	// An export's IPaddr for a bond or a bridge may not say whose it is. The host's file does.
	if holder := st.holderOf(held); row.Target == "" && !row.Spec.Shared && holder != nil {
		if holder.Exported[held.Address] != "" && holder.Namespace == row.Namespace {
			row.Target = holder.ID
		}
	}
	own := st.Hosts.At(row.Target)
	switch {
	case other != nil && !st.givesWay(other, own):
		return nil, fmt.Errorf("%s belongs to IPaddr %s; choose another address, or delete that", addr, held.IPaddr)
	case held.Plan != "" && (row.Target != "" || row.Spec.Shared):
		return nil, fmt.Errorf("%s belongs to plan %s, so no host can have it; choose another address", addr, held.Plan)
	case held.Host != "" && !slices.Contains(own, held.Host) && (!row.Spec.Shared || held.Key != ""):
		return nil, fmt.Errorf("%s belongs to IpamHost %s; choose another address, or name that host in spec.host", addr,
			held.Host)
	case held.Subnet != "" && held.Subnet != row.Spec.SubnetRef && held.Host != "":
		return nil, fmt.Errorf("%s was given out by Subnet %s; name that in subnetRef", addr, held.Subnet)
	}
	if row.Target != "" && held.Host == "" && addr != had {
		if mark := st.markAgainst(addr, own); mark != nil {
			return nil, fmt.Errorf("%s is %s; choose another address", addr, mark.Role())
		}
	}
	if other == nil {
		return nil, nil
	}
	st.Pins.Delete(other)
	note := fmt.Sprintf("It takes the place of IPaddr %s.", other.ID)
	if other.HasLabel(spec.LeftByLabel) {
		note += fmt.Sprintf(" Make sure that the deleted host %s is off.", other.Labels[spec.LeftByLabel])
	}
	return []string{note}, nil
}

func (st *IPaddrs) holderOf(held *allocator.HeldAddress) *state.Host {
	if held.Host == "" {
		return nil
	}
	return st.Hosts.Find(held.Host)
}

// checkPlace fails if an address is not one that a host can have from a Subnet.
func (st *IPaddrs) checkPlace(row *state.IPaddr, s *layout.Subnet, addr, had address.Scoped) error {
	if giving := st.Layout.SubnetGiving(addr); giving != nil && giving != s {
		return fmt.Errorf("%s is in the ranges of Subnet %s; name that in subnetRef", addr, giving.ID)
	}
	if s == nil {
		return nil
	}
	if !s.Admits(addr.Addr) {
		return fmt.Errorf("%s is not a host address of Subnet %s (%s); correct the address or subnetRef", addr, s.ID, s.CIDR)
	}
	role := st.Allocator.Withheld(s, addr.Addr)
	if role != "" && !strings.HasPrefix(role, layout.NameServerRole) && row.Target != "" && addr != had {
		return fmt.Errorf("%s is %s; choose another address", addr, role)
	}
	return nil
}

// givesWay reports whether an IPaddr that Holdfast made leaves its address to one that a person wrote for some hosts.
func (st *IPaddrs) givesWay(other *state.IPaddr, hosts []string) bool {
	if other.Spec.Shared || !other.HasLabel(spec.SourceLabel) && !other.HasLabel(spec.LeftByLabel) {
		return false
	}
	return other.Target == "" || slices.ContainsFunc(st.Hosts.At(other.Target), func(id string) bool {
		return slices.Contains(hosts, id)
	})
}

// markAgainst returns a mark that keeps an address from some hosts, or nil. A person may name one that only rests.
func (st *IPaddrs) markAgainst(addr address.Scoped, hosts []string) *allocator.Mark {
	return lists.First(st.Allocator.MarksAt(addr), func(mark *allocator.Mark) bool {
		return mark.Withholds() && !slices.Contains(hosts, mark.Host)
	})
}

// checkUnshared fails while hosts have an address as a shared one.
func (st *IPaddrs) checkUnshared(addr address.Scoped) error {
	users := lists.Filter(st.Allocator.MarksAt(addr), func(m *allocator.Mark) bool { return m.Reason == allocator.Shared })
	if len(users) == 0 {
		return nil
	}
	return fmt.Errorf("%s is in the files of %s; take it out of those first", addr,
		lists.Brief(lists.Map(users, func(m *allocator.Mark) string { return m.Host })))
}
