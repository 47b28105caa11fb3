package netplan

import (
	"cmp"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/address"
)

func (c *checker) checkRoutes(d *device) {
	for _, key := range []string{"gateway4", "gateway6"} {
		if d.has(key) {
			c.warnf(d.place(), "%s is deprecated; use a route with to: default", key)
			c.checkGateway(d, d.str(key), false)
		}
	}
	for _, route := range d.get("routes").all() {
		c.checkFamily(d, route)
		direct := cmp.Or(route.str("type"), "unicast") != "unicast" || route.str("scope") != "global"
		switch {
		case !route.has("to"):
			c.failf(d.place(), "a route has no to; add its destination, or to: default")
		case route.has("via"):
			c.checkGateway(d, route.str("via"), route.isTrue("on-link"))
		case !direct || route.str("to") == "default":
			c.failf(d.place(), "the route to %s has no via; add its gateway, or name a network and use scope: link", route.str("to"))
		}
	}
	for _, rule := range d.get("routing-policy").all() {
		c.checkFamily(d, rule)
		if !rule.has("from") && !rule.has("to") {
			c.failf(d.place(), "a routing-policy rule has neither from nor to; add one")
		}
	}
}

func (c *checker) checkFamily(d *device, rule *value) {
	var first string
	for _, key := range []string{"to", "via", "from"} {
		if text := rule.str(key); text != "" && text != "default" {
			if first = cmp.Or(first, text); familyOf(first) != familyOf(text) {
				c.failf(d.place(), "a route or rule mixes %s and %s; use one family in each", first, text)
			}
		}
	}
}

func (c *checker) checkGateway(d *device, via string, onLink bool) {
	gateway := netip.MustParseAddr(via)
	if gateway.IsUnspecified() {
		return // an old spelling of a route with no gateway
	}
	carriers := []*device{d}
	if d.section == vrfs {
		carriers = d.members
	}
	for _, carrier := range carriers {
		for _, prefix := range carrier.addresses {
			if prefix.Addr() == gateway {
				c.failf(d.place(), "the gateway %s is the interface's own address; use the router's", gateway)
			} else if gateway.Is4() && slices.Contains(address.Reserved(prefix), gateway) {
				c.warnf(d.place(), "the gateway %s is the network or broadcast address of %s; check that it is the router's", gateway, prefix.Masked())
			}
		}
	}
	if !onLink && !slices.ContainsFunc(carriers, func(carrier *device) bool { return carrier.reaches(gateway) }) {
		complain := c.failf
		if d.section == vrfs {
			complain = c.warnf // other files and programs can add members to a VRF
		}
		complain(d.place(), "the gateway %s is outside the interface's networks; correct it, or use a route with on-link: true", gateway)
	}
}

func (c *checker) checkDefaultRoutes() {
	seen := map[[3]string]defaultRoute{}
	for _, route := range c.defaultRoutes() {
		if route.via == viaDHCP {
			continue
		}
		slot := [3]string{route.family, route.table, route.metric}
		if other, taken := seen[slot]; taken {
			c.warnf(route.device.place(), "has a second default route beside %s; give them different metrics or tables", other)
		}
		seen[slot] = route
	}
}
