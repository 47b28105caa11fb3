package topology

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
)

const (
	defaultMTU = 1500
	jumboMTU   = 9216 // the most that common switches carry
)

// checkIdentities makes sure that each device is one interface of its own.
func (c *checker) checkIdentities() {
	names := map[string]*Device{}
	matched := map[string]*Device{}
	assigned := map[string]*Device{}
	once := func(seen map[string]*Device, d *Device, what, text string) {
		other := seen[text]
		if other != nil && text != "" {
			c.Failf(d.place(), "has the same %s as %s, %s; give each its own", what, other.Key, text)
		}
		seen[text] = d
	}
	for _, d := range c.Devices {
		// With match and no set-name, the id is only a label.
		if !d.Has("match") || d.Has("set-name") {
			if err := syntax.CheckName(d.Name()); err != nil {
				c.Failf(d.place(), "%v", err)
			}
			once(names, d, "name", d.Name())
		}
		if d.Section == syntax.Ethernets {
			once(matched, d, "MAC", d.Get("match").Str("macaddress"))
			if assignedMAC := d.Str("macaddress"); strings.Contains(assignedMAC, ":") {
				once(assigned, d, "MAC", assignedMAC)
			}
		}
	}
}

func (c *checker) checkStacking(d *Device) {
	if slices.Contains(d.Beneath(), d) {
		c.Failf(d.place(), "stands on itself through its link or members; break the cycle")
	}
	if len(d.Addresses) > 0 && (d.isMemberOf(syntax.Bonds) || d.isMemberOf(syntax.Bridges)) {
		c.Failf(d.place(), "has an address but is a member of %s, where it cannot work; move the address to %[1]s",
			d.Master.Key)
	}
}

// checkMatch looks at how a physical device is found.
func (c *checker) checkMatch(d *Device) {
	match := d.Get("match")
	if d.Has("set-name") && len(match.All()) == 0 {
		c.Failf(d.place(), "has set-name but no match; add match with the NIC's macaddress")
	}
	driver := match.Get("driver")
	if driver != nil && driver.Kind == syntax.List && len(driver.Children) == 0 {
		c.Failf(d.place(), "match.driver is empty; name a driver, or remove it")
	}
	mac := match.Str("macaddress")
	if mac != "" && !slices.Contains(c.host.MACs, mac) {
		c.Warnf(d.place(), "matches %s, which is none of the mapped NICs; use {{mac N}}", mac)
	}
}

func (c *checker) checkEthernet(d *Device) {
	c.checkMatch(d)

	var functions int64
	for _, other := range c.Devices {
		if other.Section == syntax.Ethernets && other.link == d {
			functions++
		}
	}
	if d.Has("virtual-function-count") && functions > d.Number("virtual-function-count") {
		c.Failf(d.place(), "has %d virtual functions; raise virtual-function-count", functions)
	}
	isPhysicalFunction := functions > 0 || d.Has("virtual-function-count")
	if !isPhysicalFunction && (d.Has("embedded-switch-mode") || d.IsTrue("delay-virtual-functions-rebind")) {
		c.Failf(d.place(), "has SR-IOV settings but no virtual functions; set virtual-function-count")
	}
}

func (c *checker) checkVeth(d *Device) {
	c.require(d, "peer")
	peer := c.byID[d.Str("peer")]
	if d.Has("peer") && (peer == nil || peer == d || peer.Str("peer") != d.Key) {
		c.Failf(d.place(), "its peer, %s, does not name it back; define both ends, each with the other as peer",
			d.Str("peer"))
	}
}

func (c *checker) checkPatchPorts() {
	for _, pair := range c.root.Get("openvswitch").Get("ports").All() {
		if len(pair.Children) != 2 || pair.Children[0].Text == pair.Children[1].Text {
			c.Failf("openvswitch.ports", "a patch has two ends; give each item as a list of two different names")
		}
	}
}

func (c *checker) checkBond(d *Device) {
	if len(d.Get("interfaces").All()) == 0 {
		c.Failf(d.place(), "has no members; list them under interfaces")
	}
	parameters := d.Get("parameters")
	primary := parameters.Str("primary")
	if primary != "" && !d.hasMember(primary) {
		c.Failf(d.place(), "its primary, %s, is not a member; name one of its interfaces", primary)
	}
	mode := parameters.Str("mode")
	onlyOVS := mode == "balance-tcp" || mode == "balance-slb"
	if !onlyOVS && !d.Has("openvswitch") {
		return
	}
	if !d.isMemberOf(syntax.Bridges) || len(d.members) < 2 {
		c.Failf(d.place(), "is an Open vSwitch bond; give it two members or more, and put it in a bridge")
	}
	if !onlyOVS && mode != "" && mode != "active-backup" {
		c.Failf(d.place(), "Open vSwitch has no mode %s; use active-backup, balance-tcp or balance-slb", mode)
	}
}

func (c *checker) checkBridge(d *Device) {
	for _, setting := range []string{"path-cost", "port-priority"} {
		ports := d.Get("parameters").Get(setting).All()
		if len(ports) > 0 && c.needsTwoPasses() {
			c.Failf(d.place(),
				"netplan 0.106 fails on %s when interfaces are stacked like this, such as VLANs both in and on bridges; remove it",
				setting)
		}
		for _, port := range ports {
			if !d.hasMember(port.Key) {
				c.Failf(d.place(), "%s names %s, which is not a port; name one of its interfaces", setting, port.Key)
			}
		}
	}
}

func (c *checker) checkVLAN(d *Device) {
	c.require(d, "id", "link")
	if d.link == nil {
		return
	}
	if d.link.isMemberOf(syntax.Bonds) {
		c.Failf(d.place(), "its link, %s, is a member of %s and gets no traffic of its own; set link to %[2]s", d.link.Key,
			d.link.Master.Key)
	}
	for _, other := range c.Devices[:slices.Index(c.Devices, d)] {
		if other.Section == syntax.Vlans && other.link == d.link && other.Str("id") == d.Str("id") {
			c.Failf(d.place(), "has id %s on %s, and so has %s; give each its own", d.Str("id"), d.link.Key, other.Key)
		}
	}
}

func (c *checker) checkVRF(d *Device) {
	c.require(d, "table")
	if d.Has("routes") && len(d.Get("routing-policy").All()) == 0 {
		c.Failf(d.place(),
			"netplan 0.106 crashes on a VRF with routes and no routing-policy rule; "+
				"add a rule, or put the routes on a member with table set")
	}
	for _, rule := range slices.Concat(d.Get("routes").All(), d.Get("routing-policy").All()) {
		if rule.Has("table") && rule.Str("table") != d.Str("table") {
			c.Failf(d.place(), "a route or rule names table %s, not the VRF's own; remove that table", rule.Str("table"))
		}
	}
}

func (c *checker) checkMTU(d *Device) {
	mtu := d.Number("mtu")
	if mtu == 0 {
		return
	}
	if mtu > jumboMTU && d.Name() != "lo" {
		c.Warnf(d.place(), "mtu %d is more than most switches carry; jumbo frames are usually 9000", mtu)
	}
	if mtu < syntax.MinIPv6MTU && d.hasAddress(false) {
		c.Failf(d.place(), "mtu %d is too small for its IPv6 address; use %d or more", mtu, syntax.MinIPv6MTU)
	}
	for _, lower := range d.Lower() {
		limit := lower.Number("mtu")
		switch {
		case mtu <= cmp.Or(limit, defaultMTU):
		case limit != 0 && (d.Section == syntax.Vlans || d.Section == syntax.Bonds):
			c.Failf(d.place(), "mtu %d is above the %d of %s; raise that, or lower this", mtu, limit, lower.Key)
		case d.Section == syntax.Vlans || d.Section == syntax.Bridges: // a bond hands its MTU down to members that set none
			c.Warnf(d.place(), "mtu %d is above that of %s; set the same mtu there", mtu, lower.Key)
		}
	}
}
