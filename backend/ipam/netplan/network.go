package netplan

import (
	"cmp"
	"net/netip"
	"slices"
)

// The sections of a file that define devices.
const (
	ethernets = "ethernets"
	bonds     = "bonds"
	vlans     = "vlans"
	tunnels   = "tunnels"
	bridges   = "bridges"
	vrfs      = "vrfs"
)

const networkManager = "NetworkManager"

var sections = []string{ethernets, bonds, vlans, tunnels, bridges, vrfs}

// network is a file seen as devices that stand on one another.
type network struct {
	devices []*device // in the order of the file
	byID    map[string]*device
}

type device struct {
	*value
	section   string
	backend   string
	addresses []netip.Prefix
	link      *device   // what a VLAN, tunnel or virtual function stands on
	members   []*device // of a bond, bridge or VRF
	master    *device   // the bond, bridge or VRF that it is a member of
}

// newNetwork joins the devices up, and reports the references that are wrong.
func newNetwork(root *value, r *report) *network {
	n := &network{byID: map[string]*device{}}
	for _, section := range sections {
		for _, v := range root.get(section).all() {
			if v.kind != mapping {
				continue // the section's renderer
			}
			d := &device{value: v, section: section, addresses: addressesOf(v)}
			d.backend = cmp.Or(v.str("renderer"), root.get(section).str("renderer"), root.str("renderer"))
			if other := n.byID[v.key]; other != nil {
				r.failf(d.place(), "is also defined under %s; rename one", other.section)
			}
			n.devices, n.byID[v.key] = append(n.devices, d), d
		}
	}
	for _, d := range n.devices {
		n.join(d, r)
	}
	return n
}

func (n *network) join(d *device, r *report) {
	find := func(id string) *device {
		if n.byID[id] == nil {
			r.failf(d.place(), "uses %s, which is not defined; define it, or correct the name", id)
		}
		return n.byID[id]
	}
	if d.has("link") {
		d.link = find(d.str("link"))
	}
	for _, id := range d.get("interfaces").all() {
		switch member := find(id.text); {
		case member == nil:
		case member.master != nil:
			r.failf(d.place(), "%s is already a member of %s; list it once", member.key, member.master.key)
		default:
			member.master, d.members = d, append(d.members, member)
		}
	}
}

func addressesOf(device *value) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, item := range device.get("addresses").all() {
		if item.kind == scalar {
			prefixes = append(prefixes, netip.MustParsePrefix(item.text))
		}
		for _, withOptions := range item.children {
			prefixes = append(prefixes, netip.MustParsePrefix(withOptions.key))
		}
	}
	return prefixes
}

func (n *network) placements() []Placement {
	var placed []Placement
	for _, d := range n.devices {
		for _, prefix := range d.addresses {
			placed = append(placed, Placement{d.name(), prefix})
		}
	}
	return placed
}

func (d *device) place() string { return d.section + "." + d.key }

// name is what the kernel will call the device.
func (d *device) name() string { return cmp.Or(d.str("set-name"), d.key) }

func (d *device) isMemberOf(section string) bool {
	return d.master != nil && d.master.section == section
}

func (d *device) hasMember(id string) bool {
	return slices.ContainsFunc(d.members, func(member *device) bool { return member.key == id })
}

// lower returns the devices that d stands on directly.
func (d *device) lower() []*device {
	if d.link != nil {
		return []*device{d.link} // nothing has both a link and members
	}
	return d.members
}

// beneath returns every device that d stands on. It holds d itself only when
// there is a cycle.
func (d *device) beneath() []*device {
	found := slices.Clone(d.lower())
	for i := 0; i < len(found); i++ {
		for _, lower := range found[i].lower() {
			if !slices.Contains(found, lower) {
				found = append(found, lower)
			}
		}
	}
	return found
}
