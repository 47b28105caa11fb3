package review

import (
	"fmt"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/state"
)

func (f *Files) rollbackTarget(h *state.Host, number int) (*state.Revision, error) {
	earlier, err := store.Get[state.Revision](f.Tx, state.RevisionID(h.ID, number))
	switch {
	case err != nil:
		return nil, err
	case earlier == nil && h.Status.Revision < 2:
		return nil, fault.New(fault.Refused, "IpamHost %s has no earlier file to go back to", h.ID)
	case earlier == nil:
		return nil, fault.New(fault.NotFound, "IpamHost %s has no revision %d; `holdfast host history` lists them", h.ID,
			number)
	case earlier.Hash == h.Effective.Hash && !h.Reverted() && !h.Drifted():
		return nil, fault.New(fault.Conflict, "revision %d of IpamHost %s is the same as its effective file", number, h.ID)
	}
	pins := f.Pins.OfHost(h)
	for _, slot := range earlier.Slots {
		if err := f.checkStillAvailable(h, pins, slot); err != nil {
			return nil, fault.New(fault.Refused,
				"IpamHost %s cannot go back to revision %d: %v; undo the change in its template instead", h.ID, number, err)
		}
	}
	return earlier, nil
}

// checkStillAvailable fails if the host cannot have an address of an earlier file again.
func (f *Files) checkStillAvailable(h *state.Host, pins []*state.IPaddr, slot state.Slot) error {
	addr := slot.Scoped()
	if err := f.Allocator.CheckBorder(h, pins, addr); err != nil {
		return err
	}
	if slot.Shared && f.Allocator.IsShared(addr) {
		return nil
	}
	if slot.Subnet != "" {
		from := f.Layout.Subnet(slot.Subnet)
		giving := f.Layout.SubnetGiving(addr)
		if from == nil || from.Space() != slot.Space || !from.Admits(addr.Addr) || giving != nil && giving != from {
			return fmt.Errorf("%s is no longer in Subnet %s", addr, slot.Subnet)
		}
		for _, end := range address.Reserved(slot.Address) {
			held := f.Allocator.LookUp(from.Scoped(end))
			if held != nil && slot.Address.Masked() != from.CIDR {
				return fmt.Errorf("%s, an end of its network %s, belongs to %s", end, slot.Address.Masked(), held.Holder())
			}
		}
	}
	return f.Allocator.CheckClaim(h, pins, addr)
}
