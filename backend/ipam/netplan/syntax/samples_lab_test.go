//go:build lab

package syntax

import (
	"maps"
	"slices"
	"strings"
)

// samples returns values in flow style that between them use every key of s,
// each with every probe that it accepts.
func samples(s *shape) []string {
	var found []string
	if s.scalar != nil {
		for _, probe := range probes(s.scalar) {
			found = append(found, `"`+probe+`"`)
		}
	}
	if s.item != nil {
		found = append(found, "[]")
		for _, item := range samples(s.item) {
			found = append(found, "["+item+"]")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		if newerTunnelKeys[key] != nil || newerRouteKeys[key] != nil {
			continue // the lab's netplan is 0.106
		}
		if key == "openvswitch" {
			continue // the generator wants Open vSwitch installed
		}
		for _, child := range samples(s.keys[key]) {
			found = append(found, "{"+key+": "+child+"}")
		}
	}
	if s.anyValue != nil {
		for _, child := range samples(s.anyValue) {
			found = append(found, `{"`+probes(s.anyKey)[0]+`": `+child+"}")
		}
	}
	return found
}

func probes(rule scalarRule) []string {
	candidates := []string{
		"eno2", "10.9.0.1", "10.9.0.7/24", "::5", "0c:c4:7a:1e:a9:5c", "true", "0", "1500", "4294967295",
	}
	if _, _, err := rule("?"); err != nil {
		if _, choices, listed := strings.Cut(err.Error(), "use one of "); listed {
			candidates = append(candidates, strings.Split(choices, ", ")...)
		}
	}
	return slices.DeleteFunc(candidates, func(text string) bool {
		_, _, err := rule(text)
		return err != nil
	})
}

// Frames returns files with a %s in them, each with values for that place which use every key of the schema there.
func Frames() map[string][]string {
	const eno2 = "ethernets: {eno2: {}}\n"
	frames := map[string][]string{}
	for _, tc := range []struct {
		frame string
		keys  keys
	}{
		{"ethernets: {eno1: {%s}}", commonKeys},
		{"ethernets: {eno1: {renderer: NetworkManager, %s}}", commonKeys},
		{"ethernets: {eno2: {}, eno1: {%s}}", object(physicalKeys, ethernetKeys).keys},
		{"ethernets: {eno1: {match: {name: eth0}, virtual-function-count: 2, %s}}", object(physicalKeys, ethernetKeys).keys},
		{"ethernets: {eno1: {routes: [{to: 10.7.0.0/16, %s}]}}", routeKeys},
		{"ethernets: {eno1: {routes: [{to: 10.7.0.0/16, via: 10.9.0.1, on-link: true, %s}]}}", routeKeys},
		{"ethernets: {eno1: {routing-policy: [{to: 10.7.0.0/16, %s}]}}", routingPolicy.item.keys},
		{"wifis: {wl0: {%s}}", wifiKeys},
		{"wifis: {wl0: {access-points: {office: {}}, %s}}", wifiKeys},
		{"modems: {cdc-wdm0: {renderer: NetworkManager, %s}}", modemKeys},
		{eno2 + "bonds: {bond0: {interfaces: [eno2], %s}}", bondKeys},
		{eno2 + "bridges: {br0: {interfaces: [eno2], %s}}", bridgeKeys},
		{eno2 + "vlans: {v5: {link: eno2, %s}}", vlanKeys},
		{eno2 + "vlans: {v5: {link: eno2, id: 5, %s}}", vlanKeys},
		{eno2 + "vrfs: {blue: {table: 5, %s}}", vrfKeys},
		{eno2 + "vrfs: {blue: {table: 5, routing-policy: [{from: 10.7.0.0/16}], %s}}", vrfKeys},
		{eno2 + "tunnels: {vx5: {mode: vxlan, id: 5, %s}}", tunnelKeys},
		{eno2 + "tunnels: {gre1: {mode: gre, local: 10.9.0.5, remote: 10.9.0.6, %s}}", tunnelKeys},
		{"tunnels: {t1: {local: 10.9.0.5, remote: 10.9.0.6, %s}}", tunnelKeys},
		{"tunnels: {t1: {local: 'fd09::5', remote: 'fd09::6', %s}}", tunnelKeys},
	} {
		frames[tc.frame] = samples(object(tc.keys))
	}
	return frames
}
