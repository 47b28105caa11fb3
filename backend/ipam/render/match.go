package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/state"
)

// matching pairs loose pins with the calls that no pin answers by its key.
type matching struct {
	*source
	loose []pin
	open  []state.Slot
}

// matchPins gives each loose pin its call, now that a render has shown which calls there are and where their
// addresses land. It never guesses: that would move an address on a running host.
func (s *source) matchPins() error {
	m := &matching{source: s}
	m.loose = lists.Filter(s.pins, func(p pin) bool {
		slot := state.SlotWith(s.slots, p.addr.Addr)
		spelledOut := slot != nil && slot.Key == ""
		return p.key == "" && !spelledOut
	})
	m.open = lists.Filter(s.slots, func(slot state.Slot) bool {
		answers := func(p pin) bool { return p.key == slot.Key && p.addr == slot.Scoped() }
		return slot.Key != "" && !slices.ContainsFunc(s.pins, answers)
	})
	s.matched = map[call]pin{}
	isOnAndHad := func(p pin, slot state.Slot) bool { return s.isOn(p, slot) && s.had(p, slot) }
	for rank := range 3 {
		// The surest rule goes first.
		for _, rule := range []func(pin, state.Slot) bool{isOnAndHad, s.isOn, m.staysPut, m.isOnlyAbove, m.isOnlyPair} {
			m.apply(rank, rule)
		}
	}
	for _, p := range m.loose {
		if slots := m.openFor(p); len(slots) > 0 {
			s.again = false
			return misplaced(p, slots[0])
		}
	}
	return nil
}

func (m *matching) apply(rank int, rule func(pin, state.Slot) bool) {
	for _, p := range lists.Filter(m.loose, func(p pin) bool { return p.rank == rank }) {
		i := slices.IndexFunc(m.open, func(slot state.Slot) bool { return m.serves(p.subnet, slot.Alias) && rule(p, slot) })
		if i < 0 {
			continue
		}
		m.matched[call{m.open[i].Key, m.open[i].Alias}] = p
		if m.open[i].Scoped() != p.addr {
			m.again = true
		}
		m.open = slices.Delete(m.open, i, i+1)
		m.loose = slices.DeleteFunc(m.loose, func(other pin) bool { return other == p })
	}
}

func (m *matching) openFor(p pin) []state.Slot {
	return lists.Filter(m.open, func(slot state.Slot) bool { return m.serves(p.subnet, slot.Alias) })
}

// staysPut keeps an address with the call that had it, unless the pin says that it belongs elsewhere. So a VLAN may be
// renamed and a NIC replaced.
func (m *matching) staysPut(p pin, slot state.Slot) bool {
	switch {
	case !m.had(p, slot):
		return false
	case p.mac != "":
		return m.isBeneath(p, slot)
	}
	namesLostNIC := strings.Count(p.iface, ":") > 1
	return p.iface == "" || p.found || namesLostNIC || state.SlotWith(m.host.Held, p.addr.Addr).Interface == p.iface
}

// isOnlyAbove lets an address move up from a NIC to the one bond, VLAN or bridge on it that asks for such an address.
func (m *matching) isOnlyAbove(p pin, slot state.Slot) bool {
	above := lists.Filter(m.openFor(p), func(other state.Slot) bool { return m.isBeneath(p, other) })
	return len(above) == 1 && above[0] == slot
}

// isOnlyPair matches the one pin and the one call of a Subnet, unless the pin is bound to an interface.
func (m *matching) isOnlyPair(p pin, slot state.Slot) bool {
	rivals := lists.Filter(m.loose, func(other pin) bool {
		return other.rank == p.rank && m.serves(other.subnet, slot.Alias)
	})
	unbound := p.iface == "" || p.found && p.mac == ""
	return unbound && len(rivals) == 1 && len(m.openFor(p)) == 1
}

// misplaced is the error for a pin that no call takes, while a call on its Subnet would get another address.
func misplaced(p pin, slot state.Slot) error {
	switch {
	case p.iface == "" || p.found && p.mac == "":
		return fmt.Errorf("cannot tell whether %s is meant for ip \"%s:%s\"; give that IPaddr a key or an interface", p,
			slot.Key, slot.Alias)
	case slot.Key == "":
		return fmt.Errorf("%s is for %s, but the template puts it on %s; correct one of them", p, p.iface, slot.Interface)
	}
	return fmt.Errorf("%s is for %s, but the template puts ip \"%s:%s\" on %s; correct the template or the IPaddr", p,
		p.iface, slot.Key, slot.Alias, cmp.Or(slot.Interface, "no interface"))
}

// isOn reports whether a slot is on a pin's interface. One that is no card may also be named by the call's key.
func (s *source) isOn(p pin, slot state.Slot) bool {
	byKey := p.iface != "" && p.mac == "" && p.iface == slot.Key
	return byKey || slices.ContainsFunc(s.placed, func(placed netplan.Placement) bool {
		return placed.Address.Addr() == slot.Addr() && p.isAmong(placed.Names)
	})
}

// isBeneath reports whether a slot's interface stands on a pin's.
func (s *source) isBeneath(p pin, slot state.Slot) bool {
	return slices.ContainsFunc(s.placed, func(placed netplan.Placement) bool {
		return placed.Address.Addr() == slot.Addr() && p.isAmong(placed.Beneath)
	})
}

// isAmong reports whether the pin's interface has one of some names or MACs. A name may be a pattern, as in match.
func (p pin) isAmong(names []string) bool {
	return p.iface != "" && slices.ContainsFunc(names, func(name string) bool {
		matches, _ := path.Match(name, p.iface) // a malformed pattern matches nothing
		return matches || name == p.mac
	})
}

// had reports whether the host held a pin's address under a slot's key before.
func (s *source) had(p pin, slot state.Slot) bool {
	held := state.SlotWith(s.host.Held, p.addr.Addr)
	return held != nil && held.Key == slot.Key
}
