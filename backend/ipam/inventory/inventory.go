// Package inventory writes hosts and their addresses for other programs: Ansible, DNS servers and DHCP servers.
// It does no I/O and reads no clock.
package inventory

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/state"
)

// Host is a host with its effective file's addresses.
type Host struct {
	ID, Name string
	Labels   map[string]string
	// Addresses has those of the interface by which the host is reached first.
	Addresses []Address
}

// Address is one of a host's own.
type Address struct {
	Prefix    netip.Prefix
	Interface string
	// Main is set for the addresses of the interface by which the host is reached.
	Main bool
	// MAC is that of the card beneath the interface, or of the first such card. It is empty if there is none.
	MAC    string
	Subnet *layout.Subnet // nil for an address that is in none
}

// Options are what a DNS zone needs besides the hosts.
type Options struct {
	Domain, NameServer string
	// Network narrows the addresses to those in it, unless it is the zero value.
	Network netip.Prefix
	Now     time.Time
}

// Writers holds the way to write each format.
var Writers = map[string]func([]Host, Options) ([]byte, error){
	"ansible":      ansible,
	"zone":         zone,
	"reverse-zone": reverseZone,
	"dnsmasq":      dnsmasq,
	"kea":          func(hosts []Host, _ Options) ([]byte, error) { return kea(hosts, true) },
	"kea6":         func(hosts []Host, _ Options) ([]byte, error) { return kea(hosts, false) },
}

// HostOf describes a host. The pins are those that point at it, of which it takes the out-of-band ones.
func HostOf(l *layout.Layout, h *state.Host, pins []*state.IPaddr, network netip.Prefix) Host {
	host := Host{ID: h.ID, Name: h.Name, Labels: h.Labels}
	var placed []netplan.Placement
	if h.Effective != nil {
		placed = netplan.Placements(h.Effective.Content)
	}
	main, best := "", math.MaxInt
	for _, p := range placed {
		slot := state.SlotWith(h.Effective.Slots, p.Address.Addr())
		known := func(a Address) bool { return a.Prefix.Addr() == p.Address.Addr() }
		if slot == nil || slot.Shared || slices.ContainsFunc(host.Addresses, known) {
			continue
		}
		if rank := slices.Index([]bool{slot.Management, p.Routes, true}, true); rank < best {
			main, best = p.Interface, rank
		}
		host.Addresses = append(host.Addresses,
			Address{Prefix: p.Address, Interface: p.Interface, MAC: macBeneath(h, p), Subnet: l.Subnet(slot.Subnet)})
	}
	for i := range host.Addresses {
		host.Addresses[i].Main = host.Addresses[i].Interface == main
	}
	for _, pin := range lists.Filter(pins, func(pin *state.IPaddr) bool { return pin.Spec.OutOfBand }) {
		from := l.Subnet(pin.Spec.SubnetRef)
		host.Addresses = append(host.Addresses,
			Address{Prefix: netip.PrefixFrom(pin.Addr(), from.CIDR.Bits()), Interface: "bmc", Subnet: from})
	}
	rank := func(a Address) int { return slices.Index([]bool{a.Main && a.Prefix.Addr().Is4(), a.Main, true}, true) }
	slices.SortStableFunc(host.Addresses, func(a, b Address) int { return rank(a) - rank(b) })
	host.Addresses = lists.Filter(host.Addresses, func(a Address) bool {
		return !network.IsValid() || network.Contains(a.Prefix.Addr())
	})
	return host
}

func macBeneath(h *state.Host, p netplan.Placement) string {
	for _, name := range slices.Concat(p.Names, p.Beneath) {
		for _, nic := range h.Spec.NICs {
			if nic.MAC == name || nic.Name == name {
				return nic.MAC
			}
		}
	}
	return ""
}

// checkNames fails if two hosts have one name, as they can in two namespaces.
func checkNames(hosts []Host) error {
	ids := map[string]string{}
	for _, h := range hosts {
		if other := ids[h.Name]; other != "" {
			return fault.New(fault.Refused, "%s and %s have the same name; export one namespace at a time", other, h.ID)
		}
		ids[h.Name] = h.ID
	}
	return nil
}

// checkAddresses fails if two hosts have one address, as they can in two address spaces.
func checkAddresses(hosts []Host) error {
	ids := map[netip.Addr]string{}
	for _, h := range hosts {
		for _, a := range h.Addresses {
			if other := ids[a.Prefix.Addr()]; other != "" {
				return fault.New(fault.Refused, "%s and %s both have %s, in different address spaces; "+
					"select the hosts of one, by namespace or by label", other, h.ID, a.Prefix.Addr())
			}
			ids[a.Prefix.Addr()] = h.ID
		}
	}
	return nil
}
