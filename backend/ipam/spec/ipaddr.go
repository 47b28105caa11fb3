package spec

import (
	"fmt"
	"net/netip"
	"strings"

	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/address"
)

// IPaddr is the spec of an IPaddr. It reserves an address, and may pin it to a host of the same namespace.
type IPaddr struct {
	SubnetRef     string `json:"subnetRef,omitempty"`
	WantedAddress string `json:"wantedAddress,omitempty"`
	MAC           string `json:"mac,omitempty"`
	Host          string `json:"host,omitempty"`
	// Key is what comes before the colon in the `ip` call that the address is to answer.
	Key string `json:"key,omitempty"`
	// Interface is where the address is to land.
	Interface string `json:"interface,omitempty"`
	// OutOfBand keeps the address for the host and out of its file, as for its BMC.
	OutOfBand bool `json:"outOfBand,omitempty"`
	// Shared lets any number of hosts spell the address out.
	Shared bool `json:"shared,omitempty"`
}

// VirtualMAC starts what Mirantis gives as the MAC of a bond, VLAN or bridge.
const VirtualMAC = "VI:"

// WantedAddress returns the address that a document asks for, and the path at which it does. An export has it in its
// status. The address is the zero value if the document asks for none.
func WantedAddress(in *Incoming[IPaddr]) (addr netip.Addr, path string, err error) {
	path = "spec.wantedAddress"
	text := in.Body.Spec.WantedAddress
	if text == "" {
		path = "status.address"
		text = in.Text(path)
	}
	if text == "" {
		return netip.Addr{}, "", nil
	}
	addr, err = address.Parse(text)
	return addr, path, err
}

// NameFor spells an address so that it can end a name.
func NameFor(addr string) string {
	if strings.HasSuffix(addr, ":") {
		addr += "0"
	}
	return withDashes.Replace(addr)
}

var withDashes = strings.NewReplacer(".", "-", ":", "-")

// NameForScoped is NameFor with the address's space in front, unless that is the default one.
func NameForScoped(addr address.Scoped) string {
	if addr.Space == "" {
		return NameFor(addr.Addr.String())
	}
	return addr.Space + "-" + NameFor(addr.Addr.String())
}

// PinID returns the id that Holdfast gives an IPaddr which it makes for an address of a host.
func PinID(host catalog.Ref, addr netip.Addr) string {
	return ID(host.Namespace, fmt.Sprintf("%.200s-%s", host.Name, NameFor(addr.String())))
}

func validateIPaddr(in *Incoming[IPaddr]) {
	ipaddr := &in.Body.Spec
	switch {
	case ipaddr.SubnetRef == "" && ipaddr.Shared && ipaddr.WantedAddress != "":
	case ipaddr.SubnetRef == "":
		in.Problem("spec.subnetRef", "is missing; name a Subnet as namespace/name")
	case !strings.Contains(ipaddr.SubnetRef, "/"):
		ipaddr.SubnetRef = ID(in.Body.Metadata.Namespace, ipaddr.SubnetRef)
	}
	if addr, path, err := WantedAddress(in); err != nil {
		in.Problem(path, "%v", err)
	} else if ipaddr.WantedAddress != "" {
		ipaddr.WantedAddress = addr.String()
	}
	namesHost := ipaddr.Host != "" || in.Body.Metadata.Labels[HostUIDLabel] != ""
	validatePinMAC(in, namesHost)
	validateUse(in, namesHost || ipaddr.MAC != "")
	if ipaddr.Host != "" && !IsName(ipaddr.Host) {
		in.Problem("spec.host", "must be the name of an IpamHost in the same namespace")
	}
	if (ipaddr.Key != "" || ipaddr.Interface != "") && !namesHost && ipaddr.MAC == "" {
		in.Problem("spec.host", "is missing; a key or an interface needs the host that it is on")
	}
	if ipaddr.Key != "" && ipaddr.Interface != "" {
		in.Problem("spec.interface", "does not go with key; keep one")
	}
}

func validateUse(in *Incoming[IPaddr], pointsAtHost bool) {
	ipaddr := in.Body.Spec
	switch {
	case ipaddr.Shared && pointsAtHost:
		in.Problem("spec.shared", "is for an address of many hosts, and this IPaddr names one; keep one or the other")
	case ipaddr.OutOfBand && !pointsAtHost:
		in.Problem("spec.host", "is missing; outOfBand keeps an address for a host")
	case ipaddr.OutOfBand && ipaddr.Key != "":
		in.Problem("spec.key", "does not go with outOfBand, which keeps the address out of the host's file; keep one")
	}
}

func validatePinMAC(in *Incoming[IPaddr], namesHost bool) {
	ipaddr := &in.Body.Spec
	if ipaddr.MAC == "" {
		return
	}
	upper := strings.ToUpper(ipaddr.MAC)
	if strings.HasPrefix(upper, VirtualMAC) {
		ipaddr.MAC = upper
		if !namesHost {
			in.Warn("spec.mac", "a virtual MAC names no host, so the address is only reserved; to pin it, set spec.host")
		}
		return
	}
	mac, err := address.ParseMAC(ipaddr.MAC)
	if err != nil {
		in.Problem("spec.mac", "%v", err)
	}
	ipaddr.MAC = mac
}
