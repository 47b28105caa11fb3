package netplan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Version is one side of a change to a host.
type Version struct {
	Content    string
	NICs       []NIC        // in the order that the template counts them
	Primary    NIC          // which the mapping may leave out
	Management []netip.Addr // from Subnets labelled ipam/SVC-k8s-lcm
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
	compare("the default route", old.defaultRoutes, next.defaultRoutes)
	if before.Primary.MAC != after.Primary.MAC && (before.Primary.Name != after.Primary.Name || hasMAC(after.NICs, before.Primary.MAC)) {
		compare("the primary NIC", describeNICs(before.Primary), describeNICs(after.Primary))
	}
	if reordered(before.NICs, after.NICs) {
		compare("the NIC order", describeNICs(before.NICs...), describeNICs(after.NICs...))
	}
	// A device that joins or leaves the stack shows as a change to the one above it.
	for _, id := range slices.SortedFunc(maps.Keys(old.stack), compareNames) {
		if from, to := old.stack[id], next.stack[id]; to != nil {
			for _, key := range linkSettings {
				compare(fmt.Sprintf("beneath the %s, %s %s", old.lifeline, id, key), inline(from.get(key)), inline(to.get(key)))
			}
			if inline(from.get("auth")) != inline(to.get("auth")) { // not shown: it may hold a password
				risks = append(risks, fmt.Sprintf("beneath the %s, %s auth changes", old.lifeline, id))
			}
			compare(fmt.Sprintf("beneath the %s, the kind of %s", old.lifeline, id), from.section, to.section)
			compare(fmt.Sprintf("beneath the %s, the renderer of %s", old.lifeline, id), cmp.Or(from.backend, "networkd"), cmp.Or(to.backend, "networkd"))
		}
	}
	return risks
}

// linkSettings decide whether a device carries traffic.
var linkSettings = []string{
	"match", "set-name", "macaddress", "mtu", "ipv6-mtu", "activation-mode", "openvswitch",
	"interfaces", "parameters", "id", "link", "mode", "local", "remote",
}

// reachability is the part of a file on which reaching the host depends.
type reachability struct {
	management    string
	defaultRoutes string
	lifeline      string             // what stack carries
	stack         map[string]*device // by id
}

func outline(v Version) (reachability, bool) {
	var r report
	root := read([]byte(v.Content), &r)
	if r.failed() {
		return reachability{}, false
	}
	n := newNetwork(root, &r)

	var addresses, routes []string
	var carriers, routers []*device
	for _, d := range n.devices {
		for _, prefix := range d.addresses {
			if slices.Contains(v.Management, prefix.Addr()) {
				addresses, carriers = append(addresses, describeAddress(prefix, d)), append(carriers, d)
			}
		}
	}
	for _, route := range n.defaultRoutes() {
		routes, routers = append(routes, route.String()), append(routers, route.device)
	}
	out := reachability{sortedList(addresses), sortedList(routes), "management address", map[string]*device{}}
	if len(carriers) == 0 { // no Subnet has the label, so this is the best guess
		carriers, out.lifeline = routers, "default route"
	}
	for _, carrier := range carriers {
		for _, d := range append(carrier.beneath(), carrier) {
			out.stack[d.key] = d
		}
	}
	return out, !r.failed()
}

func describeAddress(prefix netip.Prefix, d *device) string {
	text := prefix.String() + " on " + d.name()
	if d.name() != d.key {
		text += " (" + d.key + ")"
	}
	if d.master != nil {
		text += " in " + d.master.key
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
func inline(v *value) string {
	if v == nil {
		return ""
	}
	if v.kind == scalar {
		return v.text
	}
	var parts []string
	for _, child := range v.children {
		parts = append(parts, strings.TrimPrefix(child.key+": ", ": ")+inline(child))
	}
	slices.Sort(parts)
	return "[" + strings.Join(parts, ", ") + "]"
}
