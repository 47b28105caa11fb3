package netplan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
)

// NIC is one of a host's network cards.
type NIC struct {
	Name    string `json:"name"`
	MAC     string `json:"mac"`
	Primary bool   `json:"primary,omitempty"`
}

// cardName matches the names that the kernel and udev give to cards, and usbName those of USB cards.
var (
	cardName = regexp.MustCompile(`^(en|eth|em\d|p\d|ib|wl|ww|usb|idrac)[^.]*$`)
	usbName  = regexp.MustCompile(`^(usb\d|idrac|bmc|ilo|enp\w*u\d)`)
)

// LooksLikeCard reports whether an interface is named as a card is, and not as a VLAN, bond or bridge.
func LooksLikeCard(name string) bool { return cardName.MatchString(name) }

// LooksLikeUSB reports whether an interface is named as a BMC's USB NIC is. Vendors give all of those one MAC.
func LooksLikeUSB(name string) bool { return usbName.MatchString(name) }

// borrowsMAC reports whether a NIC is a VLAN, bond or bridge that has the MAC of a card beneath it.
func borrowsMAC(nic NIC, all []NIC) bool {
	return !LooksLikeCard(nic.Name) && nic.MAC != "" && slices.ContainsFunc(all, func(other NIC) bool {
		return other.MAC == nic.MAC && LooksLikeCard(other.Name)
	})
}

// primaryPrefix stands for the primary NIC in a list of name prefixes.
const primaryPrefix = "provision"

// defaultPrefixes ends with the empty prefix, so that it leaves no NIC out.
var defaultPrefixes = []string{primaryPrefix, "eno", "ens", "enp", ""}

// OrderNICs numbers a host's NICs for `nic N` and `mac N`: by names when there
// are any (ifMapping), else by name prefixes (autoIfMappingPrio). The order of
// nics plays no part.
func OrderNICs(nics []NIC, names, prefixes []string) ([]NIC, error) {
	rest := slices.SortedFunc(slices.Values(nics), func(a, b NIC) int { return syntax.CompareNames(a.Name, b.Name) })
	ordered := make([]NIC, 0, len(nics))
	if len(names) > 0 {
		for _, name := range names {
			i := slices.IndexFunc(rest, func(nic NIC) bool { return nic.Name == name })
			if i < 0 {
				return nil, fmt.Errorf("ifMapping names %s, but the host has %s; correct nicMACmap or set ifMappingOverride", name,
					nicNames(rest))
			}
			ordered = append(ordered, rest[i])
		}
		return ordered, nil
	}

	rest = slices.DeleteFunc(rest, func(nic NIC) bool { return borrowsMAC(nic, nics) })
	if len(prefixes) == 0 {
		prefixes = defaultPrefixes
	}
	for _, prefix := range prefixes {
		for _, nic := range rest {
			matches := strings.HasPrefix(nic.Name, prefix) || prefix == primaryPrefix && nic.Primary
			if matches && !slices.Contains(ordered, nic) {
				ordered = append(ordered, nic)
			}
		}
	}
	return ordered, nil
}

func nicNames(nics []NIC) string {
	if len(nics) == 0 {
		return "none"
	}
	names := make([]string, len(nics))
	for i, nic := range nics {
		names[i] = nic.Name
	}
	return strings.Join(names, ", ")
}
