package netplan

import (
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplan/topology"
)

// reachability is the part of a file on which reaching the host depends.
type reachability struct {
	management    string
	defaultRoutes string
	// addresses describes each address of the file, and waysIn those of them by which the host is reached.
	addresses map[netip.Addr][]string
	waysIn    []wayIn
	devices   map[string]*topology.Device // by id
	stack     map[string]carrier          // by id
	caller    *topology.Device            // that the agent calls from, if the file has it
}

// wayIn is an address that is not labelled as the management address, and by which the host is reached all the same.
type wayIn struct {
	role   string
	prefix netip.Prefix
	device *topology.Device
}

// carrier is a device that a way in stands on.
type carrier struct {
	*topology.Device
	carries string
}

func outline(v Version) (reachability, bool) {
	var r syntax.Report
	root := syntax.Read([]byte(v.Content), &r)
	if r.Failed() {
		return reachability{}, false
	}
	n := topology.New(root, &r)
	out := reachability{
		addresses: map[netip.Addr][]string{}, devices: map[string]*topology.Device{}, stack: map[string]carrier{},
	}
	var management, routes []string
	for _, d := range n.Devices {
		out.devices[d.Key] = d
		if out.caller == nil && d.Name() == v.CallerInterface {
			out.caller = d
		}
		for _, prefix := range d.Addresses {
			out.addresses[prefix.Addr()] = append(out.addresses[prefix.Addr()], describeAddress(prefix, d))
			if slices.Contains(v.Management, prefix.Addr()) {
				management = append(management, describeAddress(prefix, d))
				out.guard(d, "management address")
			}
			if prefix.Addr() == v.Caller {
				out.caller = d
				out.addWayIn(v, wayIn{"the address that the agent calls from", prefix, d})
			}
		}
	}
	for _, route := range n.DefaultRoutes() {
		routes = append(routes, route.String())
		out.guard(route.Device, "default route")
		for _, prefix := range route.Sources() {
			out.addWayIn(v, wayIn{"the address under the default route", prefix, route.Device})
		}
	}
	if out.caller != nil {
		out.guard(out.caller, "address that the agent calls from")
	}
	out.management, out.defaultRoutes = sortedList(management), sortedList(routes)
	return out, !r.Failed()
}

func (r *reachability) addWayIn(v Version, way wayIn) {
	known := slices.ContainsFunc(r.waysIn, func(other wayIn) bool { return other.prefix == way.prefix })
	if !known && !slices.Contains(v.Management, way.prefix.Addr()) {
		r.waysIn = append(r.waysIn, way)
	}
}

// guard notes that a device, and all that it stands on, carries a way in.
func (r *reachability) guard(top *topology.Device, carries string) {
	for _, d := range append(top.Beneath(), top) {
		if r.stack[d.Key].Device == nil {
			r.stack[d.Key] = carrier{d, carries}
		}
	}
}

// lostWaysIn names the ways in that the next file drops or alters.
func lostWaysIn(before Version, old, next reachability) (risks []string) {
	for _, way := range old.waysIn {
		was, now := describeAddress(way.prefix, way.device), next.addresses[way.prefix.Addr()]
		switch {
		case len(now) == 0:
			risks = append(risks, fmt.Sprintf("%s, %s, goes away", way.role, was))
		case !slices.Contains(now, was):
			risks = append(risks, fmt.Sprintf("%s changes from %s to %s", way.role, was, now[0]))
		}
	}
	if before.Caller.IsValid() && old.addresses[before.Caller] == nil && !stillLearns(before.Caller, old, next) {
		risks = append(risks, fmt.Sprintf("the address that the agent calls from, %s, is not in the file", before.Caller))
	}
	if old.caller != nil && losesRoute(old.caller, next.devices[old.caller.Key]) {
		risks = append(risks, fmt.Sprintf("%s, which the agent calls through, loses a route", old.caller.Name()))
	}
	if len(risks) == 0 && old.management == "" && losesAllAddresses(old, next) {
		risks = append(risks, "the host keeps none of its addresses")
	}
	return risks
}

// stillLearns reports whether an address that the old file does not spell out stays: the next one spells it out, or it
// leaves the interface learning its addresses as before.
func stillLearns(addr netip.Addr, old, next reachability) bool {
	if next.addresses[addr] != nil {
		return true
	}
	if old.caller == nil || next.caller == nil {
		return old.caller == next.caller
	}
	same := func(key string) bool { return old.caller.Str(key) == next.caller.Str(key) }
	if addr.Is4() {
		return same("dhcp4") && next.caller.Master == nil
	}
	return same("dhcp6") && same("accept-ra") && next.caller.Master == nil
}

// losesRoute leaves out the default route, whose change is a risk by itself.
func losesRoute(from, to *topology.Device) bool {
	if to == nil {
		return false
	}
	return slices.ContainsFunc(from.Get("routes").All(), func(route *syntax.Value) bool {
		isDefault := slices.Contains([]string{"default", "0.0.0.0/0", "::/0"}, route.Str("to"))
		same := func(other *syntax.Value) bool { return inline(other) == inline(route) }
		return !isDefault && !slices.ContainsFunc(to.Get("routes").All(), same)
	})
}

func losesAllAddresses(old, next reachability) bool {
	for addr := range old.addresses {
		if next.addresses[addr] != nil {
			return false
		}
	}
	return len(old.addresses) > 0
}
