package topology

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
)

const mainTable = "254"

// DefaultRoute is a way out for one family, however the file spells it.
type DefaultRoute struct {
	Device *Device
	family string
	via    string
	table  string
	metric string
}

func (r DefaultRoute) String() string {
	text := fmt.Sprintf("%s via %s on %s", r.family, cmp.Or(r.via, "no gateway"), r.Device.Name())
	if r.metric != "" {
		text += " with metric " + r.metric
	}
	if r.table != mainTable {
		text += " in table " + r.table
	}
	return text
}

// viaDHCP stands for a gateway that the file does not know.
const viaDHCP = "DHCP"

// DefaultRoutes returns every way out that the file defines.
func (n *Network) DefaultRoutes() []DefaultRoute {
	var found []DefaultRoute
	for _, d := range n.Devices {
		table := mainTable
		if d.Section == syntax.Vrfs {
			table = d.Str("table")
		} else if d.isMemberOf(syntax.Vrfs) {
			table = d.Master.Str("table")
		}
		for _, key := range []string{"gateway4", "gateway6"} {
			if via := d.Str(key); via != "" {
				found = append(found, DefaultRoute{d, familyOf(via), via, table, ""})
			}
		}
		overrides := d.Get("dhcp4-overrides")
		if d.IsTrue("dhcp4") && overrides.Str("use-routes") != "false" {
			found = append(found, DefaultRoute{d, "IPv4", viaDHCP, table, overrides.Str("route-metric")})
		}
		for _, route := range d.Get("routes").All() {
			to := route.Str("to")
			via := route.Str("via")
			if to == "default" || strings.HasSuffix(to, "/0") {
				found = append(found,
					DefaultRoute{d, familyOf(cmp.Or(via, to)), via, cmp.Or(route.Str("table"), table), route.Str("metric")})
			}
		}
	}
	return found
}

// Sources returns the addresses from which the host sends along the route: those in the gateway's network, or if
// there are none, all of the device's in that family.
func (r DefaultRoute) Sources() []netip.Prefix {
	var beside, ofFamily []netip.Prefix
	gateway, err := netip.ParseAddr(r.via)
	for _, prefix := range r.Device.Addresses {
		if err == nil && prefix.Contains(gateway) {
			beside = append(beside, prefix)
		}
		if familyOf(prefix.String()) == r.family {
			ofFamily = append(ofFamily, prefix)
		}
	}
	if len(beside) > 0 {
		return beside
	}
	return ofFamily
}

func familyOf(addressOrPrefix string) string {
	if strings.Contains(addressOrPrefix, ":") {
		return "IPv6"
	}
	return "IPv4"
}

// reaches reports whether d can deliver a packet straight to gateway, or may
// once it has learnt its addresses.
func (d *Device) reaches(gateway netip.Addr) bool {
	learns := d.IsTrue("dhcp4")
	if gateway.Is6() {
		learns = gateway.IsLinkLocalUnicast() || d.IsTrue("dhcp6") || d.IsTrue("accept-ra")
	}
	if learns {
		return true
	}
	for _, prefix := range d.Addresses {
		if prefix.Contains(gateway) {
			return true
		}
	}
	for _, route := range d.Get("routes").All() {
		to := route.Str("to")
		prefix, err := netip.ParsePrefix(to)
		covers := to == gateway.String() || err == nil && prefix.Contains(gateway)
		if covers && !route.Has("via") {
			return true
		}
	}
	return false
}
