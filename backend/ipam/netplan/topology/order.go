package topology

import (
	"slices"

	"holdfast/backend/ipam/netplan/syntax"
)

// SortSections moves a section up when an earlier one stands on it, as VLANs
// may on a bridge. netplan reads a file twice when it names a device before
// defining it, and 0.106 then takes a bridge's port settings for duplicates.
func (n *Network) SortSections(root *syntax.Value) {
	waitsFor := func(section string, rest []string) bool {
		return slices.ContainsFunc(n.Devices, func(d *Device) bool {
			return d.Section == section && slices.ContainsFunc(d.Lower(), func(lower *Device) bool {
				return lower.Section != section && slices.Contains(rest, lower.Section)
			})
		})
	}
	var order []string
	for rest := slices.Clone(syntax.Sections); len(rest) > 0; {
		next := max(0, slices.IndexFunc(rest, func(section string) bool { return !waitsFor(section, rest) }))
		order = append(order, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	compare := func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) }
	slices.SortStableFunc(root.Children, func(a, b *syntax.Value) int { return compare(a.Key, b.Key) })
	slices.SortStableFunc(n.Devices, func(a, b *Device) int { return compare(a.Section, b.Section) })
}

// needsTwoPasses reports whether a device still comes before one that it stands on.
func (n *Network) needsTwoPasses() bool {
	for i, d := range n.Devices {
		for _, lower := range d.Lower() {
			if slices.Contains(n.Devices[i:], lower) {
				return true
			}
		}
	}
	return false
}
