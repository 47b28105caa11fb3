package vip

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"holdfast/backend/failover/driver"
)

type host struct{ site, device string }

func open(settings driver.Settings) (driver.Driver, error) {
	return host{settings.Host.Site, settings.Connection["interface"]}, nil
}

func (h host) Validate(context.Context) (driver.Validation, error) {
	if _, err := net.InterfaceByName(h.device); h.device != "" && err != nil {
		return driver.Validation{}, fmt.Errorf(
			"%w the interface %s: this host has none of that name", driver.ErrUnreachable, h.device)
	}
	var held [2]unix.CapUserData
	const needed = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_NET_RAW
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	if err != nil || held[0].Effective&needed != needed {
		return driver.Validation{}, errors.New(
			"this node may not change or announce addresses; give it CAP_NET_ADMIN and CAP_NET_RAW")
	}
	return driver.Validation{}, nil
}

func (host) Resources(context.Context) ([]driver.Discovered, error) {
	return nil, driver.ErrNoDiscovery
}

// Call answers for this host alone: the address is here if this is the call's site, and otherwise it is not.
func (h host) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	address, errAddress := netip.ParseAddr(call.Resource)
	all, errList := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err := errors.Join(errAddress, errList, ctx.Err()); err != nil {
		return driver.Answer{}, err
	}
	held, network, err := h.find(address, all)
	if err != nil {
		return driver.Answer{}, err
	}
	switch {
	case call.Action == driver.Observe && held != nil:
		return driver.Answer{State: driver.Pointed, Site: h.site}, nil
	case call.Action == driver.Observe:
		return driver.Answer{State: driver.Pointed}, nil
	case call.Action != driver.Point:
		err = driver.Unsupported(call)
	case call.Site == h.site:
		err = h.take(address, network)
	case held != nil:
		err = netlink.AddrDel(nil, held)
	}
	return driver.Answer{}, err
}

// find returns the address if this host holds it, and an address of the host's own on the same network.
func (host) find(address netip.Addr, all []netlink.Addr) (held, network *netlink.Addr, err error) {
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

// take adds the address alone, with no route, and so that the host does not choose it as a source.
func (h host) take(address netip.Addr, network *netlink.Addr) error {
	link, err := netlink.LinkByName(h.device)
	if h.device == "" && network != nil {
		link, err = netlink.LinkByIndex(network.LinkIndex)
	}
	if err != nil {
		return fmt.Errorf("no interface is on the network of %s; name one in connection.interface", address)
	}
	alone := net.CIDRMask(address.BitLen(), address.BitLen())
	added := &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: alone}}
	if address.Is6() { // deprecated, and usable at once
		added.Flags, added.ValidLft = unix.IFA_F_NODAD, math.MaxUint32
	}
	if err := netlink.AddrReplace(link, added); err != nil {
		return err
	}
	return announce(link.Attrs(), address)
}
