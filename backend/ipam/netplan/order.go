package netplan

import "slices"

// sortSections moves a section up when an earlier one stands on it, as VLANs
// may on a bridge. netplan reads a file twice when it names a device before
// defining it, and 0.106 then takes a bridge's port settings for duplicates.
func (n *network) sortSections(root *value) {
	waitsFor := func(section string, rest []string) bool {
		return slices.ContainsFunc(n.devices, func(d *device) bool {
			return d.section == section && slices.ContainsFunc(d.lower(), func(lower *device) bool {
				return lower.section != section && slices.Contains(rest, lower.section)
			})
		})
	}
	var order []string
	for rest := slices.Clone(sections); len(rest) > 0; {
		next := max(0, slices.IndexFunc(rest, func(section string) bool { return !waitsFor(section, rest) }))
		order = append(order, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	compare := func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) }
	slices.SortStableFunc(root.children, func(a, b *value) int { return compare(a.key, b.key) })
	slices.SortStableFunc(n.devices, func(a, b *device) int { return compare(a.section, b.section) })
}

// needsTwoPasses reports whether a device still comes before one that it stands on.
func (n *network) needsTwoPasses() bool {
	for i, d := range n.devices {
		for _, lower := range d.lower() {
			if slices.Contains(n.devices[i:], lower) {
				return true
			}
		}
	}
	return false
}
