// Package stage checks an apply's documents against the stored state, and puts their rows. It also deletes objects.
// Each type here works within one transaction, and a read that fails fails that transaction.
package stage

import (
	"cmp"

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
	Hosts     *state.Hosts
	Pins      *state.Pins

	// changed holds the ids of the Subnets that the transaction has saved.
	changed map[string]bool
}

// queueHosts queues the hosts that depend on a Subnet. Any host can use one of the default namespace.
func (st *Subnets) queueHosts(s *layout.Subnet) {
	st.Tx.BumpGuard(state.LayoutGuard)
	if s.Namespace == manifest.DefaultNamespace {
		st.Jobs.AddDependents("", layout.ChangeOf(s))
		return
	}
	st.Jobs.AddDependents(s.Namespace, layout.ChangeOf(s))
}

// Stage puts Subnets. It checks for overlaps only once all are in place, so that one apply can move a border.
func (st *Subnets) Stage(all []*spec.Incoming[spec.Subnet], force bool) (changes []catalog.Change) {
	type savedSubnet struct {
		reshaped
		document *manifest.Document
		change   int
	}
	var saved []savedSubnet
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
		needsFormat2(st.Tx, in.Document, "spec.addressSpace", body.Spec.AddressSpace != "")
		needsFormat2(st.Tx, in.Document, "spec.vlanId", body.Spec.VLAN != 0)
		needsFormat2(st.Tx, in.Document, "spec.mtu", body.Spec.MTU != 0)
		before := *cmp.Or(st.Layout.Subnet(spec.IDOf(in)), &layout.Subnet{})
		change := st.saveSubnet(&body, force)
		changes = append(changes, change)
		if change.Action != catalog.Unchanged {
			saved = append(saved, savedSubnet{reshaped{before, st.Layout.Subnet(spec.IDOf(in))}, in.Document, len(changes) - 1})
		}
	}
	for _, s := range saved {
		st.checkBorder(s.reshaped)
		st.checkNeighbors(s.now, s.document)
		if s.before.ID != "" {
			notes, lost := st.handOver(s.reshaped)
			changes[s.change].Notes = notes
			refuseLoss(s.document, lost)
		}
	}
	return changes
}

func (st *Subnets) saveSubnet(body *spec.Document[spec.Subnet], force bool) catalog.Change {
	s := st.Layout.Subnet(spec.ID(body.Metadata.Namespace, body.Metadata.Name))
	if s == nil {
		s = &layout.Subnet{}
	}
	// Holdfast wrote this annotation, so a file that lacks it does not remove it.
	_, restated := body.Metadata.Annotations[spec.SucceedsAnnotation]
	if ids := s.Annotations[spec.SucceedsAnnotation]; ids != "" && !restated {
		body.Metadata.Annotations = withSuccession(body.Metadata.Annotations, ids)
	}
	change := s.Update(st.Tx, body, force)
	if change.Action == catalog.Unchanged {
		return change
	}
	if change.Action != catalog.Created {
		st.queueHosts(s) // for its addresses as they were
	}
	st.Tx.Fail(s.Parse())
	if st.changed == nil {
		st.changed = map[string]bool{}
	}
	st.changed[s.ID] = true
	st.Tx.Insert(s)
	if change.Action == catalog.Created {
		st.Layout.AddSubnet(s)
	}
	st.Allocator.Reshape(s)
	st.queueHosts(s)
	return change
}

func (st *Subnets) checkNeighbors(s *layout.Subnet, source *manifest.Document) {
	for _, other := range st.Layout.Subnets {
		if other == s || !other.CIDR.Overlaps(s.CIDR) || other.Space() != s.Space() {
			continue
		}
		if shared, ok := s.Pool.Overlap(other.Pool); ok {
			source.Problem("spec.cidr", "both it and Subnet %s would give out %s; part them with includeRanges or "+
				"excludeRanges, give one an addressSpace, or join them with `holdfast subnet merge`",
				other.ID, address.FormatRange(shared))
		}
	}
	if s.Gateway.IsValid() {
		if held := st.Allocator.LookUp(s.Scoped(s.Gateway)); held != nil && held.Host != "" {
			source.Warn("spec.gateway", "%s belongs to %s; check that this is the router", s.Gateway, held.Holder())
		}
	}
}

// Delete removes one object, or says why it must stay.
func (st *Subnets) Delete(ref catalog.Ref) (catalog.Change, error) {
	s := st.Layout.Subnet(spec.ID(ref.Namespace, ref.Name))
	if s == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	// The guard covers other transactions. This one may have freed or taken addresses itself, as an apply that prunes has.
	st.Tx.ReadGuard(state.AddressesGuard)
	held, err := store.Select[allocator.HeldAddress](st.Tx.Peek(), store.Match{"subnet": s.ID})
	if err != nil {
		return catalog.Change{}, err
	}
	holders := lists.Map(held, func(a *allocator.HeldAddress) string { return a.Address + " (" + a.Holder() + ")" })
	if len(holders) > 0 {
		return catalog.Change{}, fault.New(fault.Refused,
			"%s still holds %s; delete their holders, or move them to another Subnet first", ref, lists.Brief(holders))
	}
	st.remove(s)
	return catalog.Deletion(ref, s.Declared(ref.Kind))
}

func (st *Subnets) remove(s *layout.Subnet) {
	st.Allocator.Forget(s)
	st.Layout.RemoveSubnet(s)
	st.Tx.Delete(s)
	st.queueHosts(s)
}
