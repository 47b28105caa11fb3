package ipam

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"holdfast/backend/ipam/netplan"
)

var renders = promauto.NewCounter(prometheus.CounterOpts{Name: "holdfast_host_renders_total", Help: "Netplan files that this node has rendered, dry runs included."})

// call is one `ip "key:alias"` in a template.
type call struct{ key, alias string }

// source answers a template's questions for one host.
type source struct {
	d        *draft
	h        *host
	template *template // nil for a host that has only its own text
	cards    cards
	pins     []pin

	// These outlast an attempt: each is what one learned for the next.
	full    map[string]int // by alias, how many of its Subnets had too little room
	matched map[call]pin   // nil until the loose pins have been matched
	used    map[string]bool

	usable map[string][]*subnet // by alias
	slots  []slot
	again  bool
}

// render makes a host's file. The addresses that it draws must be held, or put back, before the next one.
func (d *draft) render(h *host, pins []*ipaddrRow) (*File, error) {
	renders.Inc()
	state := h.state
	state.Template, state.TemplateRef, state.Subnets, state.Warnings = "", "", nil, nil
	t, err := d.templateFor(h.hostRow)
	if err != nil {
		return nil, err
	}
	if t != nil {
		state.Template, state.TemplateRef = t.ID, t.ref()
	}
	text, err := textFor(h.hostRow, t)
	if err != nil {
		return nil, err
	}
	s := &source{d: d, h: h, template: t, pins: pinsOf(h, pins), full: map[string]int{}, used: map[string]bool{}}
	if s.cards, err = cardsOf(h.hostRow, t); err != nil {
		return nil, err
	}
	rendered, err := s.attempt(text)
	for s.again {
		rendered, err = s.attempt(text)
	}
	if state.Subnets = slices.Sorted(maps.Keys(s.used)); err != nil {
		return nil, err
	}
	state.Warnings = append(rendered.Warnings, s.unusedAddresses()...)
	return &File{Hash: rendered.Hash, Content: rendered.Content, RenderedAt: d.tx.Now, Slots: s.slots, Cards: s.cards}, nil
}

func textFor(h *hostRow, t *template) (text *netplan.Template, err error) {
	if h.Spec.TemplateOverride != "" {
		return netplan.Parse(h.Spec.TemplateOverride)
	}
	if t.parsed == nil {
		t.parsed, err = netplan.Parse(t.Spec.Text)
	}
	return t.parsed, err
}

func cardsOf(h *hostRow, t *template) (c cards, err error) {
	nics := each(h.Spec.NICs, func(nic NIC) netplan.NIC { return netplan.NIC{Name: nic.Name, MAC: nic.MAC, Primary: nic.Primary} })
	if i := slices.IndexFunc(nics, func(nic netplan.NIC) bool { return nic.Primary }); i >= 0 {
		c.Primary = nics[i]
	}
	names, prefixes := h.Spec.NICNames, []string(nil)
	if t != nil && len(names) == 0 {
		names, prefixes = t.Spec.NICNames, t.Spec.NICPrefixes
	}
	c.Ordered, err = netplan.OrderNICs(nics, names, prefixes)
	return c, err
}

func (s *source) attempt(text *netplan.Template) (netplan.File, error) {
	s.d.ledger.putBack()
	s.usable, s.slots, s.again = map[string][]*subnet{}, nil, false
	rendered, err := text.Render(s.cards.Ordered, s)
	if err != nil {
		return rendered, err
	}
	for _, placed := range rendered.Placed {
		if given := slotWith(s.slots, placed.Address.Addr()); given != nil {
			given.Interface = placed.Interface
			if given.Key == "" {
				given.Address = placed.Address
			}
		}
	}
	if s.matched == nil && len(s.pins) > 0 {
		err = s.matchPins()
	}
	return rendered, err
}

// subnetsOf returns the Subnets that the host can take addresses from for an alias. They
// share one CIDR, and the first is the one whose gateway and name servers it gets.
func (s *source) subnetsOf(alias string) ([]*subnet, error) {
	if known := s.usable[alias]; known != nil {
		return known, nil
	}
	matches, err := s.d.subnetsFor(s.h.hostRow, s.template, alias)
	if err != nil {
		return nil, err
	}
	chosen := cmp.Or(s.anchor(alias, matches), matches[s.full[alias]])
	s.used[chosen.ID] = true
	s.usable[alias] = append([]*subnet{chosen}, keep(matches, func(other *subnet) bool { return other != chosen && other.CIDR == chosen.CIDR })...)
	return s.usable[alias], nil
}

// anchor returns the Subnet that the host must stay on, since it has an address there, or nil.
func (s *source) anchor(alias string, matches []*subnet) *subnet {
	var wanted []string
	for _, p := range s.pins {
		wanted = append(wanted, p.subnet)
	}
	for _, sameAlias := range []bool{true, false} {
		for _, held := range s.h.held {
			if (held.Alias == alias) == sameAlias {
				wanted = append(wanted, held.Subnet)
			}
		}
	}
	for _, id := range wanted {
		if found := first(matches, func(s *subnet) bool { return s.ID == id }); found != nil {
			return found
		}
	}
	return nil
}

// serves reports whether an address of a Subnet can answer a call with an alias.
func (s *source) serves(subnetID, alias string) bool {
	return slices.ContainsFunc(s.usable[alias], func(usable *subnet) bool { return usable.ID == subnetID })
}

func (s *source) Subnet(alias string) (netplan.Subnet, error) {
	subnets, err := s.subnetsOf(alias)
	if err != nil {
		return netplan.Subnet{}, err
	}
	return netplan.Subnet{CIDR: subnets[0].CIDR, Gateway: subnets[0].Gateway, Nameservers: subnets[0].Nameservers}, nil
}

func (s *source) Address(key, alias string) (netip.Addr, error) {
	if i := slices.IndexFunc(s.slots, func(given slot) bool { return given.Key == key && given.Alias == alias }); i >= 0 {
		return s.slots[i].addr(), nil
	}
	subnets, err := s.subnetsOf(alias)
	if err != nil {
		return netip.Addr{}, err
	}
	addr, from, err := s.choose(call{key, alias}, subnets)
	if err != nil {
		return addr, err
	}
	s.used[from.ID] = true
	s.slots = append(s.slots, slot{
		Address: netip.PrefixFrom(addr, from.CIDR.Bits()), Key: key, Alias: alias, Subnet: from.ID, Management: from.has(managementLabel),
	})
	return addr, nil
}

// choose answers a call with a pinned address, else with the one that it had, else with a new one.
func (s *source) choose(c call, subnets []*subnet) (netip.Addr, *subnet, error) {
	if p, ok, err := s.pinFor(c); ok || err != nil {
		return p.addr, s.d.subnet(p.subnet), err
	}
	for _, sameAlias := range []bool{true, false} { // an alias may be renamed
		for _, held := range s.h.held {
			if held.Key == c.key && (held.Alias == c.alias) == sameAlias && s.serves(held.Subnet, c.alias) && !s.spokenFor(held.addr()) {
				return held.addr(), s.d.subnet(held.Subnet), nil
			}
		}
	}
	for _, from := range subnets {
		if addr, ok := s.d.ledger.draw(from); ok {
			return addr, from, nil
		}
	}
	matches, _ := s.d.subnetsFor(s.h.hostRow, s.template, c.alias)
	if s.anchor(c.alias, matches) == nil && s.full[c.alias]+1 < len(matches) {
		s.full[c.alias]++
		s.again = true
	}
	return netip.Addr{}, nil, fmt.Errorf("the Subnet %s is full; widen its ranges, or free an address", subnets[0].ID)
}

func (s *source) LoadBalancer() (netip.Addr, error) {
	from, err := s.d.loadBalancerOf(s.h.hostRow)
	if err != nil {
		return netip.Addr{}, err
	}
	s.used[from.ID] = true
	return from.Pool.Ranges()[0].From(), nil
}

func (s *source) Claim(addr netip.Addr) error {
	if addr.IsLinkLocalUnicast() || addr.IsLoopback() {
		return nil // every host may have these
	}
	if err := s.d.checkClaim(s.h, s.pins, addr); err != nil {
		return fmt.Errorf("%w; use another address, or the function ip", err)
	}
	s.slots = append(s.slots, slot{Address: netip.PrefixFrom(addr, addr.BitLen())})
	return nil
}

// checkClaim fails if an address is somebody else's.
func (d *draft) checkClaim(h *host, pins []pin, addr netip.Addr) error {
	held := d.ledger.lookUp(addr)
	if held == nil || held.Host == h.ID || held.Host == "" && held.Plan == "" && slices.ContainsFunc(pins, func(p pin) bool { return p.addr == addr }) {
		return nil
	}
	return fmt.Errorf("%s belongs to %s", addr, held.holder())
}
