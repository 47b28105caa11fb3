package allocator

import (
	"fmt"
	"net/netip"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
)

// HoldForHost makes slots the addresses that a host holds, and frees its others.
func (a *Allocator) HoldForHost(h *state.Host, slots []state.Slot) {
	for _, slot := range slots {
		was := state.SlotWith(h.Held, slot.Addr())
		if was == nil || was.Key != slot.Key || was.Subnet != slot.Subnet {
			a.giveToHost(h.ID, slot)
		}
	}
	for _, was := range h.Held {
		if state.SlotWith(slots, was.Addr()) == nil {
			a.assign(was.Addr(), func(held *HeldAddress) {
				held.Host = ""
				held.Key = ""
			})
		}
	}
	h.Held = slots
	a.PutBack()
}

func (a *Allocator) giveToHost(host string, slot state.Slot) {
	a.assign(slot.Addr(), func(held *HeldAddress) {
		// A render has checked this already. It is checked again as the last defense against one address on two hosts.
		if held.Host != "" && held.Host != host || held.Plan != "" {
			a.tx.Fail(fmt.Errorf("%s was about to be given to %s, and belongs to %s", held.Address, host, held.Holder()))
		}
		held.Host = host
		held.Key = slot.Key
		if held.IPaddr == "" {
			held.Subnet = slot.Subnet
		}
	})
}

// CheckClaim fails if an address is not a host's to take. The pins are the IPaddrs that point at the host.
func (a *Allocator) CheckClaim(host string, pins []*state.IPaddr, addr netip.Addr) error {
	held := a.LookUp(addr)
	if held == nil || held.Host == host {
		return nil
	}
	pinned := slices.ContainsFunc(pins, func(pin *state.IPaddr) bool { return pin.Address == held.Address })
	if pinned && held.Host == "" && held.Plan == "" {
		return nil
	}
	return fmt.Errorf("%s belongs to %s", addr, held.Holder())
}

// HoldForIPaddr records that an IPaddr holds an address of a Subnet.
func (a *Allocator) HoldForIPaddr(addr netip.Addr, ipaddr, subnet string) {
	a.assign(addr, func(held *HeldAddress) {
		held.IPaddr = ipaddr
		held.Subnet = subnet
	})
}

// ReleaseFromIPaddr takes an address from its IPaddr. It returns the host that goes on holding it, or "".
func (a *Allocator) ReleaseFromIPaddr(addr netip.Addr) (host string) {
	a.assign(addr, func(held *HeldAddress) {
		host = held.Host
		held.IPaddr = ""
		if held.Host == "" {
			held.Subnet = "" // an address that only a plan holds belongs to no Subnet
		}
	})
	return host
}

// HeldByPlan returns the addresses that a plan holds.
func HeldByPlan(r store.Reader, plan string) ([]netip.Addr, error) {
	// The second condition lets SQLite use the partial index.
	rows, err := store.Find[HeldAddress](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("plan = ? AND plan != ''", plan)
	})
	return lists.Map(rows, (*HeldAddress).Addr), err
}

// HoldForPlan changes the addresses that a plan holds, from those that it had to those that it wants.
func (a *Allocator) HoldForPlan(plan string, had, wanted []netip.Addr) error {
	for _, addr := range had {
		if !slices.Contains(wanted, addr) {
			a.assign(addr, func(held *HeldAddress) { held.Plan = "" })
		}
	}
	for _, addr := range wanted {
		held := a.LookUp(addr)
		if held != nil && held.Plan == plan {
			continue
		}
		if held != nil && (held.Plan != "" || held.Host != "" || a.isPin(held.IPaddr)) {
			return fmt.Errorf("%s belongs to %s; choose an address that nothing has", addr, held.Holder())
		}
		a.assign(addr, func(held *HeldAddress) { held.Plan = plan })
	}
	return nil
}

// isPin reports whether an IPaddr points at a host.
func (a *Allocator) isPin(ipaddr string) bool {
	row, err := store.Get[state.IPaddr](a.tx, ipaddr)
	a.tx.Fail(err)
	return row != nil && row.Target != ""
}
