// Package vip keeps an address on the host of the node at the owner's site.
package vip

import (
	"errors"
	"net/netip"

	"holdfast/backend/failover/driver"
)

// Type is the controller type "vip".
var Type = driver.Type{
	Name: "vip",
	Help: "An address that moves between the hosts of some nodes, which share a link. " +
		"They need Linux, CAP_NET_ADMIN and CAP_NET_RAW.",
	Connection: []driver.Field{{
		Name: "nodes", Help: "the nodes whose hosts take the address, one at each site",
		Required: true, Shape: driver.List, Check: driver.Node.Check,
	}, {
		Name: "interface", Help: "the interface, if not the one that is on the address's network",
		Check: driver.Matches(`[\w.-]{1,15}`, "must be an interface's name"),
	}},
	AuthMethods: []driver.AuthMethod{driver.NoAuth},
	Offers: []driver.Offer{{
		Capability: driver.CapabilityFor("address", driver.RoleService),
		Help:       "Takes the address off the other hosts, puts it on the owner's, and announces that to the link.",
		Resource: &driver.Field{
			Name: "resource", Help: "the address, such as 192.0.2.10", Required: true, Check: checkAddress,
		},
	}},
	Spread: true,
	Locate: func(_ map[string]string, binding driver.Call) []driver.Location {
		return []driver.Location{{Family: "vip", Address: driver.NormalAddress(binding.Resource)}}
	},
	Open: open,
}

func checkAddress(text string) error {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.IsGlobalUnicast() || address.Zone() != "" || address.Is4In6() {
		return errors.New("must be one IPv4 or IPv6 address, with no prefix length")
	}
	return nil
}
