package driver

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/trust"
)

// Location says what a binding acts on, whichever controller reaches it and however it is spelt.
// The two-person rules compare locations, so where a type cannot tell two things apart it must make them overlap.
type Location struct {
	// Family keeps unrelated things at one address apart. Types that reach the same devices share one.
	Family string
	// Address is the device's, in the form that NormalAddress gives. It is empty for a node's own host.
	Address string
	// Node is the node from which a local address is meant. It is empty if that may be any.
	Node string
	// Local says that the address means another thing on each host, as a socket or a loopback address does.
	Local bool
	// Part leads to the thing within the device. An empty one is the whole device, and a shorter one holds a longer.
	Part []string
	// Naming says how Part names the thing, if there are several ways. Parts that are named in two ways may be one.
	Naming string
	// Networks and Ports narrow the part down. Empty ones stand for all.
	Networks []netip.Prefix
	Ports    []string
}

// PowerFamily is the Family of BMCs, power switches and whatever else a fence agent reaches.
const PowerFamily = "power"

// Overlaps reports whether two locations may hold the same thing.
func (l Location) Overlaps(other Location) bool {
	if l.Family != other.Family || l.Address != other.Address {
		return false
	}
	if l.Node != "" && other.Node != "" && l.Node != other.Node {
		return false
	}
	if l.Naming != other.Naming {
		return true
	}
	common := min(len(l.Part), len(other.Part))
	return slices.Equal(l.Part[:common], other.Part[:common]) &&
		meet(l.Networks, other.Networks, netip.Prefix.Overlaps) &&
		meet(l.Ports, other.Ports, func(a, b string) bool { return a == b })
}

// meet reports whether two lists have something in common. An empty list stands for everything.
func meet[T any](these, those []T, same func(T, T) bool) bool {
	if len(these) == 0 || len(those) == 0 {
		return true
	}
	for _, this := range these {
		if slices.ContainsFunc(those, func(that T) bool { return same(this, that) }) {
			return true
		}
	}
	return false
}

// Locations returns what a binding of a controller of this type acts on. Only the call's capability, resource and
// params count. A type without Locate is taken to reach one device for each connection.
func (t Type) Locations(connection map[string]string, binding Call) []Location {
	connection = withDefaults(connection, t.Connection)
	if t.Locate != nil {
		return t.Locate(connection, binding)
	}
	return []Location{{Family: t.Name, Address: fmt.Sprint(connection), Part: PartOf(binding.Resource)}}
}

// PartOf returns the Part that a resource names, which is the whole device for no resource.
func PartOf(resource string) []string {
	if name := NormalName(resource); name != "" {
		return []string{name}
	}
	return nil
}

// NormalName gives one spelling to the names that a device may take for the same: "Web.", " web", "07" and "7".
func NormalName(name string) string {
	name = strings.Trim(strings.ToLower(name), " \t./")
	if number, err := strconv.Atoi(name); err == nil {
		return strconv.Itoa(number)
	}
	return name
}

// usualPorts are left out of an address, since a connection may name one or leave it to a default.
var usualPorts = []string{"", "22", "23", "80", "161", "443", "623"}

const localhost = "localhost"

// NormalAddress gives one spelling to a host with or without a port.
func NormalAddress(address string) string {
	host, port, _ := net.SplitHostPort(WithPort(address, ""))
	host, port = NormalName(host), NormalName(port)
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().WithZone("").String()
	}
	if slices.Contains([]string{"127.0.0.1", "0.0.0.0", "::1", "::"}, host) {
		host = localhost
	}
	if slices.Contains(usualPorts, port) {
		return host
	}
	return net.JoinHostPort(host, port)
}

// At returns the location of a whole device. Its address is a host, a URL or a socket's path.
// A socket or a loopback address means another device on each node, so the connection's node goes with it.
func At(family, address string, connection map[string]string) Location {
	host, below := address, ""
	if strings.HasPrefix(address, "/") {
		host, below = "", address
	} else if parsed, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		host, below = parsed.Host, parsed.Path
	}
	below = strings.TrimSuffix(path.Clean(cmp.Or(below, "/")), "/")
	if host == "" {
		below = strings.Replace(below, "/var/run/", "/run/", 1)
		return Location{Family: family, Address: below, Node: connection[Node.Name], Local: true}
	}
	host = NormalAddress(host)
	location := Location{Family: family, Address: host + below, Local: isLoopback(host)}
	if host == localhost || strings.HasPrefix(host, localhost+":") {
		location.Node = connection[Node.Name]
	}
	return location
}

// isLoopback takes an address in the form that NormalAddress gives.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(WithPort(address, ""))
	return trust.IsLoopback(host) || strings.HasSuffix(host, "."+localhost)
}

// Within returns the location of a part of the device.
func (l Location) Within(part ...string) Location {
	l.Part = part
	return l
}
