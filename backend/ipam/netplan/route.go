package netplan

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

const mainTable = "254"

// defaultRoute is a way out for one family, however the file spells it.
type defaultRoute struct {
	device *device
	family string
	via    string
	table  string
	metric string
}

func (r defaultRoute) String() string {
	text := fmt.Sprintf("%s via %s on %s", r.family, cmp.Or(r.via, "no gateway"), r.device.name())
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

func (n *network) defaultRoutes() []defaultRoute {
	var found []defaultRoute
	for _, d := range n.devices {
		table := mainTable
		if d.section == vrfs {
			table = d.str("table")
		} else if d.isMemberOf(vrfs) {
			table = d.master.str("table")
		}
		for _, key := range []string{"gateway4", "gateway6"} {
			if via := d.str(key); via != "" {
				found = append(found, defaultRoute{d, familyOf(via), via, table, ""})
			}
		}
		if overrides := d.get("dhcp4-overrides"); d.isTrue("dhcp4") && overrides.str("use-routes") != "false" {
			found = append(found, defaultRoute{d, "IPv4", viaDHCP, table, overrides.str("route-metric")})
		}
		for _, route := range d.get("routes").all() {
			if to, via := route.str("to"), route.str("via"); to == "default" || strings.HasSuffix(to, "/0") {
				found = append(found, defaultRoute{d, familyOf(cmp.Or(via, to)), via, cmp.Or(route.str("table"), table), route.str("metric")})
			}
		}
	}
	return found
}

func familyOf(addressOrPrefix string) string {
	if strings.Contains(addressOrPrefix, ":") {
		return "IPv6"
	}
	return "IPv4"
}

// reaches reports whether d can deliver a packet straight to gateway, or may
// once it has learnt its addresses.
func (d *device) reaches(gateway netip.Addr) bool {
	learns := d.isTrue("dhcp4")
	if gateway.Is6() {
		learns = gateway.IsLinkLocalUnicast() || d.isTrue("dhcp6") || d.isTrue("accept-ra")
	}
	if learns {
		return true
	}
	for _, prefix := range d.addresses {
		if prefix.Contains(gateway) {
			return true
		}
	}
	for _, route := range d.get("routes").all() {
		to := route.str("to")
		if prefix, _ := netip.ParsePrefix(to); !route.has("via") && (prefix.Contains(gateway) || to == gateway.String()) {
			return true
		}
	}
	return false
}
