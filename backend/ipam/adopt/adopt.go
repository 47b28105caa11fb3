// Package adopt lets a host that is already running keep its addresses, and deals with its pins when it moves or
// leaves.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/google/uuid"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/render"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Adopter works within one transaction. A read that fails fails the transaction.
type Adopter struct {
	Ctx       context.Context
	Tx        *store.Tx
	Layout    *layout.Layout
	Allocator *allocator.Allocator
	Hosts     *state.Hosts
	Pins      *state.Pins
	Renderer  *render.Renderer
}

// Adopt pins each address that a joining host has in a known Subnet. It returns the host's pins as they are then, and
// one without an id for each such address that belongs to another host.
func (a *Adopter) Adopt(h *state.Host, pins []*state.IPaddr) []*state.IPaddr {
	pins = a.dropAbandoned(h, pins)
	a.withdrawFirstFile(h)
	brought := broughtBy(h)
	for _, found := range brought {
		addr := found.Address.Addr()
		from := a.subnetOf(h, addr)
		if from == nil || a.Allocator.IsShared(from.Scoped(addr)) {
			continue
		}
		alone := !slices.ContainsFunc(brought, func(other state.Assigned) bool {
			return other != found && from.CIDR.Contains(other.Address.Addr())
		})
		pinned := slices.ContainsFunc(pins, func(pin *state.IPaddr) bool { return pin.Addr() == addr })
		if !pinned {
			pin := a.pin(h, from, found, found.Configured || alone)
			if pin == nil {
				continue
			}
			pins = append(pins, pin)
			pinned = pin.ID != ""
		}
		if pinned {
			a.noteAdopted(h, from.Scoped(addr))
		}
	}
	return pins
}

// broughtBy returns the addresses that a host had before Holdfast, and that have not been pinned yet. Each is pinned
// once, so that a person can delete its pin.
func broughtBy(h *state.Host) (all []state.Assigned) {
	if h.RunsItsExport() {
		for _, slot := range h.Effective.Slots {
			if slot.Subnet == "" && !slot.Shared {
				all = append(all, state.Assigned{Address: slot.Address, Interface: slot.Interface, Configured: true})
			}
		}
	} else if h.Effective == nil {
		for _, text := range slices.Sorted(maps.Keys(h.Exported)) {
			addr := netip.MustParseAddr(text)
			all = append(all,
				state.Assigned{Address: netip.PrefixFrom(addr, addr.BitLen()), Interface: h.Exported[text], Configured: true})
		}
	}
	if h.IsJoining() {
		agent := h.Status.Agent
		all = append(all, lists.Filter(agent.Addresses, func(found state.Assigned) bool {
			return !slices.Contains(agent.Adopted, found.Address.Addr())
		})...)
	}
	return all
}

func (a *Adopter) noteAdopted(h *state.Host, addr address.Scoped) {
	if agent := h.Status.Agent; agent != nil && !slices.Contains(agent.Adopted, addr.Addr) {
		agent.Adopted = append(agent.Adopted, addr.Addr)
	}
	if !h.RunsItsExport() {
		return
	}
	slot, held := state.SlotWith(h.Effective.Slots, addr.Addr), a.Allocator.LookUp(addr)
	if slot != nil && slot.Subnet == "" && held != nil {
		slot.Subnet, slot.Space = held.Subnet, addr.Space
		a.Tx.Put(h.Effective)
	}
}

// around returns the Subnets that an address on a host could belong to.
func (a *Adopter) around(h *state.Host, addr netip.Addr) []*layout.Subnet {
	around := a.Layout.Around(addr, h.Namespace, h.Status.Subnets)
	if len(around) > 1 && h.Status.Subnets == nil {
		_, used := a.Renderer.Sketch(h)
		return a.Layout.Around(addr, h.Namespace, used)
	}
	return around
}

// subnetOf returns the Subnet of an address on a host. It returns nil if there is none, or if the space is not known.
func (a *Adopter) subnetOf(h *state.Host, addr netip.Addr) *layout.Subnet {
	around := a.around(h, addr)
	if len(around) == 0 || !layout.InOneSpace(around) || !around[0].Admits(addr) {
		return nil
	}
	if held := a.Allocator.LookUp(around[0].Scoped(addr)); held != nil && held.Subnet != "" {
		return a.Layout.Subnet(held.Subnet)
	}
	return around[0]
}

// pin makes an address the host's. It takes over a mere reservation only if the address is surely the host's own, and
// not a virtual one that the host has for now. It returns nil where it leaves the address alone.
func (a *Adopter) pin(h *state.Host, from *layout.Subnet, found state.Assigned, surelyOwn bool) *state.IPaddr {
	addr := found.Address.Addr()
	wanted := spec.IPaddr{SubnetRef: from.ID, WantedAddress: addr.String(), Host: h.Name, Interface: found.Interface}
	held := cmp.Or(a.Allocator.LookUp(from.Scoped(addr)), &allocator.HeldAddress{})
	reservation := a.Pins.Get(held.IPaddr)
	switch {
	case held.Plan != "", held.Host != h.ID && !a.Allocator.Border.Allows(h.Namespace, from):
		return nil
	case held.Host == "" && a.Allocator.Border.Parts(h.Namespace, held.IPaddr):
		return nil
	case held.Host == "" && reservation != nil && found.Configured && a.isStray(reservation):
		a.Remove(reservation, fmt.Sprintf("Its host does not exist, and IpamHost %s has its address.", h.ID))
	case held.Host != "" && held.Host != h.ID, reservation != nil && reservation.Target != "":
		contested := &state.IPaddr{Address: addr.String()}
		contested.Spec, contested.Labels = wanted, map[string]string{spec.SourceLabel: spec.SourceAdopted}
		return contested
	case reservation != nil && reservation.HasLabel(spec.LeftByLabel):
		a.Remove(reservation, fmt.Sprintf("IpamHost %s has its address.", h.ID))
	case reservation != nil && surelyOwn && reservation.Namespace == h.Namespace:
		reservation.Target = h.ID
		a.Pins.Put(reservation)
		a.audit("update", reservation, fmt.Sprintf("It now pins %s to IpamHost %s, which has it.", addr, h.ID), "")
		return reservation
	case reservation != nil:
		return nil
	}
	labels := map[string]string{spec.SourceLabel: spec.SourceAdopted}
	document := spec.NewDocument(spec.KindIPaddr, spec.PinID(h.Ref(), addr), labels, wanted)
	return a.create(document, from, fmt.Sprintf("IpamHost %s had %s when it joined.", h.ID, addr))
}

// isStray reports whether an import pinned an address to a host that has not come. Its list may have another name for
// it.
func (a *Adopter) isStray(pin *state.IPaddr) bool {
	return pin.HasLabel(spec.SourceLabel) && pin.Target != "" && len(a.Hosts.Load(a.Hosts.At(pin.Target))) == 0
}

func (a *Adopter) create(document *spec.Document[spec.IPaddr], from *layout.Subnet, why string) *state.IPaddr {
	if a.Pins.Get(spec.ID(document.Metadata.Namespace, document.Metadata.Name)) != nil {
		document.Metadata.Name += "-" + uuid.NewString()[:8]
	}
	row := &state.IPaddr{Address: document.Spec.WantedAddress}
	change := row.Update(a.Tx, document, false)
	row.Target = row.DeclaredTarget()
	a.Pins.Put(row)
	a.Allocator.HoldForIPaddr(from.Scoped(row.Addr()), row.ID, from.ID)
	a.audit("create", row, why, change.Diff)
	return row
}

func (a *Adopter) audit(action string, row *state.IPaddr, detail, diff string) {
	object := spec.Ref(spec.KindIPaddr, row.ID).String()
	audit.Write(a.Ctx, a.Tx, audit.Event{Action: action, Object: object, Detail: detail, Diff: diff})
}

// withdrawFirstFile drops a first file that the host has never run, if it has an address that another host does run.
// Two hosts that were declared before their agents started can each have been given the other's address. Neither could
// then keep its own, since an effective file holds its addresses until another is approved.
func (a *Adopter) withdrawFirstFile(h *state.Host) {
	if !h.IsJoining() || h.Status.Revision != 1 || h.Effective.Cause != state.CauseFirstRender {
		return
	}
	for _, slot := range h.Effective.Slots {
		mark := a.Allocator.ReportedBeside(h, slot.Scoped())
		if mark == nil || slot.Shared {
			continue
		}
		detail := fmt.Sprintf("The host has never run its first file, whose address %s is %s.", slot.Addr(), mark.Role())
		audit.Write(a.Ctx, a.Tx, audit.Event{Action: "withdraw-netplan", Object: h.Ref().String(), Detail: detail})
		a.Tx.Delete(h.Effective)
		h.Effective, h.Status.Candidate, h.Status.Revision = nil, nil, 0
		h.Status.ClearRollback()
		a.Allocator.Record(h)
		return
	}
}
