package adopt

import (
	"fmt"
	"slices"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/state"
)

// KeepExport makes the file in a host's export its effective one, and holds that file's addresses. It fails if one of
// them belongs to another host.
func (a *Adopter) KeepExport(h *state.Host, content string) error {
	file := state.File{Hash: state.Digest(content), Content: content, RenderedAt: a.Tx.Now}
	for _, placed := range netplan.Placements(content) {
		addr := placed.Address.Addr()
		if !addr.IsGlobalUnicast() || state.SlotWith(file.Slots, addr) != nil {
			continue
		}
		slot := state.Slot{Address: placed.Address, Interface: placed.Interface}
		if around := a.around(h, addr); len(around) > 0 {
			slot.Space = around[0].Space()
		}
		slot.Shared = a.Allocator.IsShared(slot.Scoped())
		if err := a.checkFree(h, slot); err != nil {
			return err
		}
		file.Slots = append(file.Slots, slot)
	}
	// A file whose secrets are masked cannot be given to a host. Its addresses are pinned all the same.
	if netplan.HasMask(content) || netplan.HasPlaceholder(content) {
		a.Adopt(h, a.Pins.OfHost(h))
		return nil
	}
	h.Status.Revision = 1
	h.Effective = &state.Revision{
		Row: store.Row{ID: state.RevisionID(h.ID, 1)}, Number: 1, EffectiveAt: a.Tx.Now, Cause: state.CauseExport, File: file,
	}
	a.Tx.Insert(h.Effective)
	a.Allocator.Record(h)
	h.PutStatus(a.Tx)
	return nil
}

func (a *Adopter) checkFree(h *state.Host, slot state.Slot) error {
	if err := a.Allocator.CheckBorder(h, a.Pins.OfHost(h), slot.Scoped()); err != nil {
		return err
	}
	held := a.Allocator.LookUp(slot.Scoped())
	if held == nil || slot.Shared {
		return nil
	}
	pin := a.Pins.Get(held.IPaddr)
	anothersPin := pin != nil && pin.Target != "" && !slices.Contains(h.Targets(), pin.Target)
	if anothersPin || held.Plan != "" || held.Host != "" && held.Host != h.ID {
		return fmt.Errorf("the file has %s, which belongs to %s; correct one of them, or if many hosts are to have it, "+
			"apply an IPaddr with shared: true", slot.Addr(), held.Holder())
	}
	return nil
}
