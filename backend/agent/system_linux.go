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

	"holdfast/backend/ipam"
)

// endWithParent keeps an apply from outliving a killed agent, and racing the revert.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Observe implements System. A container has no cards, so there its veths count.
func (Host) Observe() (nics []ipam.NIC, addresses []string, err error) {
	links, errLinks := netlink.LinkList()
	assigned, errAddresses := netlink.AddrList(nil, netlink.FAMILY_ALL)
	routes, errRoutes := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err := errors.Join(errLinks, errAddresses, errRoutes); err != nil {
		return nil, nil, fmt.Errorf("read the host's network: %w", err)
	}
	exit := slices.IndexFunc(routes, func(route netlink.Route) bool { return route.Dst == nil || route.Dst.IP.IsUnspecified() })
	byType := map[string][]ipam.NIC{}
	for _, link := range links {
		if attrs := link.Attrs(); attrs.EncapType == "ether" && len(attrs.HardwareAddr) == 6 {
			mac := attrs.HardwareAddr
			if len(attrs.PermHWAddr) == 6 {
				mac = attrs.PermHWAddr // the members of a bond share their current one
			}
			byType[link.Type()] = append(byType[link.Type()], ipam.NIC{Name: attrs.Name, MAC: mac.String(), Primary: exit >= 0 && routes[exit].LinkIndex == attrs.Index})
		}
	}
	if nics = byType["device"]; len(nics) == 0 {
		nics = byType["veth"]
	}
	for _, a := range assigned {
		if addr, _ := netipx.FromStdIP(a.IP); a.Flags&unix.IFA_F_DADFAILED == 0 {
			addresses = append(addresses, addr.String())
		}
	}
	return nics, addresses, nil
}

// RemoveLink implements System.
func (Host) RemoveLink(name string) error {
	link, err := netlink.LinkByName(name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent || err == nil && link.Type() == "device" {
		return nil
	} else if err != nil {
		return err
	}
	return netlink.LinkDel(link)
}

// RemoveAddress implements System.
func (Host) RemoveAddress(address netip.Prefix) error {
	assigned, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	for _, a := range assigned {
		if found, _ := netipx.FromStdIPNet(a.IPNet); found == address {
			if failure := netlink.AddrDel(nil, &a); !errors.Is(failure, unix.EADDRNOTAVAIL) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
