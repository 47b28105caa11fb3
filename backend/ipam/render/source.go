package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/secrets"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// call is one `ip "key:alias"` in a template.
type call struct{ key, alias string }

// source answers a template's questions for one host. A render may take several attempts.
type source struct {
	layout    *layout.Layout
	allocator *allocator.Allocator
	secrets   *secrets.Secrets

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
	placed []netplan.Placement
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
	s.placed = rendered.Placed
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
		return other != chosen && other.CIDR == chosen.CIDR && other.Space() == chosen.Space()
	})
	// A split can leave a host's addresses for one alias in both halves.
	for _, held := range s.host.Held {
		half := s.subnetAmong(held.Subnet, matches, true)
		if held.Alias == alias && half != nil && half.CIDR != chosen.CIDR && half.CIDR.Bits() == chosen.CIDR.Bits() &&
			(half.Succeeds(chosen.ID) || chosen.Succeeds(half.ID)) {
			others = append(others, half)
		}
	}
	s.used[chosen.ID] = true
	s.usable[alias] = append([]*layout.Subnet{chosen}, others...)
	return s.usable[alias], nil
}

// currentSubnet returns the Subnet that the host must stay on, since it has an address there, or nil. That may be one
// which has taken the address over from a match, unless the host has it for another alias.
func (s *source) currentSubnet(alias string, matches []*layout.Subnet) *layout.Subnet {
	var found []*layout.Subnet
	for _, p := range s.pins {
		held := state.SlotAt(s.host.Held, p.addr)
		found = append(found, s.subnetAmong(p.subnet, matches, held == nil || held.Alias == alias || held.Alias == ""))
	}
	for _, held := range s.heldSlots(alias) {
		found = append(found, s.subnetAmong(held.Subnet, matches, held.Alias == alias))
	}
	return cmp.Or(found...)
}

// subnetAmong returns the Subnet with an id if it is one of the matches, or with orHeir if it succeeds one. Else nil.
func (s *source) subnetAmong(id string, matches []*layout.Subnet, orHeir bool) *layout.Subnet {
	if match := lists.First(matches, func(match *layout.Subnet) bool { return match.ID == id }); match != nil || !orHeir {
		return match
	}
	heir := s.layout.Subnet(id)
	if heir != nil && slices.ContainsFunc(layout.IDs(matches), heir.Succeeds) {
		return heir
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
	first := subnets[0]
	return netplan.Subnet{
		CIDR: first.CIDR, Gateway: first.Gateway, Nameservers: first.Nameservers, VLAN: first.Spec.VLAN, MTU: first.Spec.MTU,
	}, nil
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
		Space:      from.Space(),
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
		return pinned.addr.Addr, s.layout.Subnet(pinned.subnet), nil
	}
	for _, held := range s.heldSlots(c.alias) {
		if held.Key != c.key || !s.serves(held.Subnet, c.alias) || s.answersAnotherCall(held.Addr()) {
			continue
		}
		if s.allocator.ReportedBeside(s.host, held.Scoped()) == nil {
			return held.Addr(), s.layout.Subnet(held.Subnet), nil
		}
	}
	first := subnets[0]
	isAllowed := func(from *layout.Subnet) bool { return s.allocator.Border.Allows(s.host.Namespace, from) }
	subnets = lists.Filter(subnets, isAllowed)
	if len(subnets) == 0 {
		return netip.Addr{}, nil, s.allocator.Border.CheckSubnet(s.host.Namespace, first)
	}
	addr, from := s.allocator.Draw(subnets...)
	for from != nil && s.answersAnotherCall(addr) { // in another address space
		addr, from = s.allocator.Draw(subnets...)
	}
	if from != nil {
		return addr, from, nil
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
	slot := state.Slot{Address: netip.PrefixFrom(addr, addr.BitLen())}
	if around := s.layout.Around(addr, s.host.Namespace, slices.Collect(maps.Keys(s.used))); len(around) > 0 {
		slot.Space = around[0].Space()
	}
	if err := s.allocator.CheckBorder(s.host, s.ipaddrs, slot.Scoped()); err != nil {
		return err
	}
	slot.Shared = s.allocator.IsShared(slot.Scoped())
	if !slot.Shared {
		if err := s.allocator.CheckClaim(s.host, s.ipaddrs, slot.Scoped()); err != nil {
			return fmt.Errorf("%w; use the function ip, or if many hosts are to have it, apply an IPaddr with shared: true", err)
		}
	}
	s.slots = append(s.slots, slot)
	return nil
}

// Label implements netplan.Source.
func (s *source) Label(key string) (string, bool) { return s.host.Labels[key], s.host.HasLabel(key) }

// Value implements netplan.Source.
func (s *source) Value(key string) (string, bool) {
	text, has := s.host.Spec.Values[key]
	return text, has
}

// Secret implements netplan.Source.
func (s *source) Secret(name string) (netplan.Secret, error) { return s.secrets.Named(name) }
