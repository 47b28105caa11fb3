// Package topology sees a netplan file as devices that stand on one another, and checks that they can work together.
package topology

import (
	"cmp"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/netplan/syntax"
)

// Network is a file seen as devices that stand on one another.
type Network struct {
	Devices []*Device // in the order of the file
	byID    map[string]*Device
	root    *syntax.Value
}

// Device is one interface of a file.
type Device struct {
	*syntax.Value
	Section   string
	Backend   string
	Addresses []netip.Prefix
	link      *Device   // what a VLAN, tunnel or virtual function stands on
	members   []*Device // of a bond, bridge or VRF
	Master    *Device   // the bond, bridge or VRF that it is a member of
}

// New joins the devices up, and reports the references that are wrong.
func New(root *syntax.Value, r *syntax.Report) *Network {
	n := &Network{byID: map[string]*Device{}, root: root}
	for _, section := range syntax.Sections {
		for _, v := range root.Get(section).All() {
			if v.Kind != syntax.Mapping {
				continue // the section's renderer
			}
			d := &Device{Value: v, Section: section, Addresses: addressesOf(v)}
			d.Backend = cmp.Or(v.Str("renderer"), root.Get(section).Str("renderer"), root.Str("renderer"))
			if other := n.byID[v.Key]; other != nil {
				r.Failf(d.place(), "is also defined under %s; rename one", other.Section)
			}
			n.Devices = append(n.Devices, d)
			n.byID[v.Key] = d
		}
	}
	for _, d := range n.Devices {
		n.join(d, r)
	}
	return n
}

func (n *Network) join(d *Device, r *syntax.Report) {
	find := func(id string) *Device {
		if n.byID[id] == nil {
			r.Failf(d.place(), "uses %s, which is not defined; define it, or correct the name", id)
		}
		return n.byID[id]
	}
	if d.Has("link") {
		d.link = find(d.Str("link"))
	}
	for _, id := range d.Get("interfaces").All() {
		if n.isPatchPort(id.Text) && n.byID[id.Text] == nil {
			continue
		}
		member := find(id.Text)
		switch {
		case member == nil:
		case member.Master != nil:
			r.Failf(d.place(), "%s is already a member of %s; list it once", member.Key, member.Master.Key)
		default:
			member.Master = d
			d.members = append(d.members, member)
		}
	}
}

// isPatchPort reports whether an id is one end of an Open vSwitch patch, which needs no definition of its own.
func (n *Network) isPatchPort(id string) bool {
	return slices.ContainsFunc(n.root.Get("openvswitch").Get("ports").All(), func(pair *syntax.Value) bool {
		return slices.ContainsFunc(pair.All(), func(end *syntax.Value) bool { return end.Text == id })
	})
}

// IsPhysical reports whether the device is a card or a modem, which netplan finds and does not make.
func (d *Device) IsPhysical() bool {
	return slices.Contains([]string{syntax.Ethernets, syntax.Wifis, syntax.Modems, syntax.NMDevices}, d.Section)
}

func addressesOf(v *syntax.Value) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, item := range v.Get("addresses").All() {
		if item.Kind == syntax.Scalar {
			prefixes = append(prefixes, netip.MustParsePrefix(item.Text))
		}
		for _, withOptions := range item.Children {
			prefixes = append(prefixes, netip.MustParsePrefix(withOptions.Key))
		}
	}
	return prefixes
}

func (d *Device) place() string { return d.Section + "." + d.Key }

// Name is what the kernel will call the device.
func (d *Device) Name() string { return cmp.Or(d.Str("set-name"), d.Key) }

func (d *Device) isMemberOf(section string) bool {
	return d.Master != nil && d.Master.Section == section
}

func (d *Device) hasMember(id string) bool {
	return slices.ContainsFunc(d.members, func(member *Device) bool { return member.Key == id })
}

// Lower returns the devices that d stands on directly.
func (d *Device) Lower() []*Device {
	if d.link != nil {
		return []*Device{d.link} // nothing has both a link and members
	}
	return d.members
}

// Beneath returns every device that d stands on. It holds d itself only when
// there is a cycle.
func (d *Device) Beneath() []*Device {
	found := slices.Clone(d.Lower())
	for i := 0; i < len(found); i++ {
		for _, lower := range found[i].Lower() {
			if !slices.Contains(found, lower) {
				found = append(found, lower)
			}
		}
	}
	return found
}
