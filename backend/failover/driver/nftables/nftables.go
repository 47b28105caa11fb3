// Package nftables drops traffic in the firewall of a node's own host.
//
// Others change that firewall too. A reload usually empties it, and may load Holdfast's tables as they were when
// somebody saved them. So a Keeper notes in a journal how they should stand, and undoes whatever differs from that.
package nftables

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strconv"

	"holdfast/backend/failover/driver"
)

// Name is the type's.
const Name = "nftables"

// The capabilities.
const (
	fenceCapability   = "fence"
	shieldCapability  = "shield"
	deadManCapability = "dead-man"
)

// Config is what a Keeper stands on.
type Config struct {
	// Folder holds the keeper's journal. It is created when there is something to keep.
	Folder string
	// Bindings lists what the plans bind in this node's firewall. It must work without quorum.
	Bindings func(context.Context) ([]driver.Bound, error)
	// ClusterPorts lists the ports that a fence spares.
	ClusterPorts func(context.Context) []uint16
	Logger       *slog.Logger
}

var ports = driver.Field{
	Name: "ports", Help: "the TCP and UDP ports to close, if not all but the cluster's",
	Shape: driver.List, Check: driver.IsPort,
}

// NodeLoads lets the node make the dead-man's table. The host then need not load it at boot.
var NodeLoads = driver.Field{
	Name: "node_loads_dead_man", Default: "false", Choices: driver.Flag,
	Help: "true if this node starts all that its dead-men guard, so that the host need not load their table at boot",
}

// Port is one that a dead-man is bound to.
type Port struct {
	Number uint16
	// NodeLoads says that the node may begin to guard it.
	NodeLoads bool
}

// PortOf returns the port of a dead-man binding, through a controller with a connection.
func PortOf(connection map[string]string, resource string) Port {
	number, _ := strconv.ParseUint(resource, 10, 16) // the plan has been checked
	return Port{uint16(number), connection[NodeLoads.Name] == "true"}
}

func addresses(help string) *driver.Field {
	return &driver.Field{Name: "resource", Help: help, Required: true, Shape: driver.List, Check: checkNetwork}
}

func checkNetwork(text string) error {
	if !prefixOf(text).IsValid() {
		return errors.New("must be addresses or networks, with commas between")
	}
	return nil
}

// mostPairs bounds a table, which has some rules for each pair of an address and a port.
const mostPairs = 256

func checkSize(resource string, params driver.Params) error {
	pairs := len(driver.Split(resource)) * max(len(driver.Split(params.Text(ports))), 1)
	if pairs > mostPairs {
		return fmt.Errorf("its addresses times its ports make %d, and may make %d; "+
			"give networks, leave the ports out, or use several bindings", pairs, mostPairs)
	}
	return nil
}

// prefixOf returns a prefix that is not valid for anything but an address or a network.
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

// Type returns the controller type "nftables", whose calls go through a keeper.
func Type(keeper *Keeper) driver.Type {
	return driver.Type{
		Name: Name,
		Help: "The firewall of a node's host, which may be the server itself or its gateway. " +
			"The node needs Linux and CAP_NET_ADMIN.",
		Connection:  []driver.Field{driver.Node.Needed(), NodeLoads},
		AuthMethods: []driver.AuthMethod{driver.NoAuth},
		Offers: []driver.Offer{{
			Capability: driver.FenceCapability(fenceCapability, driver.Network),
			Help:       "Cuts the site's ports off from everyone, open connections included.",
			Resource:   addresses("the site's own addresses or networks"),
			Params:     []driver.Field{ports},
			Check:      checkSize,
		}, {
			Capability: driver.CapabilityFor(shieldCapability, driver.RoleShield),
			Help:       "Cuts other sites off from this one, whichever side the port is on.",
			Resource:   addresses("the other sites' addresses or networks"),
			Params:     []driver.Field{ports},
			Check:      checkSize,
		}, {
			Capability: driver.CapabilityFor(deadManCapability, driver.RoleDeadMan),
			Help:       "Keeps one of the host's TCP ports open only while it is fed.",
			Resource:   &driver.Field{Name: "resource", Help: "the port", Required: true, Check: driver.IsPort},
		}},
		Locate:     locate,
		ActsAtOnce: true,
		Open:       keeper.open,
	}
}

func locate(connection map[string]string, binding driver.Call) []driver.Location {
	location := driver.Location{Family: Name, Node: connection[driver.Node.Name], Part: []string{binding.Capability}}
	if binding.Capability == deadManCapability {
		location.Ports = []string{driver.NormalName(binding.Resource)}
		return []driver.Location{location}
	}
	for _, text := range driver.Split(binding.Resource) {
		location.Networks = append(location.Networks, prefixOf(text))
	}
	for _, port := range driver.Split(binding.Params.Text(ports)) {
		location.Ports = append(location.Ports, driver.NormalName(port))
	}
	return []driver.Location{location}
}
