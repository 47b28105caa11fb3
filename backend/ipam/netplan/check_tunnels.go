package netplan

import "slices"

var (
	ipv6Tunnels  = []string{"ip6gre", "ip6gretap", "ip6ip6", "ipip6", "vti6"}
	keyedTunnels = []string{"gre", "gretap", "ip6gre", "ip6gretap", "vti", "vti6"}
	greKey       = anyOf(number, ip4)
)

func (c *checker) checkTunnel(d *device) {
	if ports := d.get("port-range"); ports != nil && len(ports.children) != 2 {
		c.failf(d.place(), "port-range must be two ports; give the lowest and the highest")
	}
	switch mode := d.str("mode"); mode {
	case "":
		c.require(d, "mode")
	case "wireguard":
		c.checkWireGuard(d)
	case "vxlan":
		c.require(d, "id")
		if d.has("local") && d.has("remote") && familyOf(d.str("local")) != familyOf(d.str("remote")) {
			c.failf(d.place(), "local and remote are of different families; use one")
		}
		c.checkTunnelKeys(d, mode)
	default:
		c.require(d, "local", "remote")
		family := "IPv4"
		if slices.Contains(ipv6Tunnels, mode) {
			family = "IPv6"
		}
		for _, end := range []string{"local", "remote"} {
			if d.has(end) && familyOf(d.str(end)) != family {
				c.failf(d.place(), "%s does not suit mode %s; use an %s address", end, mode, family)
			}
		}
		c.checkTunnelKeys(d, mode)
	}
}

// tunnelKeys returns the keys that were given alone or under one of roles.
func (d *device) tunnelKeys(roles ...string) []string {
	var found []string
	for _, set := range []*value{d.get("key"), d.get("keys")} {
		if set != nil && set.kind == scalar {
			found = append(found, set.text)
		}
		for _, role := range roles {
			if set.has(role) {
				found = append(found, set.str(role))
			}
		}
	}
	return found
}

func (c *checker) checkTunnelKeys(d *device, mode string) {
	for _, key := range d.tunnelKeys("input", "output") {
		if !slices.Contains(keyedTunnels, mode) {
			c.failf(d.place(), "mode %s takes no key; remove it", mode)
		} else if _, _, err := greKey.scalar(key); err != nil {
			c.failf(d.place(), "a key is malformed; use a number or a dotted quad")
		}
	}
}

func (c *checker) checkWireGuard(d *device) {
	private := d.tunnelKeys("private")
	if len(private) != 1 {
		c.failf(d.place(), "needs one private key; give the full path of its file as key")
	} else if _, _, err := wireguardSecret.scalar(private[0]); err != nil {
		c.failf(d.place(), "its private key %v", err)
	}
	peers := d.get("peers").all()
	if len(peers) == 0 {
		c.failf(d.place(), "has no peers; add one")
	}
	for i, peer := range peers {
		if !peer.get("keys").has("public") || len(peer.get("allowed-ips").all()) == 0 {
			c.failf(d.place(), "peers[%d] is incomplete; give it keys.public and allowed-ips", i)
		}
	}
}
