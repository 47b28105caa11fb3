package netplan

import (
	"cmp"
	"slices"
)

const (
	minMTU     = 576
	minIPv6MTU = 1280
	defaultMTU = 1500
	jumboMTU   = 9216 // the most that common switches carry
	maxMTU     = 65536
)

// checkIdentities makes sure that each device is one interface of its own.
func (c *checker) checkIdentities() {
	names, matched, assigned := map[string]*device{}, map[string]*device{}, map[string]*device{}
	once := func(seen map[string]*device, d *device, what, text string) {
		if other := seen[text]; other != nil && text != "" {
			c.failf(d.place(), "has the same %s as %s, %s; give each its own", what, other.key, text)
		}
		seen[text] = d
	}
	for _, d := range c.devices {
		// With match and no set-name, the id is only a label.
		if !d.has("match") || d.has("set-name") {
			if err := CheckName(d.name()); err != nil {
				c.failf(d.place(), "%v", err)
			}
			once(names, d, "name", d.name())
		}
		if d.section == ethernets {
			once(matched, d, "MAC", d.get("match").str("macaddress"))
			once(assigned, d, "MAC", d.str("macaddress"))
		}
	}
}

func (c *checker) checkStacking(d *device) {
	if slices.Contains(d.beneath(), d) {
		c.failf(d.place(), "stands on itself through its link or members; break the cycle")
	}
	if len(d.addresses) > 0 && (d.isMemberOf(bonds) || d.isMemberOf(bridges)) {
		c.failf(d.place(), "has an address but is a member of %s, where it cannot work; move the address to %[1]s", d.master.key)
	}
}

func (c *checker) checkEthernet(d *device) {
	match := d.get("match")
	if d.has("set-name") && len(match.all()) == 0 {
		c.failf(d.place(), "has set-name but no match; add match with the NIC's macaddress")
	}
	if driver := match.get("driver"); driver != nil && driver.kind == list && len(driver.children) == 0 {
		c.failf(d.place(), "match.driver is empty; name a driver, or remove it")
	}
	if mac := match.str("macaddress"); mac != "" && !slices.ContainsFunc(c.nics, func(nic NIC) bool { return nic.MAC == mac }) {
		c.warnf(d.place(), "matches %s, which is none of the mapped NICs; use {{mac N}}", mac)
	}

	var functions int64
	for _, other := range c.devices {
		if other.section == ethernets && other.link == d {
			functions++
		}
	}
	if d.has("virtual-function-count") && functions > d.number("virtual-function-count") {
		c.failf(d.place(), "has %d virtual functions; raise virtual-function-count", functions)
	}
	isPhysicalFunction := functions > 0 || d.has("virtual-function-count")
	if !isPhysicalFunction && (d.has("embedded-switch-mode") || d.isTrue("delay-virtual-functions-rebind")) {
		c.failf(d.place(), "has SR-IOV settings but no virtual functions; set virtual-function-count")
	}
}

func (c *checker) checkBond(d *device) {
	if len(d.get("interfaces").all()) == 0 {
		c.failf(d.place(), "has no members; list them under interfaces")
	}
	parameters := d.get("parameters")
	if primary := parameters.str("primary"); primary != "" && !d.hasMember(primary) {
		c.failf(d.place(), "its primary, %s, is not a member; name one of its interfaces", primary)
	}
	mode := parameters.str("mode")
	onlyOVS := mode == "balance-tcp" || mode == "balance-slb"
	if !onlyOVS && !d.has("openvswitch") {
		return
	}
	if !d.isMemberOf(bridges) || len(d.members) < 2 {
		c.failf(d.place(), "is an Open vSwitch bond; give it two members or more, and put it in a bridge")
	}
	if !onlyOVS && mode != "" && mode != "active-backup" {
		c.failf(d.place(), "Open vSwitch has no mode %s; use active-backup, balance-tcp or balance-slb", mode)
	}
}

func (c *checker) checkBridge(d *device) {
	for _, setting := range []string{"path-cost", "port-priority"} {
		ports := d.get("parameters").get(setting).all()
		if len(ports) > 0 && c.needsTwoPasses() {
			c.failf(d.place(), "netplan 0.106 fails on %s when interfaces are stacked like this, such as VLANs both in and on bridges; remove it", setting)
		}
		for _, port := range ports {
			if !d.hasMember(port.key) {
				c.failf(d.place(), "%s names %s, which is not a port; name one of its interfaces", setting, port.key)
			}
		}
	}
}

func (c *checker) checkVLAN(d *device) {
	c.require(d, "id", "link")
	if d.link == nil {
		return
	}
	if d.link.isMemberOf(bonds) {
		c.failf(d.place(), "its link, %s, is a member of %s and gets no traffic of its own; set link to %[2]s", d.link.key, d.link.master.key)
	}
	for _, other := range c.devices[:slices.Index(c.devices, d)] {
		if other.section == vlans && other.link == d.link && other.str("id") == d.str("id") {
			c.failf(d.place(), "has id %s on %s, and so has %s; give each its own", d.str("id"), d.link.key, other.key)
		}
	}
}

func (c *checker) checkVRF(d *device) {
	c.require(d, "table")
	if d.has("routes") && len(d.get("routing-policy").all()) == 0 {
		c.failf(d.place(), "netplan 0.106 crashes on a VRF with routes and no routing-policy rule; add a rule, or put the routes on a member with table set")
	}
	for _, rule := range slices.Concat(d.get("routes").all(), d.get("routing-policy").all()) {
		if rule.has("table") && rule.str("table") != d.str("table") {
			c.failf(d.place(), "a route or rule names table %s, not the VRF's own; remove that table", rule.str("table"))
		}
	}
}

func (c *checker) checkMTU(d *device) {
	mtu := d.number("mtu")
	if mtu == 0 {
		return
	}
	if mtu > jumboMTU && d.name() != "lo" {
		c.warnf(d.place(), "mtu %d is more than most switches carry; jumbo frames are usually 9000", mtu)
	}
	if mtu < minIPv6MTU && d.hasAddress(false) {
		c.failf(d.place(), "mtu %d is too small for its IPv6 address; use %d or more", mtu, minIPv6MTU)
	}
	for _, lower := range d.lower() {
		limit := lower.number("mtu")
		switch {
		case mtu <= cmp.Or(limit, defaultMTU):
		case limit != 0 && (d.section == vlans || d.section == bonds):
			c.failf(d.place(), "mtu %d is above the %d of %s; raise that, or lower this", mtu, limit, lower.key)
		case d.section == vlans || d.section == bridges: // a bond hands its MTU down to members that set none
			c.warnf(d.place(), "mtu %d is above that of %s; set the same mtu there", mtu, lower.key)
		}
	}
}
