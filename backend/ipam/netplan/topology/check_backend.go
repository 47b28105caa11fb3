package topology

import (
	"cmp"
	"slices"

	"holdfast/backend/ipam/netplan/syntax"
)

// checkBackend refuses what the device's renderer cannot do.
func (c *checker) checkBackend(d *Device) {
	if d.Has("ipv6-address-generation") && d.Has("ipv6-address-token") {
		c.Failf(d.place(), "has both ipv6-address-generation and ipv6-address-token; keep one")
	}
	if d.Backend == syntax.NetworkManager {
		c.checkNetworkManager(d)
	} else {
		c.checkNetworkd(d)
	}
}

// sharedOverrides are the DHCP settings, with their defaults, of which networkd
// has one for both families.
var sharedOverrides = [][2]string{
	{"hostname", ""},
	{"route-metric", ""},
	{"send-hostname", "true"},
	{"use-dns", "true"},
	{"use-domains", ""},
	{"use-hostname", "true"},
	{"use-mtu", "true"},
	{"use-ntp", "true"},
	{"use-routes", "true"},
}

func (c *checker) checkNetworkd(d *Device) {
	if d.Str("ipv6-address-generation") == "stable-privacy" || d.Str("mode") == "isatap" {
		c.Failf(d.place(), "networkd has neither stable-privacy addresses nor isatap tunnels; remove the setting")
	}
	if !d.IsTrue("dhcp4") || !d.IsTrue("dhcp6") {
		return
	}
	for _, setting := range sharedOverrides {
		key, fallback := setting[0], setting[1]
		if cmp.Or(d.Get("dhcp4-overrides").Str(key), fallback) != cmp.Or(d.Get("dhcp6-overrides").Str(key), fallback) {
			c.Failf(d.place(), "%s differs between dhcp4-overrides and dhcp6-overrides; networkd needs the same in both", key)
		}
	}
}

func (c *checker) checkNetworkManager(d *Device) {
	notUnicast := func(route *syntax.Value) bool { return cmp.Or(route.Str("type"), "unicast") != "unicast" }
	hasOptions := func(address *syntax.Value) bool { return address.Kind == syntax.Mapping }
	takesKeys := slices.Contains([]string{"gre", "ip6gre", "wireguard"}, d.Str("mode"))
	for _, feature := range []struct {
		name string
		used bool
	}{
		{"activation-mode: off", d.Str("activation-mode") == "off"},
		{"ipv6-mtu", d.Has("ipv6-mtu")},
		{"match.driver without set-name", d.Get("match").Has("driver") && !d.Has("set-name")},
		{"routes that are not unicast", slices.ContainsFunc(d.Get("routes").All(), notUnicast)},
		{"address options", slices.ContainsFunc(d.Get("addresses").All(), hasOptions)},
		{"keys on this kind of tunnel", !takesKeys && len(d.tunnelKeys("input", "output")) > 0},
		{"key files", slices.ContainsFunc(d.tunnelKeys("private"), func(key string) bool { return key[len(key)-1] != '=' })},
	} {
		if feature.used {
			c.Failf(d.place(), "NetworkManager does not support %s; remove that, or use renderer: networkd", feature.name)
		}
	}
}
