package allocator

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// holdForHost makes slots the addresses that a host holds, and frees its others.
func (a *Allocator) holdForHost(h *state.Host, slots []state.Slot) {
	isOwn := func(slot state.Slot) bool { return !slot.Shared }
	had, own := lists.Filter(h.Held, isOwn), lists.Filter(slots, isOwn)
	for _, slot := range own {
		was := state.SlotAt(had, slot.Scoped())
		if was == nil || was.Key != slot.Key || was.Subnet != slot.Subnet {
			a.giveToHost(h.ID, slot)
		}
	}
	for _, was := range had {
		if state.SlotAt(own, was.Scoped()) != nil {
			continue
		}
		freed := a.assign(was.Scoped(), func(held *HeldAddress) {
			held.Host = ""
			held.Key = ""
		})
		if freed && state.SlotAt(h.Used, was.Scoped()) != nil {
			a.Rest(was.Scoped())
		}
	}
	h.Held = slots
	a.PutBack()
}

func (a *Allocator) giveToHost(host string, slot state.Slot) {
	a.assign(slot.Scoped(), func(held *HeldAddress) {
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
func (a *Allocator) CheckClaim(h *state.Host, pins []*state.IPaddr, addr address.Scoped) error {
	held := a.LookUp(addr)
	if held != nil && held.Host != h.ID {
		pinned := slices.ContainsFunc(pins, func(pin *state.IPaddr) bool {
			return pin.ID == held.IPaddr && !pin.Spec.OutOfBand
		})
		if !pinned || held.Host != "" || held.Plan != "" {
			return fmt.Errorf("%s belongs to %s", addr.Addr, held.Holder())
		}
	}
	if mark := a.ReportedBeside(h, addr); mark != nil {
		return fmt.Errorf("%s is %s", addr.Addr, mark.Role())
	}
	return nil
}

// CheckBorder fails if an address is another team's. A host keeps one that it has, or that an IPaddr pins to it.
func (a *Allocator) CheckBorder(h *state.Host, pins []*state.IPaddr, addr address.Scoped) error {
	held := cmp.Or(a.LookUp(addr), &HeldAddress{})
	isPinned := slices.ContainsFunc(pins, func(pin *state.IPaddr) bool { return pin.ID == held.IPaddr })
	if isPinned || state.SlotAt(h.Held, addr) != nil {
		return nil
	}
	return a.Border.CheckAddress(h.Namespace, addr, held.IPaddr)
}

// IsShared reports whether any number of hosts may have an address: an IPaddr says so, or it is a load balancer's.
func (a *Allocator) IsShared(addr address.Scoped) bool {
	if !state.IsFormat2(a.tx) {
		return false
	}
	held := a.LookUp(addr)
	if held != nil && held.Plan != "" {
		return false
	}
	if s := a.layout.SubnetGiving(addr); s != nil && s.HasLabel(spec.LoadBalancerLabel) && s.HasOneAddress() {
		return true
	}
	if held == nil || held.IPaddr == "" {
		return false
	}
	row, err := store.Get[state.IPaddr](a.tx, held.IPaddr)
	a.tx.Fail(err)
	return row != nil && row.Spec.Shared
}

// HoldForIPaddr records that an IPaddr holds an address of a Subnet.
func (a *Allocator) HoldForIPaddr(addr address.Scoped, ipaddr, subnet string) {
	a.assign(addr, func(held *HeldAddress) {
		held.IPaddr = ipaddr
		held.Subnet = subnet
	})
}

// ReleaseFromIPaddr takes an address from its IPaddr. It returns the host that goes on holding it, or "".
func (a *Allocator) ReleaseFromIPaddr(addr address.Scoped) (host string) {
	freed := a.assign(addr, func(held *HeldAddress) {
		host = held.Host
		held.IPaddr = ""
		if held.Host == "" {
			held.Subnet = "" // an address that only a plan holds belongs to no Subnet
		}
	})
	if freed {
		a.Rest(addr)
	}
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
// They are in the default address space.
func (a *Allocator) HoldForPlan(plan string, had, wanted []netip.Addr) error {
	for _, addr := range had {
		if slices.Contains(wanted, addr) {
			continue
		}
		freed := a.assign(address.Scoped{Addr: addr}, func(held *HeldAddress) { held.Plan = "" })
		if freed {
			a.Rest(address.Scoped{Addr: addr})
		}
	}
	for _, addr := range wanted {
		held := a.LookUp(address.Scoped{Addr: addr})
		if held != nil && held.Plan == plan {
			continue
		}
		holders := cmp.Or(held, &HeldAddress{})
		if err := a.Border.CheckForPlan(addr, holders.Host, holders.IPaddr); err != nil {
			return err
		}
		if held != nil && (held.Plan != "" || held.Host != "" || a.isPin(held.IPaddr)) {
			return fmt.Errorf("%s belongs to %s; choose an address that nothing has", addr, held.Holder())
		}
		a.assign(address.Scoped{Addr: addr}, func(held *HeldAddress) { held.Plan = plan })
	}
	return nil
}

// isPin reports whether an IPaddr points at a host.
func (a *Allocator) isPin(ipaddr string) bool {
	row, err := store.Get[state.IPaddr](a.tx, ipaddr)
	a.tx.Fail(err)
	return row != nil && row.Target != ""
}
