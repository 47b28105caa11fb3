package netplan

import (
	"fmt"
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
