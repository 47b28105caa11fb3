// Package stage checks an apply's documents against the stored state, and puts their rows. It also deletes objects.
// Each type here works within one transaction, and a read that fails fails that transaction.
package stage

import (
	"net/netip"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Subnets stages and deletes Subnets.
type Subnets struct {
	Tx        *store.Tx
	Layout    *layout.Layout
	Allocator *allocator.Allocator
	Jobs      *state.Jobs
	Pools     *Pools
}

// queueHosts queues the hosts that can use a Subnet. Any host can use one of the default namespace.
func (st *Subnets) queueHosts(s *layout.Subnet) {
	st.Tx.BumpGuard(state.LayoutGuard)
	if s.Namespace == manifest.DefaultNamespace {
		st.Jobs.AddNamespace("")
		return
	}
	st.Jobs.AddNamespace(s.Namespace)
}

// Stage puts Subnets. It checks for overlaps only once all are in place, so that one apply can move a border.
func (st *Subnets) Stage(all []*spec.Incoming[spec.Subnet], force bool) (changes []catalog.Change) {
	var saved []*spec.Incoming[spec.Subnet]
	// Those with a CIDR of their own go first, so that no block is cut from under them.
	ordered := append(lists.Filter(all, func(in *spec.Incoming[spec.Subnet]) bool { return in.Body.Spec.CIDR != "" }),
		lists.Filter(all, func(in *spec.Incoming[spec.Subnet]) bool { return in.Body.Spec.CIDR == "" })...)
	for _, in := range ordered {
		body := in.Body
		if body.Spec.CIDR == "" {
			if err := st.Pools.fill(spec.IDOf(in), &body.Spec); err != nil {
				in.Problem("spec.subnetPoolRef", "%v", err)
				continue
			}
			if _, ok := body.Spec.Check(in.Document); !ok {
				continue
			}
		}
		change := st.saveSubnet(&body, force, in.Document)
		changes = append(changes, change)
		if change.Action != catalog.Unchanged {
			saved = append(saved, in)
		}
	}
	for _, in := range saved {
		st.checkNeighbors(st.Layout.Subnet(spec.IDOf(in)), in.Document)
	}
	return changes
}

func (st *Subnets) saveSubnet(body *spec.Document[spec.Subnet], force bool, source *manifest.Document) catalog.Change {
	s := st.Layout.Subnet(spec.ID(body.Metadata.Namespace, body.Metadata.Name))
	if s == nil {
		s = &layout.Subnet{}
	}
	before := s.Subnet
	change := s.Update(st.Tx, body, force)
	if change.Action == catalog.Unchanged {
		return change
	}
	st.Tx.Fail(s.Parse())
	if change.Action == catalog.Updated {
		lost := st.lostBy(s, before)
		if len(lost) > 0 {
			source.Problem("spec",
				"it would no longer hold %s; keep them in its ranges, or move their holders to another Subnet first",
				lists.Brief(lost))
		}
	}
	st.Tx.Insert(s)
	if change.Action == catalog.Created {
		st.Layout.AddSubnet(s)
	}
	st.Allocator.Reshape(s)
	st.queueHosts(s)
	return change
}

// lostBy names the addresses that were given from a Subnet, and that its new spec leaves out.
func (st *Subnets) lostBy(s *layout.Subnet, before address.Subnet) (lost []string) {
	for _, held := range st.Allocator.HeldIn(before.CIDR) {
		addr := netip.MustParseAddr(held.Address)
		if held.Subnet == s.ID && (!s.Admits(addr) || before.Pool.Contains(addr) && !s.Pool.Contains(addr)) {
			lost = append(lost, held.Address+" ("+held.Holder()+")")
		}
	}
	return lost
}

func (st *Subnets) checkNeighbors(s *layout.Subnet, source *manifest.Document) {
	for _, other := range st.Layout.Subnets {
		if other == s || !other.CIDR.Overlaps(s.CIDR) {
			continue
		}
		if shared, ok := s.Pool.Overlap(other.Pool); ok {
			source.Problem("spec.cidr", "both it and Subnet %s would give out %s; part them with includeRanges or excludeRanges",
				other.ID, address.FormatRange(shared))
		} else if s.Pool.Contains(other.Gateway) {
			source.Warn("spec.cidr", "it gives out %s, the gateway of Subnet %s; add that to excludeRanges", other.Gateway,
				other.ID)
		} else if other.Pool.Contains(s.Gateway) {
			source.Warn("spec.gateway", "Subnet %s gives this address out; add it to that Subnet's excludeRanges", other.ID)
		}
	}
}

// Delete removes one object, or says why it must stay.
func (st *Subnets) Delete(ref catalog.Ref) (catalog.Change, error) {
	s := st.Layout.Subnet(spec.ID(ref.Namespace, ref.Name))
	if s == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	emptied := &layout.Subnet{Stored: s.Stored}
	held := st.lostBy(emptied, s.Subnet)
	if len(held) > 0 {
		return catalog.Change{}, fault.New(fault.Refused,
			"%s still holds %s; delete their holders, or move them to another Subnet first", ref, lists.Brief(held))
	}
	st.Allocator.Forget(s)
	st.Tx.Delete(s)
	st.queueHosts(s)
	return catalog.Deletion(ref, s.Declared(ref.Kind))
}
