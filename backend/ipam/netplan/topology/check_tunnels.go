package topology

import (
	"slices"

	"holdfast/backend/ipam/netplan/syntax"
)

var (
	ipv6Tunnels  = []string{"ip6gre", "ip6gretap", "ip6ip6", "ipip6", "vti6"}
	keyedTunnels = []string{"gre", "gretap", "ip6gre", "ip6gretap", "vti", "vti6"}
)

func (c *checker) checkTunnel(d *Device) {
	ports := d.Get("port-range")
	if ports != nil && len(ports.Children) != 2 {
		c.Failf(d.place(), "port-range must be two ports; give the lowest and the highest")
	}
	mode := d.Str("mode")
	switch mode {
	case "":
		c.require(d, "mode")
	case "wireguard":
		c.checkWireGuard(d)
	case "vxlan":
		c.require(d, "id")
		if d.Has("local") && d.Has("remote") && familyOf(d.Str("local")) != familyOf(d.Str("remote")) {
			c.Failf(d.place(), "local and remote are of different families; use one")
		}
		c.checkTunnelKeys(d, mode)
	default:
		c.require(d, "local", "remote")
		family := "IPv4"
		if slices.Contains(ipv6Tunnels, mode) {
			family = "IPv6"
		}
		for _, end := range []string{"local", "remote"} {
			if d.Has(end) && familyOf(d.Str(end)) != family {
				c.Failf(d.place(), "%s does not suit mode %s; use an %s address", end, mode, family)
			}
		}
		c.checkTunnelKeys(d, mode)
	}
}

// tunnelKeys returns the keys that were given alone or under one of roles.
func (d *Device) tunnelKeys(roles ...string) []string {
	var found []string
	for _, set := range []*syntax.Value{d.Get("key"), d.Get("keys")} {
		if set != nil && set.Kind == syntax.Scalar {
			found = append(found, set.Text)
		}
		for _, role := range roles {
			if set.Has(role) {
				found = append(found, set.Str(role))
			}
		}
	}
	return found
}

func (c *checker) checkTunnelKeys(d *Device, mode string) {
	for _, key := range d.tunnelKeys("input", "output") {
		if !slices.Contains(keyedTunnels, mode) {
			c.Failf(d.place(), "mode %s takes no key; remove it", mode)
		} else if err := syntax.CheckGREKey(key); err != nil {
			c.Failf(d.place(), "a key is malformed; use a number or a dotted quad")
		}
	}
}

func (c *checker) checkWireGuard(d *Device) {
	private := d.tunnelKeys("private")
	if len(private) != 1 {
		c.Failf(d.place(), "needs one private key; give the full path of its file as key")
	} else if err := syntax.CheckWireGuardSecret(private[0]); err != nil {
		c.Failf(d.place(), "its private key %v", err)
	}
	peers := d.Get("peers").All()
	if len(peers) == 0 {
		c.Failf(d.place(), "has no peers; add one")
	}
	for i, peer := range peers {
		if !peer.Get("keys").Has("public") || len(peer.Get("allowed-ips").All()) == 0 {
			c.Failf(d.place(), "peers[%d] is incomplete; give it keys.public and allowed-ips", i)
		}
	}
}
