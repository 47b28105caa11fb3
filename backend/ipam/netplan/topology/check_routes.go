package topology

import (
	"cmp"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan/syntax"
)

func (c *checker) checkRoutes(d *Device) {
	for _, key := range []string{"gateway4", "gateway6"} {
		if d.Has(key) {
			c.Warnf(d.place(), "%s is deprecated; use a route with to: default", key)
			c.checkGateway(d, d.Str(key), false)
		}
	}
	for _, route := range d.Get("routes").All() {
		c.checkFamily(d, route)
		direct := cmp.Or(route.Str("type"), "unicast") != "unicast" || route.Str("scope") != "global"
		switch {
		case !route.Has("to"):
			c.Failf(d.place(), "a route has no to; add its destination, or to: default")
		case route.Has("via"):
			c.checkGateway(d, route.Str("via"), route.IsTrue("on-link"))
		case !direct || route.Str("to") == "default":
			c.Failf(d.place(), "the route to %s has no via; add its gateway, or name a network and use scope: link",
				route.Str("to"))
		}
	}
	for _, rule := range d.Get("routing-policy").All() {
		c.checkFamily(d, rule)
		if !rule.Has("from") && !rule.Has("to") {
			c.Failf(d.place(), "a routing-policy rule has neither from nor to; add one")
		}
	}
}

func (c *checker) checkFamily(d *Device, rule *syntax.Value) {
	var first string
	for _, key := range []string{"to", "via", "from"} {
		text := rule.Str(key)
		if text != "" && text != "default" {
			first = cmp.Or(first, text)
			if familyOf(first) != familyOf(text) {
				c.Failf(d.place(), "a route or rule mixes %s and %s; use one family in each", first, text)
			}
		}
	}
}

func (c *checker) checkGateway(d *Device, via string, onLink bool) {
	gateway := netip.MustParseAddr(via)
	if gateway.IsUnspecified() {
		return // an old spelling of a route with no gateway
	}
	carriers := []*Device{d}
	if d.Section == syntax.Vrfs {
		carriers = d.members
	}
	for _, carrier := range carriers {
		for _, prefix := range carrier.Addresses {
			if prefix.Addr() == gateway {
				c.Failf(d.place(), "the gateway %s is the interface's own address; use the router's", gateway)
			} else if gateway.Is4() && slices.Contains(address.Reserved(prefix), gateway) {
				c.Warnf(d.place(), "the gateway %s is the network or broadcast address of %s; check that it is the router's",
					gateway, prefix.Masked())
			}
		}
	}
	if !onLink && !slices.ContainsFunc(carriers, func(carrier *Device) bool { return carrier.reaches(gateway) }) {
		complain := c.Failf
		if d.Section == syntax.Vrfs {
			complain = c.Warnf // other files and programs can add members to a VRF
		}
		complain(d.place(),
			"the gateway %s is outside the interface's networks; correct it, or use a route with on-link: true", gateway)
	}
}

func (c *checker) checkDefaultRoutes() {
	seen := map[[3]string]DefaultRoute{}
	for _, route := range c.DefaultRoutes() {
		if route.via == viaDHCP {
			continue
		}
		slot := [3]string{route.family, route.table, route.metric}
		if other, taken := seen[slot]; taken {
			c.Warnf(route.Device.place(), "has a second default route beside %s; give them different metrics or tables", other)
		}
		seen[slot] = route
	}
}
