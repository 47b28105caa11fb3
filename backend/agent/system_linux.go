package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"path"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// endWithParent keeps an apply from outliving a killed agent, and racing the revert.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Observe implements System. A container has no cards, so there its veths count.
func (Host) Observe() (nics []wire.NIC, addresses []wire.AgentLink, err error) {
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
	names := map[int]string{}
	for _, link := range links {
		attrs := link.Attrs()
		names[attrs.Index] = attrs.Name
		if attrs.EncapType == "ether" && len(attrs.HardwareAddr) == 6 {
			primary := exit >= 0 && routes[exit].LinkIndex == attrs.Index
			byType[link.Type()] = append(byType[link.Type()], wire.NIC{Name: attrs.Name, MAC: ownMAC(attrs), Primary: primary})
		}
	}
	nics = byType["device"]
	if len(nics) == 0 {
		nics = byType["veth"]
	}
	for _, a := range assigned {
		prefix, valid := netipx.FromStdIPNet(a.IPNet)
		if valid && a.Flags&unix.IFA_F_DADFAILED == 0 {
			addresses = append(addresses, wire.AgentLink{Interface: names[a.LinkIndex], Address: prefix.String()})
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

// RemoveMember implements System. A glob fits NICs alone, so a bridge keeps the ports of its virtual machines.
func (Host) RemoveMember(master string, member netplan.Link) error {
	links, err := netlink.LinkList()
	at := slices.IndexFunc(links, func(link netlink.Link) bool { return link.Attrs().Name == master })
	for _, link := range links {
		attrs := link.Attrs()
		globbed, _ := path.Match(member.Name, attrs.Name)
		fits := attrs.Name == member.Name || globbed && link.Type() == "device"
		if member.MAC != "" {
			fits = globbed && ownMAC(attrs) == member.MAC
		}
		if fits && at >= 0 && attrs.MasterIndex == links[at].Attrs().Index {
			err = errors.Join(err, netlink.LinkSetNoMaster(link))
		}
	}
	return err
}

// ownMAC prefers the permanent address, since the members of a bond share their current one.
func ownMAC(attrs *netlink.LinkAttrs) string {
	if len(attrs.PermHWAddr) == 6 {
		return attrs.PermHWAddr.String()
	}
	return attrs.HardwareAddr.String()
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
