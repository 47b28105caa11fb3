// Package vip keeps an address on the host of the node at the owner's site.
package vip

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"time"

	"holdfast/backend/failover/driver"
)

// Name is the type's.
const Name = "vip"

var lifetime = driver.Field{
	Name: "lifetime_seconds", Help: "for how long a host keeps the address after its node has died",
	Default: "15", Check: driver.Between(2, 86400),
}

// Config is what a Keeper stands on.
type Config struct {
	// Bindings lists the addresses that plans may put on this host. It must work without quorum.
	Bindings func(context.Context) ([]driver.Bound, error)
	// Grace is for how long the node may stay away after a clean stop.
	Grace  time.Duration
	Logger *slog.Logger
}

// Type returns the controller type "vip", whose calls go through a keeper.
func Type(keeper *Keeper) driver.Type {
	return driver.Type{
		Name: Name,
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
			Params: []driver.Field{lifetime},
		}},
		Spread:  true,
		Forgets: true,
		Locate: func(_ map[string]string, binding driver.Call) []driver.Location {
			return []driver.Location{{Family: Name, Address: driver.NormalAddress(binding.Resource)}}
		},
		Open: keeper.open,
	}
}

func checkAddress(text string) error {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.IsGlobalUnicast() || address.Zone() != "" || address.Is4In6() {
		return errors.New("must be one IPv4 or IPv6 address, with no prefix length")
	}
	return nil
}
