package ipam

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
)

// pin is an IPaddr that is meant for the host being rendered. With a key it answers that
// `ip` call alone. Without one it is loose, and must be matched to a call on its Subnet.
type pin struct {
	id, subnet string
	addr       netip.Addr
	key, iface string
}

// targetsOf returns every way in which an IPaddr can point at a host.
func targetsOf(h *hostRow) []string {
	return append(each(h.aliases(), func(alias string) string { return idOf(h.Namespace, alias) }), h.ID)
}

// pinsFor returns the IPaddrs that point at each of the hosts.
func (d *draft) pinsFor(hosts []*host) map[string][]*ipaddrRow {
	var pinned []string
	d.tx.Fail(d.tx.DB().Table(IPaddrsTable).Where("target != ''").Limit(1).Pluck("id", &pinned).Error)
	if len(pinned)+len(d.ipaddrs) == 0 {
		return nil
	}
	hostsAt := map[string][]string{}
	for _, h := range hosts {
		for _, target := range targetsOf(h.hostRow) {
			hostsAt[target] = append(hostsAt[target], h.ID)
		}
	}
	// The first condition lets SQLite use the partial index.
	stored, err := findIn[ipaddrRow](d.tx, "target != '' AND target", slices.Collect(maps.Keys(hostsAt)))
	d.tx.Fail(err)
	all := indexBy(stored, func(row *ipaddrRow) string { return row.ID })
	maps.Copy(all, d.ipaddrs)
	pins := map[string][]*ipaddrRow{}
	for _, row := range all {
		for _, id := range hostsAt[row.Target] {
			pins[id] = append(pins[id], row)
		}
	}
	return pins
}

func pinsOf(h *host, rows []*ipaddrRow) []pin {
	pins := each(rows, func(row *ipaddrRow) pin {
		p := pin{id: row.ID, subnet: row.subnet(), addr: netip.MustParseAddr(row.Address), key: row.Spec.Key}
		p.iface = cmp.Or(row.Spec.Interface, h.Exported[row.Address])
		if i := slices.IndexFunc(h.Spec.NICs, func(nic NIC) bool { return nic.MAC == row.Spec.MAC }); i >= 0 && p.iface == "" {
			p.iface = h.Spec.NICs[i].Name
		}
		return p
	})
	slices.SortFunc(pins, func(a, b pin) int { return a.addr.Compare(b.addr) })
	return pins
}

// pinFor returns the pin that answers a call. Until the loose ones are matched, any of them will do.
func (s *source) pinFor(c call) (p pin, ok bool, err error) {
	fits := keep(s.pins, func(p pin) bool { return s.serves(p.subnet, c.alias) && slotWith(s.slots, p.addr) == nil })
	keyed := keep(fits, func(p pin) bool { return p.key == c.key })
	loose := keep(fits, func(p pin) bool { return p.key == "" && (s.matched == nil || s.matched[c] == p) })
	switch {
	case len(keyed) > 1:
		return p, false, fmt.Errorf("the IPaddrs %s and %s both pin it; delete one", keyed[0].id, keyed[1].id)
	case len(keyed)+len(loose) == 0:
		return p, false, nil
	}
	p = append(keyed, loose...)[0]
	if err := s.d.checkClaim(s.h, s.pins, p.addr); err != nil {
		return p, false, fmt.Errorf("the IPaddr %s pins it, but %w; correct the IPaddr", p.id, err)
	}
	return p, true, nil
}

// spokenFor reports whether an address answers another call, or is about to.
func (s *source) spokenFor(addr netip.Addr) bool {
	for _, p := range s.matched {
		if p.addr == addr {
			return true
		}
	}
	return slotWith(s.slots, addr) != nil || slices.ContainsFunc(s.pins, func(p pin) bool { return p.addr == addr && p.key != "" })
}

// matchPins gives each loose pin its call, now that a render has shown which calls there are and
// where their addresses land. It never guesses: that would move an address on a running host.
func (s *source) matchPins() error {
	loose := keep(s.pins, func(p pin) bool {
		literal := slotWith(s.slots, p.addr)
		return p.key == "" && (literal == nil || literal.Key != "")
	})
	open := keep(s.slots, func(given slot) bool {
		return given.Key != "" && !slices.ContainsFunc(s.pins, func(p pin) bool { return p.key == given.Key && p.addr == given.addr() })
	})
	rules := []func(pin, slot) bool{
		func(p pin, given slot) bool { return s.isOn(given, p.iface) && s.had(given.Key, p.addr) },
		func(p pin, given slot) bool { return s.isOn(given, p.iface) },
		func(p pin, given slot) bool { return s.had(given.Key, p.addr) },
		func(p pin, given slot) bool {
			return len(keep(loose, func(rival pin) bool { return s.serves(rival.subnet, given.Alias) })) == 1 &&
				len(keep(open, func(rival slot) bool { return s.serves(p.subnet, rival.Alias) })) == 1
		},
	}
	s.matched = map[call]pin{}
	for _, rule := range rules {
		for _, p := range slices.Clone(loose) {
			if i := slices.IndexFunc(open, func(given slot) bool { return s.serves(p.subnet, given.Alias) && rule(p, given) }); i >= 0 {
				s.matched[call{open[i].Key, open[i].Alias}] = p
				s.again = s.again || open[i].addr() != p.addr
				open, loose = slices.Delete(open, i, i+1), keep(loose, func(other pin) bool { return other != p })
			}
		}
	}
	for _, p := range loose {
		if i := slices.IndexFunc(open, func(given slot) bool { return s.serves(p.subnet, given.Alias) }); i >= 0 {
			s.again = false
			return fmt.Errorf("cannot tell whether %s of IPaddr %s is meant for ip \"%s:%s\"; give that IPaddr a key or an interface",
				p.addr, p.id, open[i].Key, open[i].Alias)
		}
	}
	return nil
}

// isOn reports whether an address is on an interface, or was asked for by that interface's name or number.
func (s *source) isOn(given slot, iface string) bool {
	n, err := strconv.Atoi(given.Key)
	byNumber := err == nil && n >= 0 && n < len(s.cards.Ordered) && s.cards.Ordered[n].Name == iface
	return iface != "" && (byNumber || iface == given.Interface || iface == given.Key)
}

func (s *source) had(key string, addr netip.Addr) bool {
	held := slotWith(s.h.held, addr)
	return held != nil && held.Key == key
}

// unusedAddresses warns of the addresses that a running host has, and that its file lacks.
func (s *source) unusedAddresses() (warnings []string) {
	for _, p := range s.pins {
		if slotWith(s.slots, p.addr) == nil {
			warnings = append(warnings, fmt.Sprintf("%s of IPaddr %s is not in the file: no ip call takes it from Subnet %s", p.addr, p.id, p.subnet))
		}
	}
	for _, text := range slices.Sorted(maps.Keys(s.h.Exported)) {
		addr := netip.MustParseAddr(text)
		if s.h.state.Revision <= 1 && addr.IsGlobalUnicast() && slotWith(s.slots, addr) == nil {
			warnings = append(warnings, fmt.Sprintf("%s was on %s in the export, and is not in the file; apply its IPaddr to keep it", addr, s.h.Exported[text]))
		}
	}
	return warnings
}
