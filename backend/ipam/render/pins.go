package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
)

// pin is an IPaddr that is meant for the host being rendered. With a key it answers that `ip` call alone.
// Without one it is loose, and must be matched to a call on its Subnet.
type pin struct {
	id, subnet string
	addr       netip.Addr
	key, iface string
}

func pinsOf(h *state.Host, rows []*state.IPaddr) []pin {
	pins := lists.Map(rows, func(row *state.IPaddr) pin {
		iface := cmp.Or(row.Spec.Interface, h.Exported[row.Address], nicWithMAC(h, row.Spec.MAC))
		return pin{id: row.ID, subnet: row.Spec.SubnetRef, addr: row.Addr(), key: row.Spec.Key, iface: iface}
	})
	slices.SortFunc(pins, func(a, b pin) int { return a.addr.Compare(b.addr) })
	return pins
}

func nicWithMAC(h *state.Host, mac string) string {
	for _, nic := range h.Spec.NICs {
		if nic.MAC == mac {
			return nic.Name
		}
	}
	return ""
}

// pinFor returns the pin that answers a call, or nil. Until the loose pins are matched, any of them will do.
func (s *source) pinFor(c call) (*pin, error) {
	fits := lists.Filter(s.pins, func(p pin) bool {
		return s.serves(p.subnet, c.alias) && state.SlotWith(s.slots, p.addr) == nil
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
	chosen := &choices[0]
	if err := s.allocator.CheckClaim(s.host.ID, s.ipaddrs, chosen.addr); err != nil {
		return nil, fmt.Errorf("the IPaddr %s pins it, but %w; correct the IPaddr", chosen.id, err)
	}
	return chosen, nil
}

// answersAnotherCall reports whether an address answers another call, or is about to.
func (s *source) answersAnotherCall(addr netip.Addr) bool {
	for _, p := range s.matched {
		if p.addr == addr {
			return true
		}
	}
	keyed := slices.ContainsFunc(s.pins, func(p pin) bool { return p.addr == addr && p.key != "" })
	return keyed || state.SlotWith(s.slots, addr) != nil
}

// matchPins gives each loose pin its call, now that a render has shown which calls there are and where their
// addresses land. It never guesses: that would move an address on a running host.
func (s *source) matchPins() error {
	loose := lists.Filter(s.pins, func(p pin) bool {
		slot := state.SlotWith(s.slots, p.addr)
		spelledOut := slot != nil && slot.Key == ""
		return p.key == "" && !spelledOut
	})
	open := lists.Filter(s.slots, func(slot state.Slot) bool {
		answers := func(p pin) bool { return p.key == slot.Key && p.addr == slot.Addr() }
		return slot.Key != "" && !slices.ContainsFunc(s.pins, answers)
	})
	isOnlyPair := func(p pin, slot state.Slot) bool {
		pins := lists.Filter(loose, func(other pin) bool { return s.serves(other.subnet, slot.Alias) })
		slots := lists.Filter(open, func(other state.Slot) bool { return s.serves(p.subnet, other.Alias) })
		return len(pins) == 1 && len(slots) == 1
	}
	isOnAndHad := func(p pin, slot state.Slot) bool { return s.isOn(p, slot) && s.had(p, slot) }

	s.matched = map[call]pin{}
	// The surest rule goes first.
	for _, rule := range []func(pin, state.Slot) bool{isOnAndHad, s.isOn, s.had, isOnlyPair} {
		for _, p := range slices.Clone(loose) {
			i := slices.IndexFunc(open, func(slot state.Slot) bool { return s.serves(p.subnet, slot.Alias) && rule(p, slot) })
			if i < 0 {
				continue
			}
			s.matched[call{open[i].Key, open[i].Alias}] = p
			if open[i].Addr() != p.addr {
				s.again = true
			}
			open = slices.Delete(open, i, i+1)
			loose = slices.DeleteFunc(loose, func(other pin) bool { return other == p })
		}
	}
	return s.checkUnmatched(loose, open)
}

// checkUnmatched fails if a pin that no rule has matched could still be meant for one of the open calls.
func (s *source) checkUnmatched(loose []pin, open []state.Slot) error {
	for _, p := range loose {
		for _, slot := range open {
			if s.serves(p.subnet, slot.Alias) {
				s.again = false
				return fmt.Errorf("cannot tell whether %s of IPaddr %s is meant for ip \"%s:%s\"; "+
					"give that IPaddr a key or an interface", p.addr, p.id, slot.Key, slot.Alias)
			}
		}
	}
	return nil
}

// isOn reports whether a slot is on a pin's interface, or was asked for by that interface's name or number.
func (s *source) isOn(p pin, slot state.Slot) bool {
	if p.iface == "" {
		return false
	}
	n, err := strconv.Atoi(slot.Key)
	byNumber := err == nil && n >= 0 && n < len(s.cards.Ordered) && s.cards.Ordered[n].Name == p.iface
	return byNumber || p.iface == slot.Interface || p.iface == slot.Key
}

// had reports whether the host held a pin's address under a slot's key before.
func (s *source) had(p pin, slot state.Slot) bool {
	held := state.SlotWith(s.host.Held, p.addr)
	return held != nil && held.Key == slot.Key
}

// unusedAddresses warns of the addresses that a running host has, and that its file lacks.
func (s *source) unusedAddresses() []string {
	var warnings []string
	for _, p := range s.pins {
		if state.SlotWith(s.slots, p.addr) == nil {
			warnings = append(warnings, fmt.Sprintf("%s of IPaddr %s is not in the file: no ip call takes it from Subnet %s",
				p.addr, p.id, p.subnet))
		}
	}
	if s.host.Status.Revision > 1 {
		return warnings
	}
	for _, text := range slices.Sorted(maps.Keys(s.host.Exported)) {
		addr := netip.MustParseAddr(text)
		if addr.IsGlobalUnicast() && state.SlotWith(s.slots, addr) == nil {
			warnings = append(warnings, fmt.Sprintf(
				"%s was on %s in the export, and is not in the file; apply its IPaddr to keep it", addr, s.host.Exported[text]))
		}
	}
	return warnings
}
