package netplan

import (
	"cmp"
	"slices"
)

// checkBackend refuses what the device's renderer cannot do.
func (c *checker) checkBackend(d *device) {
	if d.has("ipv6-address-generation") && d.has("ipv6-address-token") {
		c.failf(d.place(), "has both ipv6-address-generation and ipv6-address-token; keep one")
	}
	if d.backend == networkManager {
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

func (c *checker) checkNetworkd(d *device) {
	if d.str("ipv6-address-generation") == "stable-privacy" || d.str("mode") == "isatap" {
		c.failf(d.place(), "networkd has neither stable-privacy addresses nor isatap tunnels; remove the setting")
	}
	if !d.isTrue("dhcp4") || !d.isTrue("dhcp6") {
		return
	}
	for _, setting := range sharedOverrides {
		key, fallback := setting[0], setting[1]
		if cmp.Or(d.get("dhcp4-overrides").str(key), fallback) != cmp.Or(d.get("dhcp6-overrides").str(key), fallback) {
			c.failf(d.place(), "%s differs between dhcp4-overrides and dhcp6-overrides; networkd needs the same in both", key)
		}
	}
}

func (c *checker) checkNetworkManager(d *device) {
	notUnicast := func(route *value) bool { return cmp.Or(route.str("type"), "unicast") != "unicast" }
	hasOptions := func(address *value) bool { return address.kind == mapping }
	for _, feature := range []struct {
		name string
		used bool
	}{
		{"activation-mode: off", d.str("activation-mode") == "off"},
		{"ipv6-mtu", d.has("ipv6-mtu")},
		{"match.driver without set-name", d.get("match").has("driver") && !d.has("set-name")},
		{"routes that are not unicast", slices.ContainsFunc(d.get("routes").all(), notUnicast)},
		{"address options", slices.ContainsFunc(d.get("addresses").all(), hasOptions)},
		{"keys on this kind of tunnel", !slices.Contains([]string{"gre", "ip6gre", "wireguard"}, d.str("mode")) && len(d.tunnelKeys("input", "output")) > 0},
		{"key files", slices.ContainsFunc(d.tunnelKeys("private"), func(key string) bool { return key[len(key)-1] != '=' })},
	} {
		if feature.used {
			c.failf(d.place(), "NetworkManager does not support %s; remove that, or use renderer: networkd", feature.name)
		}
	}
}
