package netplan

import (
	"cmp"
	"net/netip"
	"strings"

	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplan/topology"
)

// Device is one interface of a file, for drawing it.
type Device struct {
	ID string `json:"id"`
	// Kind is its section in the singular, such as ethernet or bond.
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
	Link     Link   `json:"-"`
}

// Link says which of the kernel's links a device is. Name may be a glob, and an empty MAC fits any.
type Link struct{ Name, MAC string }

func linkOf(d *topology.Device) Link {
	if match := d.Get("match"); d.Has("match") {
		return Link{Name: cmp.Or(d.Str("set-name"), match.Str("name"), "*"), MAC: strings.ToLower(match.Str("macaddress"))}
	}
	return Link{Name: d.Key}
}

// Devices returns the interfaces of a file, or none if it cannot be read.
func Devices(content string) []Device {
	var r syntax.Report
	devices := []Device{}
	root := syntax.Read([]byte(content), &r)
	if r.Failed() {
		return devices
	}
	for _, d := range topology.New(root, &r).Devices {
		shown := Device{
			ID:       d.Key,
			Kind:     strings.TrimSuffix(d.Section, "s"),
			Lower:    []string{},
			Facts:    factsOf(d),
			Settings: string(syntax.AppendJSON(nil, d.Value)),
		}
		for _, lower := range d.Lower() {
			shown.Lower = append(shown.Lower, lower.Key)
		}
		shown.Addresses = texts(d.Addresses)
		shown.Build = buildOf(d)
		shown.Link = linkOf(d)
		shown.Optional = d.IsTrue("optional") || d.Has("activation-mode")
		devices = append(devices, shown)
	}
	return devices
}

func buildOf(d *topology.Device) string {
	if d.IsPhysical() {
		return ""
	}
	build := []byte(d.Section)
	for _, key := range []string{"id", "link", "mode", "local", "remote", "peer", "table", "parameters"} {
		if d.Has(key) {
			build = syntax.AppendJSON(append(build, " "+key...), d.Get(key))
		}
	}
	return string(build)
}

func factsOf(d *topology.Device) []string {
	facts := []string{}
	for _, fact := range [][2]string{
		{"", d.Get("match").Str("macaddress")},
		{"", d.Get("parameters").Str("mode")},
		{"", d.Str("mode")},
		{"id ", d.Str("id")},
		{"table ", d.Str("table")},
		{"MTU ", d.Str("mtu")},
	} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	if d.IsTrue("dhcp4") || d.IsTrue("dhcp6") {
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
