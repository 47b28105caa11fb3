package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// call is one `ip "key:alias"` in a template.
type call struct{ key, alias string }

// source answers a template's questions for one host. A render may take several attempts.
type source struct {
	layout    *layout.Layout
	allocator *allocator.Allocator

	host     *state.Host
	template *layout.Template // nil for a host that has only its own text
	cards    state.Cards
	ipaddrs  []*state.IPaddr
	pins     []pin

	// What one attempt learns for the next.
	full    map[string]int  // by alias, how many of its Subnets had too little room
	matched map[call]pin    // nil until the loose pins have been matched
	used    map[string]bool // the ids of the Subnets that the template asked about

	// What belongs to one attempt.
	usable map[string][]*layout.Subnet // by alias
	slots  []state.Slot
	again  bool
}

func (s *source) attempt(text *netplan.Template) (netplan.File, error) {
	s.allocator.PutBack()
	s.usable = map[string][]*layout.Subnet{}
	s.slots = nil
	s.again = false
	rendered, err := text.Render(s.cards.Ordered, s)
	if err != nil {
		return rendered, err
	}
	for _, placed := range rendered.Placed {
		slot := state.SlotWith(s.slots, placed.Address.Addr())
		if slot == nil {
			continue
		}
		slot.Interface = placed.Interface
		if slot.Key == "" {
			slot.Address = placed.Address
		}
	}
	if s.matched == nil && len(s.pins) > 0 {
		return rendered, s.matchPins()
	}
	return rendered, nil
}

// subnetsOf returns the Subnets that the host can take addresses from for an alias. They share one CIDR,
// and the host gets its gateway and name servers from the first.
func (s *source) subnetsOf(alias string) ([]*layout.Subnet, error) {
	if known := s.usable[alias]; known != nil {
		return known, nil
	}
	matches, err := s.layout.SubnetsFor(s.host.HostRow, s.template, alias)
	if err != nil {
		return nil, err
	}
	chosen := cmp.Or(s.currentSubnet(alias, matches), matches[s.full[alias]])
	others := lists.Filter(matches, func(other *layout.Subnet) bool {
		return other != chosen && other.CIDR == chosen.CIDR
	})
	s.used[chosen.ID] = true
	s.usable[alias] = append([]*layout.Subnet{chosen}, others...)
	return s.usable[alias], nil
}

// currentSubnet returns the Subnet that the host must stay on, since it has an address there, or nil.
func (s *source) currentSubnet(alias string, matches []*layout.Subnet) *layout.Subnet {
	ids := lists.Map(s.pins, func(p pin) string { return p.subnet })
	for _, held := range s.heldSlots(alias) {
		ids = append(ids, held.Subnet)
	}
	for _, id := range ids {
		if found := lists.First(matches, func(match *layout.Subnet) bool { return match.ID == id }); found != nil {
			return found
		}
	}
	return nil
}

// heldSlots returns the host's addresses, with those of an alias first. The others count too: an alias may be renamed.
func (s *source) heldSlots(alias string) []state.Slot {
	same := lists.Filter(s.host.Held, func(held state.Slot) bool { return held.Alias == alias })
	others := lists.Filter(s.host.Held, func(held state.Slot) bool { return held.Alias != alias })
	return append(same, others...)
}

// serves reports whether an address of a Subnet can answer a call with an alias.
func (s *source) serves(subnetID, alias string) bool {
	return slices.ContainsFunc(s.usable[alias], func(usable *layout.Subnet) bool { return usable.ID == subnetID })
}

// Subnet implements netplan.Source.
func (s *source) Subnet(alias string) (netplan.Subnet, error) {
	subnets, err := s.subnetsOf(alias)
	if err != nil {
		return netplan.Subnet{}, err
	}
	return netplan.Subnet{CIDR: subnets[0].CIDR, Gateway: subnets[0].Gateway, Nameservers: subnets[0].Nameservers}, nil
}

// Address implements netplan.Source.
func (s *source) Address(key, alias string) (netip.Addr, error) {
	for _, slot := range s.slots {
		if slot.Key == key && slot.Alias == alias {
			return slot.Addr(), nil
		}
	}
	subnets, err := s.subnetsOf(alias)
	if err != nil {
		return netip.Addr{}, err
	}
	addr, from, err := s.choose(call{key, alias}, subnets)
	if err != nil {
		return netip.Addr{}, err
	}
	s.used[from.ID] = true
	s.slots = append(s.slots, state.Slot{
		Address:    netip.PrefixFrom(addr, from.CIDR.Bits()),
		Key:        key,
		Alias:      alias,
		Subnet:     from.ID,
		Management: from.HasLabel(spec.ManagementLabel),
	})
	return addr, nil
}

// choose answers a call with a pinned address, else with the one that it had, else with a new one.
func (s *source) choose(c call, subnets []*layout.Subnet) (netip.Addr, *layout.Subnet, error) {
	pinned, err := s.pinFor(c)
	if err != nil {
		return netip.Addr{}, nil, err
	}
	if pinned != nil {
		return pinned.addr, s.layout.Subnet(pinned.subnet), nil
	}
	for _, held := range s.heldSlots(c.alias) {
		if held.Key == c.key && s.serves(held.Subnet, c.alias) && !s.answersAnotherCall(held.Addr()) {
			return held.Addr(), s.layout.Subnet(held.Subnet), nil
		}
	}
	for _, from := range subnets {
		addr := s.allocator.Draw(from)
		if addr.IsValid() {
			return addr, from, nil
		}
	}
	// A host that is not tied to this network tries the alias's next Subnet in another attempt.
	matches, err := s.layout.SubnetsFor(s.host.HostRow, s.template, c.alias)
	if err != nil {
		return netip.Addr{}, nil, err
	}
	if s.currentSubnet(c.alias, matches) == nil && s.full[c.alias]+1 < len(matches) {
		s.full[c.alias]++
		s.again = true
	}
	return netip.Addr{}, nil, allocator.Full(subnets[0])
}

// LoadBalancer implements netplan.Source.
func (s *source) LoadBalancer() (netip.Addr, error) {
	from, err := s.layout.LoadBalancerOf(s.host.HostRow)
	if err != nil {
		return netip.Addr{}, err
	}
	s.used[from.ID] = true
	return from.Pool.Ranges()[0].From(), nil
}

// Claim implements netplan.Source.
func (s *source) Claim(addr netip.Addr) error {
	if addr.IsLinkLocalUnicast() || addr.IsLoopback() {
		return nil // every host may have these
	}
	if err := s.allocator.CheckClaim(s.host.ID, s.ipaddrs, addr); err != nil {
		return fmt.Errorf("%w; use another address, or the function ip", err)
	}
	s.slots = append(s.slots, state.Slot{Address: netip.PrefixFrom(addr, addr.BitLen())})
	return nil
}
