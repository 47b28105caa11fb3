package adopt

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Remove deletes an IPaddr that nobody asked to delete, and records why.
func (a *Adopter) Remove(row *state.IPaddr, why string) {
	change, err := catalog.Deletion(spec.Ref(spec.KindIPaddr, row.ID), row.Declared(spec.KindIPaddr))
	a.Tx.Fail(err)
	a.Allocator.ReleaseFromIPaddr(a.Layout.AddressOf(row))
	a.Pins.Delete(row)
	a.audit("delete", row, why, change.Diff)
}

// dropAbandoned removes the pins of addresses that a host brought along, and that neither it nor its files have now.
func (a *Adopter) dropAbandoned(h *state.Host, pins []*state.IPaddr) (kept []*state.IPaddr) {
	for _, pin := range pins {
		if pin.IsAdopted() && h.Confirmed() && !h.Runs(pin.Addr()) && state.SlotWith(h.Slots(), pin.Addr()) == nil {
			a.Remove(pin, fmt.Sprintf("IpamHost %s no longer has %s.", h.ID, pin.Address))
			continue
		}
		kept = append(kept, pin)
	}
	return kept
}

// Move removes the pins of the addresses that a host's effective file has, and that the next one drops.
// It reports whether there were any.
func (a *Adopter) Move(h *state.Host, next *state.File) (removed bool) {
	dropped := lists.Filter(h.Effective.Slots, func(slot state.Slot) bool {
		return state.SlotWith(next.Slots, slot.Addr()) == nil
	})
	if len(dropped) == 0 {
		return false
	}
	for _, pin := range a.Pins.OfHost(h) {
		if !pin.Spec.OutOfBand && state.SlotWith(dropped, pin.Addr()) != nil {
			a.Remove(pin, fmt.Sprintf("The new file of IpamHost %s does not have %s.", h.ID, pin.Address))
			removed = true
		}
	}
	return removed
}

// Leave frees what a deleted host has, and returns sentences that say what became of it. The addresses that its agent
// last reported stay reserved: the agent's token goes with the host, so nothing can say when the machine is off.
func (a *Adopter) Leave(h *state.Host) (notes []string) {
	var had, pinIDs, kept []string
	for _, slot := range lists.Filter(h.Slots(), func(slot state.Slot) bool { return !slot.Shared }) {
		had = append(had, slot.Addr().String())
	}
	running := a.running(h)
	for _, pin := range a.Pins.OfHost(h) {
		a.Remove(pin, fmt.Sprintf("IpamHost %s was deleted.", h.ID))
		pinIDs, had = append(pinIDs, pin.ID), append(had, pin.Address)
	}
	a.Allocator.Release(h)
	for _, addr := range slices.SortedFunc(maps.Keys(running), netip.Addr.Compare) {
		from := running[addr]
		if a.Allocator.LookUp(from.Scoped(addr)) != nil || a.Allocator.IsShared(from.Scoped(addr)) {
			continue
		}
		why := fmt.Sprintf("IpamHost %s was deleted while its agent reported this address.", h.ID)
		document := spec.NewDocument(spec.KindIPaddr, spec.PinID(h.Ref(), addr), map[string]string{spec.LeftByLabel: h.Name},
			spec.IPaddr{SubnetRef: from.ID, WantedAddress: addr.String()})
		document.Metadata.Annotations = map[string]string{spec.DescriptionAnnotation: why}
		a.create(document, from, why)
		kept = append(kept, addr.String())
	}

	if len(pinIDs) > 0 {
		slices.Sort(pinIDs)
		notes = append(notes, fmt.Sprintf("Its pins go with it: %s.", strings.Join(pinIDs, ", ")))
	}
	freed := lists.Filter(had, func(addr string) bool { return !slices.Contains(kept, addr) })
	if len(freed) > 0 {
		slices.Sort(freed)
		notes = append(notes, fmt.Sprintf("That frees %s.", strings.Join(slices.Compact(freed), ", ")))
	}
	if len(kept) > 0 {
		notes = append(notes, fmt.Sprintf("The machine may still be running, so what its agent reported stays reserved: %s. "+
			"Once it is off, run `holdfast delete ipaddr -n %s -l %s=%s`.", strings.Join(kept, ", "), h.Namespace,
			spec.LeftByLabel, h.Name))
	}
	return notes
}

// running returns the Subnet of each address that the host's agent last reported, where there is one.
func (a *Adopter) running(h *state.Host) map[netip.Addr]*layout.Subnet {
	running := map[netip.Addr]*layout.Subnet{}
	if h.Status.Agent == nil {
		return running
	}
	for _, found := range h.Status.Agent.Addresses {
		addr := found.Address.Addr()
		if from := a.subnetOf(h, addr); from != nil && !a.Allocator.IsForeign(h, from.Scoped(addr)) {
			running[addr] = from
		}
	}
	for _, slot := range h.SlotsInUse() {
		if from := a.Layout.Subnet(slot.Subnet); from != nil && h.Runs(slot.Addr()) {
			running[slot.Addr()] = from
		}
	}
	return running
}
