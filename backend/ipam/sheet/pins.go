package sheet

import (
	"slices"
	"strings"

	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// addPins pins each of a host's addresses that is not where the sheet has it already. Stored is nil for a new host.
func (b *Builder) addPins(batch *spec.Batch, h *sheetHost, stored *state.Host, pins []*state.IPaddr) {
	host := spec.Ref(spec.KindHost, h.id)
	var slots []state.Slot
	if stored != nil && stored.Effective != nil {
		slots = stored.Effective.Slots
	}
	used := lists.Map(pins, func(pin *state.IPaddr) string { return pin.Spec.SubnetRef })
	if stored != nil {
		used = append(used, stored.Status.Subnets...)
	}
	unlisted := lists.Filter(pins, func(pin *state.IPaddr) bool {
		return !slices.ContainsFunc(h.addresses, func(a sheetAddress) bool { return a.addr == pin.Addr() })
	})
	for _, a := range h.addresses {
		from := b.subnetOf(a, used)
		// A list of addresses has the routers too.
		if from == nil || stored == nil && len(h.nics) == 0 && !b.isForHosts(from, a) {
			continue
		}
		b.named[from.Scoped(a.addr)] = true
		pin := lists.First(pins, func(pin *state.IPaddr) bool { return pin.Addr() == a.addr })
		slot := state.SlotWith(slots, a.addr)
		if pin == nil {
			for _, old := range lists.Filter(unlisted, func(old *state.IPaddr) bool { return replaces(a, from, old, slots) }) {
				batch.Replaced = append(batch.Replaced, old.ID)
				unlisted = slices.DeleteFunc(unlisted, func(other *state.IPaddr) bool { return other == old })
			}
		}
		inPlace := slot != nil && !a.outOfBand && (a.iface == "" || a.iface == slot.Interface)
		if !inPlace {
			batch.IPaddrs = append(batch.IPaddrs, incoming(b, batch, spec.IPaddrs, a.place, pinDocument(host, a, from, pin)))
		}
	}
}

// replaces reports whether an address of the sheet stands where a pin does that the sheet no longer has.
func replaces(a sheetAddress, from *layout.Subnet, old *state.IPaddr, slots []state.Slot) bool {
	if old.Spec.OutOfBand != a.outOfBand || old.Addr().Is4() != a.addr.Is4() {
		return false
	}
	iface := old.Spec.Interface
	if slot := state.SlotWith(slots, old.Addr()); slot != nil && iface == "" {
		iface = slot.Interface
	}
	if a.outOfBand || iface != "" && iface == a.iface {
		return true
	}
	return (iface == "" || a.iface == "" || state.SlotWith(slots, old.Addr()) == nil) && old.Spec.SubnetRef == from.ID
}

// pinDocument returns the IPaddr for a host's address. Stored is the one that the address has already, or nil.
func pinDocument(
	host catalog.Ref, a sheetAddress, from *layout.Subnet, stored *state.IPaddr,
) *spec.Document[spec.IPaddr] {
	document := spec.NewDocument(spec.KindIPaddr, spec.PinID(host, a.addr), imported(), spec.IPaddr{Host: host.Name})
	if stored != nil && !stored.IsAdopted() {
		document = stored.Declared(spec.KindIPaddr)
	}
	pin := &document.Spec
	pin.SubnetRef, pin.WantedAddress, pin.OutOfBand = from.ID, a.addr.String(), a.outOfBand
	if a.iface != "" || a.mac != "" || a.outOfBand {
		pin.Host, pin.Interface, pin.MAC, pin.Key = host.Name, a.iface, a.mac, ""
	}
	describe(&document.Metadata, a.description)
	return document
}

func imported() map[string]string { return map[string]string{spec.SourceLabel: spec.SourceImported} }

// addReservation reserves an address, unless it has a holder already.
func (b *Builder) addReservation(batch *spec.Batch, a sheetAddress) {
	from := b.subnetOf(a, nil)
	if from == nil || b.named[from.Scoped(a.addr)] || !b.isForHosts(from, a) {
		return
	}
	addr := from.Scoped(a.addr)
	b.named[addr] = true
	id := spec.ID(a.namespace, "ip-"+spec.NameForScoped(addr))
	held := b.Allocator.LookUp(addr)
	if held != nil {
		own := b.Pins.Get(held.IPaddr)
		if own == nil || own.ID != id || own.Target != "" || own.Labels[spec.SourceLabel] != spec.SourceImported {
			b.sheet.warn(a.place, "%s belongs to %s already, which keeps it", addr, held.Holder())
			return
		}
	}
	reservation := spec.IPaddr{SubnetRef: from.ID, WantedAddress: a.addr.String(), Shared: a.isShared}
	document := spec.NewDocument(spec.KindIPaddr, id, imported(), reservation)
	describe(&document.Metadata, a.description)
	batch.IPaddrs = append(batch.IPaddrs, incoming(b, batch, spec.IPaddrs, a.place, document))
}

// isForHosts reports whether an address could be given out at all, and so needs a document.
func (b *Builder) isForHosts(from *layout.Subnet, a sheetAddress) bool {
	if !from.Admits(a.addr) {
		b.sheet.warn(a.place, "%s is the gateway, network or broadcast address of Subnet %s, so it needs no reservation",
			a.addr, from.ID)
	}
	return from.Admits(a.addr)
}

// subnetOf finds the Subnet of an address that is in use: the one whose ranges have it, or else the only one whose
// network does. It reports a problem, and returns nil, if there is no such one. Used holds the ids of
// the Subnets that its host is known to use.
func (b *Builder) subnetOf(a sheetAddress, used []string) *layout.Subnet {
	fits := lists.Filter(b.Layout.Subnets, func(s *layout.Subnet) bool {
		return s.CIDR.Contains(a.addr) && (a.space == nil || *a.space == s.Space()) &&
			(slices.Contains([]string{"", s.ID, s.Name, s.CIDR.String()}, a.subnet) || s.Succeeds(a.subnet))
	})
	// The space comes first, since two spaces can both have the address in their ranges.
	around := lists.Filter(b.Layout.Around(a.addr, a.namespace, used), func(s *layout.Subnet) bool {
		return slices.Contains(fits, s)
	})
	if len(around) > 0 {
		fits = around
	}
	for _, preferred := range []func(*layout.Subnet) bool{
		func(s *layout.Subnet) bool { return s.Pool.Contains(a.addr) && layout.InOneSpace(fits) },
		func(s *layout.Subnet) bool { return slices.Contains(used, s.ID) },
		func(s *layout.Subnet) bool { return s.Namespace == a.namespace },
		func(s *layout.Subnet) bool { return s.CIDR.Bits() == a.bits },
		func(s *layout.Subnet) bool {
			isNarrower := func(other *layout.Subnet) bool { return other.CIDR.Bits() > s.CIDR.Bits() }
			return layout.InOneSpace(fits) && !slices.ContainsFunc(fits, isNarrower)
		},
	} {
		if some := lists.Filter(fits, preferred); len(some) > 0 {
			fits = some
		}
	}
	wanted := strings.TrimSpace("Subnet " + a.subnet)
	if a.space != nil && *a.space != "" {
		wanted += " of the address space " + *a.space
	}
	switch {
	case len(fits) == 0:
		b.sheet.problem(a.place, columnAddress,
			"no %s has %s in its network; apply or import that Subnet first, or correct the row", wanted, a.addr)
	case len(fits) > 1:
		b.sheet.problem(a.place, columnAddress,
			"%s could belong to the Subnets %s; name one in a column subnet, or its space in a column vrf", a.addr,
			lists.Brief(layout.IDs(fits)))
	case a.bits >= 0 && a.bits != fits[0].CIDR.Bits():
		b.sheet.problem(a.place, columnAddress, "%s/%d would become /%d, as Subnet %s is; correct one of the two", a.addr,
			a.bits, fits[0].CIDR.Bits(), fits[0].ID)
	default:
		return fits[0]
	}
	return nil
}
