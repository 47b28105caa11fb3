package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"holdfast/backend/wire"
)

// endWithParent keeps an apply from outliving a killed agent, and racing the revert.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Observe implements System. A container has no cards, so there its veths count.
func (Host) Observe() (nics []wire.NIC, addresses []string, err error) {
	links, errLinks := netlink.LinkList()
	assigned, errAddresses := netlink.AddrList(nil, netlink.FAMILY_ALL)
	routes, errRoutes := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err := errors.Join(errLinks, errAddresses, errRoutes); err != nil {
		return nil, nil, fmt.Errorf("read the host's network: %w", err)
	}
	exit := slices.IndexFunc(routes, func(route netlink.Route) bool {
		return route.Dst == nil || route.Dst.IP.IsUnspecified()
	})
	byType := map[string][]wire.NIC{}
	for _, link := range links {
		attrs := link.Attrs()
		if attrs.EncapType == "ether" && len(attrs.HardwareAddr) == 6 {
			mac := attrs.HardwareAddr
			if len(attrs.PermHWAddr) == 6 {
				mac = attrs.PermHWAddr // the members of a bond share their current one
			}
			primary := exit >= 0 && routes[exit].LinkIndex == attrs.Index
			byType[link.Type()] = append(byType[link.Type()], wire.NIC{Name: attrs.Name, MAC: mac.String(), Primary: primary})
		}
	}
	nics = byType["device"]
	if len(nics) == 0 {
		nics = byType["veth"]
	}
	for _, a := range assigned {
		addr, valid := netipx.FromStdIP(a.IP)
		if valid && a.Flags&unix.IFA_F_DADFAILED == 0 {
			addresses = append(addresses, addr.String())
		}
	}
	return nics, addresses, nil
}

// RemoveLink implements System.
func (Host) RemoveLink(name string) error {
	link, err := netlink.LinkByName(name)
	_, absent := errors.AsType[netlink.LinkNotFoundError](err)
	if absent || err == nil && link.Type() == "device" {
		return nil
	}
	if err != nil {
		return err
	}
	return netlink.LinkDel(link)
}

// RemoveAddress implements System.
func (Host) RemoveAddress(address netip.Prefix) error {
	assigned, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	for _, a := range assigned {
		found, valid := netipx.FromStdIPNet(a.IPNet)
		if valid && found == address {
			failure := netlink.AddrDel(nil, &a)
			if !errors.Is(failure, unix.EADDRNOTAVAIL) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
