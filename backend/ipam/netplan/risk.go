package netplan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplan/topology"
)

// Version is one side of a change to a host.
type Version struct {
	Content    string
	NICs       []NIC        // in the order that the template counts them
	Primary    NIC          // which the mapping may leave out
	Management []netip.Addr // from Subnets labelled ipam/SVC-k8s-lcm
	// Caller is the address that the host's agent calls from, and CallerInterface the interface that has it.
	Caller          netip.Addr `json:",omitzero"`
	CallerInterface string     `json:",omitempty"`
}

// Risks says in what ways the step from before to after could cut a host off.
// A change with none is an ordinary one.
func Risks(before, after Version) []string {
	old, oldOK := outline(before)
	next, nextOK := outline(after)
	if !oldOK || !nextOK {
		return []string{"the two files cannot be compared, so anything may change"}
	}

	var risks []string
	compare := func(what, from, to string) {
		if from != to {
			risks = append(risks, fmt.Sprintf("%s changes from %s to %s", what, cmp.Or(from, "none"), cmp.Or(to, "none")))
		}
	}
	compare("the management address", old.management, next.management)
	risks = append(risks, lostWaysIn(before, old, next)...)
	compare("the default route", old.defaultRoutes, next.defaultRoutes)
	cardReplaced := before.Primary.Name == after.Primary.Name && !hasMAC(after.NICs, before.Primary.MAC)
	if before.Primary.MAC != after.Primary.MAC && !cardReplaced {
		compare("the primary NIC", describeNICs(before.Primary), describeNICs(after.Primary))
	}
	if reordered(before.NICs, after.NICs) {
		compare("the NIC order", describeNICs(before.NICs...), describeNICs(after.NICs...))
	}
	// A device that joins or leaves the stack shows as a change to the one above it.
	for _, id := range slices.SortedFunc(maps.Keys(old.stack), syntax.CompareNames) {
		from, to := old.stack[id].Device, next.devices[id]
		where := "beneath the " + old.stack[id].carries + ", "
		if to == nil {
			continue
		}
		for _, key := range linkSettings {
			compare(where+id+" "+key, inline(from.Get(key)), inline(to.Get(key)))
		}
		if inline(from.Get("auth")) != inline(to.Get("auth")) { // not shown: it may hold a password
			risks = append(risks, where+id+" auth changes")
		}
		if inline(from.Get("access-points")) != inline(to.Get("access-points")) || modemSettings(from) != modemSettings(to) {
			risks = append(risks, where+id+" joins its network in another way")
		}
		compare(where+"the kind of "+id, from.Section, to.Section)
		compare(where+"the renderer of "+id, cmp.Or(from.Backend, "networkd"), cmp.Or(to.Backend, "networkd"))
	}
	return risks
}

// linkSettings decide whether a device carries traffic.
var linkSettings = []string{
	"match", "set-name", "macaddress", "mtu", "ipv6-mtu", "activation-mode", "openvswitch",
	"interfaces", "parameters", "id", "link", "mode", "local", "remote",
}

func modemSettings(d *topology.Device) string {
	return fmt.Sprintf("%q", []string{d.Str("apn"), d.Str("username"), d.Str("password"), d.Str("pin")})
}

func describeAddress(prefix netip.Prefix, d *topology.Device) string {
	text := prefix.String() + " on " + d.Name()
	if d.Name() != d.Key {
		text += " (" + d.Key + ")"
	}
	if d.Master != nil {
		text += " in " + d.Master.Key
	}
	return text
}

// reordered tells a new order from a NIC that was replaced, renamed or added
// at the end.
func reordered(before, after []NIC) bool {
	for i, old := range before {
		if i < len(after) && after[i].MAC == old.MAC {
			continue
		}
		if hasMAC(after, old.MAC) || i < len(after) && after[i].Name != old.Name {
			return true
		}
	}
	return false
}

func hasMAC(nics []NIC, mac string) bool {
	return slices.ContainsFunc(nics, func(nic NIC) bool { return nic.MAC == mac })
}

func describeNICs(nics ...NIC) string {
	var texts []string
	for _, nic := range nics {
		if nic.MAC != "" {
			texts = append(texts, nic.Name+" ("+nic.MAC+")")
		}
	}
	return strings.Join(texts, ", ")
}

func sortedList(texts []string) string {
	slices.Sort(texts)
	return strings.Join(texts, " and ")
}

// inline writes v on one line. Lists are sorted, since a bond is the same in
// whatever order its members are named.
func inline(v *syntax.Value) string {
	if v == nil {
		return ""
	}
	if v.Kind == syntax.Scalar {
		return v.Text
	}
	var parts []string
	for _, child := range v.Children {
		parts = append(parts, strings.TrimPrefix(child.Key+": ", ": ")+inline(child))
	}
	slices.Sort(parts)
	return "[" + strings.Join(parts, ", ") + "]"
}
