package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// pin is an IPaddr that is meant for the host being rendered. With a key it answers that `ip` call alone.
// Without one it is loose, and must be matched to a call on its Subnet.
type pin struct {
	id, subnet string // the id is empty for an address that the host runs, and that another holds
	addr       address.Scoped
	key        string
	// iface is where it must land, or "". If that is one of the host's cards, mac is the card's.
	iface, mac string
	// found says that iface is where the address was seen, and not what a person wrote.
	found bool
	// rank orders the pins that compete for a call: what a person wrote, what is in the host's own files, the rest.
	rank int
}

func (p pin) String() string {
	if p.id == "" {
		return p.addr.Addr.String() + ", which the host runs,"
	}
	return p.addr.Addr.String() + " of IPaddr " + p.id
}

func pinsOf(l *layout.Layout, h *state.Host, rows []*state.IPaddr) []pin {
	inFile := lists.Filter(rows, func(row *state.IPaddr) bool { return !row.Spec.OutOfBand })
	pins := lists.Map(inFile, func(row *state.IPaddr) pin {
		p := pin{id: row.ID, subnet: row.Spec.SubnetRef, addr: l.AddressOf(row), key: row.Spec.Key}
		p.iface = cmp.Or(row.Spec.Interface, interfaceWithMAC(h, row.Spec.MAC))
		seenOn, configured := h.Seen(row.Addr())
		if p.iface == "" && p.key == "" {
			p.iface, p.found = seenOn, true
		}
		if row.IsAdopted() {
			p.found, p.rank = true, 2
			if configured {
				p.rank = 1
			}
		}
		p.mac = macOfCard(h, p.iface)
		return p
	})
	slices.SortFunc(pins, func(a, b pin) int { return cmp.Or(a.rank-b.rank, a.addr.Addr.Compare(b.addr.Addr)) })
	return pins
}

// interfaceWithMAC returns the name of the host's NIC with a MAC. For a real MAC that the host lacks, it returns that.
func interfaceWithMAC(h *state.Host, mac string) string {
	if mac == "" || strings.HasPrefix(mac, spec.VirtualMAC) {
		return ""
	}
	name := mac
	for _, nic := range h.Spec.NICs {
		if nic.MAC == mac && (name == mac || netplan.LooksLikeCard(nic.Name)) {
			name = nic.Name
		}
	}
	return name
}

func macOfCard(h *state.Host, name string) string {
	for _, nic := range h.Spec.NICs {
		if nic.Name == name && interfaceWithMAC(h, nic.MAC) == name {
			return nic.MAC
		}
	}
	return ""
}

// pinFor returns the pin that answers a call, or nil. Until the loose pins are matched, any of them will do.
func (s *source) pinFor(c call) (*pin, error) {
	fits := lists.Filter(s.pins, func(p pin) bool {
		return s.serves(p.subnet, c.alias) && state.SlotWith(s.slots, p.addr.Addr) == nil
	})
	keyed := lists.Filter(fits, func(p pin) bool { return p.key == c.key })
	if len(keyed) > 1 {
		return nil, fmt.Errorf("the IPaddrs %s and %s both pin it; delete one", keyed[0].id, keyed[1].id)
	}
	loose := lists.Filter(fits, func(p pin) bool { return p.key == "" && (s.matched == nil || s.matched[c] == p) })
	choices := append(keyed, loose...)
	if len(choices) == 0 {
		return nil, nil
	}
	return &choices[0], nil
}

// answersAnotherCall reports whether an address answers another call, or is about to.
func (s *source) answersAnotherCall(addr netip.Addr) bool {
	for _, p := range s.matched {
		if p.addr.Addr == addr {
			return true
		}
	}
	keyed := slices.ContainsFunc(s.pins, func(p pin) bool { return p.addr.Addr == addr && p.key != "" })
	return keyed || state.SlotWith(s.slots, addr) != nil
}

// checkPins fails if the file has a pinned address that is not the host's to take, or has it on another NIC.
func (s *source) checkPins() error {
	for _, p := range s.pins {
		slot := state.SlotWith(s.slots, p.addr.Addr)
		if slot == nil || slot.Scoped() != p.addr {
			continue
		}
		err := s.allocator.CheckClaim(s.host, s.ipaddrs, p.addr)
		switch {
		case err != nil && p.id == "":
			return fmt.Errorf("the host runs %s, but %w; start that host's agent, or give one of the two another address",
				p.addr.Addr, err)
		case err != nil:
			return fmt.Errorf("the IPaddr %s pins %s, but %w; correct the IPaddr", p.id, p.addr.Addr, err)
		case p.mac != "" && !p.found && slot.Interface != "" && !s.isOn(p, *slot) && !s.isBeneath(p, *slot):
			return misplaced(p, *slot)
		}
	}
	return nil
}

// unusedAddresses warns of the addresses that are pinned to the host or were in its export, and that its file lacks.
func (s *source) unusedAddresses() []string {
	var warnings []string
	for _, p := range s.pins {
		switch {
		case state.SlotWith(s.slots, p.addr.Addr) != nil:
		case p.id == "":
			warnings = append(warnings, fmt.Sprintf("%s belongs to %s", p, s.allocator.LookUp(p.addr).Holder()))
		case s.host.Effective != nil && state.SlotWith(s.host.Effective.Slots, p.addr.Addr) != nil:
			warnings = append(warnings, fmt.Sprintf("%s is not in the new file, so approving that deletes the IPaddr", p))
		default:
			warnings = append(warnings, fmt.Sprintf("%s is not in the file: no ip call takes it from Subnet %s", p, p.subnet))
		}
	}
	if s.host.Status.Revision > 1 {
		return warnings
	}
	for _, text := range slices.Sorted(maps.Keys(s.host.Exported)) {
		addr := netip.MustParseAddr(text)
		pinned := slices.ContainsFunc(s.pins, func(p pin) bool { return p.addr.Addr == addr })
		if addr.IsGlobalUnicast() && !pinned && state.SlotWith(s.slots, addr) == nil {
			warnings = append(warnings, fmt.Sprintf("%s was on %s in the export, and is not in the new file; "+
				"to keep it, apply its Subnet and ask for it in the template", addr, s.host.Exported[text]))
		}
	}
	return warnings
}
