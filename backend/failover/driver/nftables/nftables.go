// Package nftables drops traffic in the firewall of a node's own host.
package nftables

import (
	"errors"
	"net/netip"

	"holdfast/backend/failover/driver"
)

var ports = driver.Field{Name: "ports", Help: "the TCP and UDP ports to close, if not all but the cluster's", Shape: driver.List, Check: driver.IsPort}

func addresses(help string) *driver.Field {
	return &driver.Field{Name: "resource", Help: help, Required: true, Shape: driver.List, Check: func(text string) error {
		if !prefixOf(text).IsValid() {
			return errors.New("must be addresses or networks, with commas between")
		}
		return nil
	}}
}

func prefixOf(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	if prefix.Addr().Is4In6() { // no packet carries such an address
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked()
}

// Type is the controller type "nftables".
var Type = driver.Type{
	Name: "nftables", Help: "The firewall of a node's host, which may be the server itself or its gateway. The node needs Linux and CAP_NET_ADMIN.",
	Connection:  []driver.Field{driver.Node.Needed()},
	AuthMethods: []driver.AuthMethod{driver.NoAuth},
	Offers: []driver.Offer{{
		Capability: driver.Capability{ID: "fence", Roles: []driver.Role{driver.RoleFence}, Class: driver.Network},
		Help:       "Cuts the site's ports off from everyone, open connections included. It lasts until the host restarts.",
		Resource:   addresses("the site's own addresses or networks"), Params: []driver.Field{ports},
	}, {
		Capability: driver.Capability{ID: "shield", Roles: []driver.Role{driver.RoleShield}},
		Help:       "Cuts other sites off from this one, whichever side the port is on.",
		Resource:   addresses("the other sites' addresses or networks"), Params: []driver.Field{ports},
	}, {
		Capability: driver.Capability{ID: "dead-man", Roles: []driver.Role{driver.RoleDeadMan}},
		Help:       "Keeps one of the host's TCP ports open only while it is fed. The host must load its table at boot.",
		Resource:   &driver.Field{Name: "resource", Help: "the port", Required: true, Check: driver.IsPort},
	}},
	Open: open,
}
