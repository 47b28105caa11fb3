package labenv

import (
	"fmt"
	"strings"
	"testing"
)

// Network is a bridge in a namespace of its own, which joins other namespaces.
type Network struct {
	ns    *Namespace
	ports map[*Namespace]string
}

// NewNetwork makes a network with nothing on it.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	n := &Network{NewNamespace(t), map[*Namespace]string{}}
	n.ns.IP(t, "link add name switch up type bridge")
	return n
}

// IP runs the ip command in the namespace, and returns its output.
func (ns *Namespace) IP(t testing.TB, command string) string {
	t.Helper()
	return Output(t, ns.Command("ip", strings.Fields(command)...))
}

// Join makes a namespace whose eth0 is on the network, with an address unless that is "".
func (n *Network) Join(t testing.TB, address string) *Namespace {
	t.Helper()
	ns := NewNamespace(t)
	n.Plug(t, ns, "eth0", address)
	return ns
}

// Plug gives a namespace one more interface, on this network.
func (n *Network) Plug(t testing.TB, ns *Namespace, name, address string) {
	t.Helper()
	n.ports[ns] = fmt.Sprint("port", len(n.ports))
	n.ns.IP(t,
		fmt.Sprintf("link add name %s master switch up type veth peer name %s netns %s", n.ports[ns], name, ns.Name))
	ns.IP(t, "link set "+name+" up")
	if address != "" {
		ns.IP(t, "address add "+address+" dev "+name)
	}
}

// Cut drops all of a namespace's packets, and tells it nothing.
func (n *Network) Cut(t testing.TB, ns *Namespace) {
	t.Helper()
	n.ns.IP(t, "link set "+n.ports[ns]+" nomaster")
}

// Mend undoes Cut.
func (n *Network) Mend(t testing.TB, ns *Namespace) {
	t.Helper()
	n.ns.IP(t, "link set "+n.ports[ns]+" master switch")
}
