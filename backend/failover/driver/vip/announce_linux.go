package vip

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// announce tells the link's neighbours where an address is now. A packet may be lost, so it goes out a few times.
func announce(link *netlink.LinkAttrs, address netip.Addr) error {
	if len(link.HardwareAddr) != 6 {
		return nil // not Ethernet, so no neighbour remembers anything
	}
	send := gratuitousARP
	if address.Is6() {
		send = advertise
	}
	for i := range 3 {
		if i > 0 {
			time.Sleep(5 * time.Millisecond)
		}
		if err := send(link, address); err != nil {
			return fmt.Errorf("cannot announce %s on %s: %w", address, link.Name, err)
		}
	}
	return nil
}

// gratuitousARP asks everyone for the host's own address (RFC 5227).
func gratuitousARP(link *netlink.LinkAttrs, address netip.Addr) error {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ethernetRequest := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	packet := slices.Concat(ethernetRequest, link.HardwareAddr, address.AsSlice(), make([]byte, 6), address.AsSlice())
	everyone := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16([]byte{8, 6}), Ifindex: link.Index,
		Halen: 6, Addr: [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
	return errors.Join(unix.Sendto(socket, packet, 0, everyone), unix.Close(socket))
}

// advertise sends an unsolicited neighbour advertisement with the override flag (RFC 4861, 7.2.6).
// The kernel adds the checksum.
func advertise(link *netlink.LinkAttrs, address netip.Addr) error {
	socket, err := unix.Socket(unix.AF_INET6, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_ICMPV6)
	if err != nil {
		return err
	}
	override, targetsLink := []byte{136, 0, 0, 0, 0x20, 0, 0, 0}, []byte{2, 1}
	return errors.Join(
		unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, 255),
		unix.Bind(socket, &unix.SockaddrInet6{Addr: address.As16()}),
		unix.Sendto(socket, slices.Concat(override, address.AsSlice(), targetsLink, link.HardwareAddr), 0,
			&unix.SockaddrInet6{Addr: netip.IPv6LinkLocalAllNodes().As16(), ZoneId: uint32(link.Index)}),
		unix.Close(socket),
	)
}
