package netplan

import (
	"net/netip"
	"strings"
)

// Device is one interface of a file, for drawing it.
type Device struct {
	ID string `json:"id"`
	// Kind is ethernet, bond, vlan, tunnel, bridge or vrf.
	Kind string `json:"kind"`
	// Lower holds the ids of the devices that it stands on.
	Lower     []string `json:"lower"`
	Addresses []string `json:"addresses"`
	// Facts are its main settings, each in a few words.
	Facts []string `json:"facts"`
	// Settings is all of them on one line. It differs between two files when the device does.
	Settings string `json:"settings"`
	// Build is, for a virtual device, those settings that cannot change unless it is made anew.
	Build    string `json:"-"`
	Optional bool   `json:"-"`
}

// Devices returns the interfaces of a file, or none if it cannot be read.
func Devices(content string) []Device {
	var r report
	devices := []Device{}
	root := read([]byte(content), &r)
	if r.failed() {
		return devices
	}
	for _, d := range newNetwork(root, &r).devices {
		shown := Device{ID: d.key, Kind: strings.TrimSuffix(d.section, "s"), Lower: []string{}, Facts: d.facts(), Settings: string(appendJSON(nil, d.value))}
		for _, lower := range d.lower() {
			shown.Lower = append(shown.Lower, lower.key)
		}
		shown.Addresses = texts(d.addresses)
		shown.Build, shown.Optional = d.build(), d.isTrue("optional") || d.has("activation-mode")
		devices = append(devices, shown)
	}
	return devices
}

func (d *device) build() string {
	if d.section == ethernets {
		return ""
	}
	build := []byte(d.section)
	for _, key := range []string{"id", "link", "mode", "local", "remote", "table", "parameters"} {
		if d.has(key) {
			build = appendJSON(append(build, " "+key...), d.get(key))
		}
	}
	return string(build)
}

func (d *device) facts() []string {
	facts := []string{}
	for _, fact := range [][2]string{
		{"", d.get("match").str("macaddress")},
		{"", d.get("parameters").str("mode")},
		{"", d.str("mode")},
		{"id ", d.str("id")},
		{"table ", d.str("table")},
		{"MTU ", d.str("mtu")},
	} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	if d.isTrue("dhcp4") || d.isTrue("dhcp6") {
		facts = append(facts, "DHCP")
	}
	return facts
}

func texts(prefixes []netip.Prefix) []string {
	all := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		all[i] = prefix.String()
	}
	return all
}
