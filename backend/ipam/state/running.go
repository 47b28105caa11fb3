package state

import (
	"maps"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// Assigned is an address that a running host has.
type Assigned struct {
	// Address has the length of a single address where the agent did not say.
	Address   netip.Prefix `json:"address"`
	Interface string       `json:"interface,omitempty"`
	// Configured says that it is in the host's own netplan files, which nobody has reviewed.
	Configured bool `json:"configured,omitempty"`
}

// assignedIn returns a report's addresses in order, and those of the unreviewed files, whose links may be down for now.
func assignedIn(report *wire.AgentReport, found string) []Assigned {
	all := map[netip.Addr]Assigned{}
	for _, text := range report.Addresses {
		if addr, err := address.Parse(text); err == nil {
			all[addr] = Assigned{Address: netip.PrefixFrom(addr, addr.BitLen())}
		}
	}
	configured := map[netip.Addr]bool{}
	if found != "" {
		for _, placed := range netplan.Placements(found) {
			all[placed.Address.Addr()] = Assigned{Address: placed.Address, Interface: placed.Interface, Configured: true}
			configured[placed.Address.Addr()] = true
		}
	}
	for _, link := range report.Links {
		if prefix, err := netip.ParsePrefix(link.Address); err == nil && !prefix.Addr().Is4In6() {
			all[prefix.Addr()] = Assigned{Address: prefix, Interface: link.Interface, Configured: configured[prefix.Addr()]}
		}
	}
	var assigned []Assigned
	for _, addr := range slices.SortedFunc(maps.Keys(all), netip.Addr.Compare) {
		if addr.IsGlobalUnicast() {
			assigned = append(assigned, all[addr])
		}
	}
	return assigned
}

// Find returns what the agent reported of an address, or nil. A nil Agent has reported nothing.
func (a *Agent) Find(addr netip.Addr) *Assigned {
	if a == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(a.Addresses, addr, func(have Assigned, addr netip.Addr) int {
		return have.Address.Addr().Compare(addr)
	})
	if !found {
		return nil
	}
	return &a.Addresses[i]
}

// Runs reports whether the host's agent says that the host has an address.
func (h *Host) Runs(addr netip.Addr) bool {
	if h.Confirmed() && h.Status.Agent.Addresses == nil { // as the first release stored it
		return SlotWith(h.SlotsInUse(), addr) != nil
	}
	return h.Status.Agent.Find(addr) != nil
}

// IsJoining reports whether the host has an agent, and still runs the files that it had before Holdfast.
func (h *Host) IsJoining() bool {
	return h.Drifted() && h.Status.Agent.Applied == "" && h.Status.Agent.Replaceable == ""
}

// RunsItsExport reports whether the host's effective file is the one that came in its export.
func (h *Host) RunsItsExport() bool { return h.Effective != nil && h.Effective.Cause == CauseExport }

// Seen says on which interface the host had an address when it joined, and whether its own files had it too.
func (h *Host) Seen(addr netip.Addr) (iface string, configured bool) {
	if found := h.Status.Agent.Find(addr); found != nil && h.IsJoining() {
		return found.Interface, found.Configured
	}
	if exported := h.Exported[addr.String()]; exported != "" && h.Status.Revision <= 1 {
		return exported, true
	}
	return "", SlotWith(h.Held, addr) != nil
}

// SlotsInUse returns the addresses that the machine may have: those of its effective file, and of earlier ones.
func (h *Host) SlotsInUse() []Slot {
	if h.Effective == nil {
		return nil
	}
	return slices.Concat(h.Effective.Slots, h.Status.Lingering)
}
