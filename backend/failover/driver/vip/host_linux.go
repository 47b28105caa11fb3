package vip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"holdfast/backend/failover/driver"
)

type host struct {
	keeper       *Keeper
	site, device string
}

func (k *Keeper) open(settings driver.Settings) (driver.Driver, error) {
	return host{k, settings.Host.Site, settings.Connection["interface"]}, nil
}

func (h host) Validate(context.Context) (driver.Validation, error) {
	if _, err := net.InterfaceByName(h.device); h.device != "" && err != nil {
		return driver.Validation{}, fmt.Errorf(
			"%w the interface %s: this host has none of that name", driver.ErrUnreachable, h.device)
	}
	return driver.Validation{}, mayChangeAddresses()
}

func mayChangeAddresses() error {
	var held [2]unix.CapUserData
	const needed = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_NET_RAW
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	if err != nil || held[0].Effective&needed != needed {
		return errors.New("this node may not change or announce addresses; give it CAP_NET_ADMIN and CAP_NET_RAW")
	}
	return nil
}

func (host) Resources(context.Context) ([]driver.Discovered, error) {
	return nil, driver.ErrNoDiscovery
}

// Call answers for this host alone: the address is here if this is the call's site, and otherwise it is not.
func (h host) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	h.keeper.mu.Lock()
	defer h.keeper.mu.Unlock()
	address, err := netip.ParseAddr(call.Resource)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return driver.Answer{}, err
	}
	held, network, err := find(address)
	if err != nil {
		return driver.Answer{}, err
	}
	switch {
	case call.Action == driver.Observe && held != nil:
		return driver.Answer{State: driver.Pointed, Site: h.site}, nil
	case call.Action == driver.Observe:
		_, err := h.linkFor(address, network)
		return driver.Answer{State: driver.Pointed}.Despite(cmp.Or(err, mayChangeAddresses())), nil
	case call.Action != driver.Point:
		err = driver.Unsupported(call)
	case call.Site == h.site:
		err = h.take(address, network, call)
	case held != nil:
		err = netlink.AddrDel(nil, held)
	}
	return driver.Answer{}, err
}

// find returns the address if this host holds it, and an address of the host's own on the same network.
func find(address netip.Addr) (held, network *netlink.Addr, _ error) {
	all, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if errors.Is(err, netlink.ErrDumpInterrupted) { // an address has changed meanwhile
		all, err = netlink.AddrList(nil, netlink.FAMILY_ALL)
	}
	if err != nil {
		return nil, nil, err
	}
	for i, own := range all {
		ones, bits := own.Mask.Size()
		same := own.IP.Equal(address.AsSlice())
		switch {
		case same && ones < bits:
			return nil, nil, fmt.Errorf("%s is this host's own address; a VIP needs one that no host has", address)
		case same:
			held = &all[i]
		case own.Contains(address.AsSlice()):
			network = &all[i]
		}
	}
	return held, network, nil
}

func (h host) linkFor(address netip.Addr, network *netlink.Addr) (netlink.Link, error) {
	link, err := netlink.LinkByName(h.device)
	if h.device == "" && network != nil {
		link, err = netlink.LinkByIndex(network.LinkIndex)
	}
	if err != nil {
		return nil, fmt.Errorf("no interface is on the network of %s; name one in connection.interface", address)
	}
	return link, nil
}

func (h host) take(address netip.Addr, network *netlink.Addr, call driver.Call) error {
	link, err := h.linkFor(address, network)
	if err != nil {
		return err
	}
	if err := put(link, address, lifetimeOf(call)); err != nil {
		return err
	}
	h.keeper.noteTaken(address, lifetimeOf(call))
	return announce(link.Attrs(), address)
}

// forEver is the lifetime that the kernel takes for none.
const forEver = math.MaxUint32 * time.Second

// put adds the address alone, with no route, and so that the host does not choose it as a source.
// If the host has the address, that renews it.
func put(link netlink.Link, address netip.Addr, lifetime time.Duration) error {
	alone := net.CIDRMask(address.BitLen(), address.BitLen())
	seconds := int(lifetime / time.Second)
	added := &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: alone}, ValidLft: seconds, PreferedLft: seconds}
	if address.Is6() { // deprecated, and usable at once
		added.Flags, added.PreferedLft = unix.IFA_F_NODAD, 0
	}
	return netlink.AddrReplace(link, added)
}
