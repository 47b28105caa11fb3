package stage

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// reshaped is a Subnet that an apply has changed or a merge has removed, with what it was before.
type reshaped struct {
	before layout.Subnet
	// now is nil for a Subnet that is gone.
	now *layout.Subnet
}

// keeps reports whether the Subnet still has an address that was given from it.
func (r reshaped) keeps(addr netip.Addr) bool {
	if r.now == nil || r.now.Space() != r.before.Space() || !r.now.Admits(addr) {
		return false
	}
	return r.now.Pool.Contains(addr) || !r.before.Pool.Contains(addr)
}

// hasSameAddresses reports whether the change is only to labels, a VLAN or the like.
func (r reshaped) hasSameAddresses() bool {
	return r.now != nil && r.now.Space() == r.before.Space() && r.now.CIDR == r.before.CIDR &&
		r.now.Gateway == r.before.Gateway && slices.Equal(r.now.Pool.Ranges(), r.before.Pool.Ranges())
}

// handOver gives each address that a Subnet no longer has to the Subnet that has it now, as after a split.
// It names the addresses that none has, and returns sentences about the others.
func (st *Subnets) handOver(r reshaped) (notes, lost []string) {
	defer st.restRouters(r.before)
	if r.hasSameAddresses() {
		return nil, nil // and a fleet's worth of holders need not be read
	}
	held := st.Allocator.HeldIn(r.before.Space(), r.before.CIDR)
	hosts := st.Hosts.Load(slices.Compact(slices.Sorted(slices.Values(
		lists.Map(held, func(a *allocator.HeldAddress) string { return a.Host })))))
	moved := map[*layout.Subnet]int{}
	for _, a := range held {
		if a.Subnet != r.before.ID || r.keeps(a.Addr()) {
			continue
		}
		heir := st.heirOf(r, a.Scoped())
		if heir == nil || !state.IsFormat2(st.Tx) {
			lost = append(lost, a.Address+" ("+a.Holder()+")")
			continue
		}
		moved[heir]++
		st.move(a, heir)
	}
	for _, heir := range lists.Filter(st.Layout.Subnets, func(s *layout.Subnet) bool { return moved[s] > 0 }) {
		st.noteSuccession(heir, &r.before)
		notes = append(notes, fmt.Sprintf("Subnet %s takes over %d of its addresses, and their holders keep them.", heir.ID,
			moved[heir]))
	}
	// The hosts keep the old mask until their new files are approved, and its ends must stay free until then.
	st.Allocator.Prefetch(hosts)
	for _, h := range hosts {
		st.Allocator.Record(h)
	}
	return notes, lost
}

func (st *Subnets) restRouters(former layout.Subnet) {
	for _, router := range append([]netip.Addr{former.Gateway}, former.Nameservers...) {
		if router.IsValid() && st.Allocator.LookUp(former.Scoped(router)) == nil {
			st.Allocator.Rest(former.Scoped(router))
		}
	}
}

// heirOf returns the Subnet that gives an address out now. One that was never in the ranges may also go to a Subnet
// that only has it in its network.
func (st *Subnets) heirOf(r reshaped, addr address.Scoped) *layout.Subnet {
	heir := st.Layout.SubnetGiving(addr)
	if heir == nil && !r.before.Pool.Contains(addr.Addr) {
		heir = lists.First(st.Layout.Subnets, func(s *layout.Subnet) bool {
			return s.Space() == addr.Space && s.Admits(addr.Addr) && st.changed[s.ID]
		})
	}
	return heir
}

func (st *Subnets) move(a *allocator.HeldAddress, heir *layout.Subnet) {
	if pin := st.Pins.Get(a.IPaddr); pin != nil {
		pin.Spec.SubnetRef, pin.Updated = heir.ID, st.Tx.Now
		pin.Generation++
		st.Pins.Put(pin)
		st.Allocator.HoldForIPaddr(a.Scoped(), pin.ID, heir.ID)
	}
	if a.Host == "" {
		return
	}
	h := st.Hosts.Find(a.Host)
	h.MoveToSubnet(a.Scoped(), heir.ID)
	if h.Effective != nil {
		st.Tx.Put(h.Effective)
	}
	h.PutStatus(st.Tx)
}

// noteSuccession lets the templates that name a Subnet go on serving the hosts that its heir has now.
func (st *Subnets) noteSuccession(heir, former *layout.Subnet) {
	ids := slices.Concat(heir.Predecessors(), former.Predecessors(), []string{former.ID})
	heir.Annotations = withSuccession(heir.Annotations, succession(heir.ID, ids))
	st.Tx.Insert(heir)
	st.queueHosts(heir)
}

// succession writes a Subnet's predecessors as its annotation has them.
func succession(heir string, ids []string) string {
	others := lists.Filter(ids, func(id string) bool { return id != heir })
	slices.Sort(others)
	return strings.Join(slices.Compact(others), " ")
}

func refuseLoss(document *manifest.Document, lost []string) {
	if len(lost) > 0 {
		document.Problem("spec", "it would no longer hold %s; keep them in its ranges, apply it together with a Subnet "+
			"that has them as host addresses, or move their holders first", lists.Brief(lost))
	}
}

func withSuccession(annotations map[string]string, ids string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, annotations)
	all[spec.SucceedsAnnotation] = ids
	return all
}
