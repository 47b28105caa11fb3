// Package netplan turns an L2Template's npTemplate into one host's netplan
// file, refuses files that would not work, and tells which changes are risky.
// It does no I/O and reads no clock: the same input gives the same bytes.
package netplan

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplan/topology"
)

// Subnet is what a template can ask about a Subnet.
type Subnet struct {
	CIDR        netip.Prefix
	Gateway     netip.Addr // the zero value when there is none
	Nameservers []netip.Addr
	VLAN, MTU   int // 0 when the Subnet does not say
}

// Source answers a template's questions for one host. Its errors are shown to
// the user as they are.
type Source interface {
	// Subnet returns the Subnet that the template calls name.
	Subnet(name string) (Subnet, error)
	// Address returns the host's address for `ip "key:subnet"`, the same one
	// whenever it is asked.
	Address(key, subnet string) (netip.Addr, error)
	// LoadBalancer returns the address for `cluster_api_lb_ip`.
	LoadBalancer() (netip.Addr, error)
	// Label and Value return one of the host's labels or values, and whether it has that.
	Label(key string) (string, bool)
	Value(key string) (string, bool)
	// Secret returns the stored secret that the template calls name.
	Secret(name string) (Secret, error)
	// Claim is told of each address on an interface that Address did not give,
	// and fails when that address is somebody else's.
	Claim(addr netip.Addr) error
}

// File is a netplan file that passed every check.
type File struct {
	Content  string // with a placeholder for each stored secret
	Hash     string // SHA-256 of the file with its secrets in place, in hex
	Placed   []Placement
	Warnings []string // what looks wrong but can be meant
}

// Placement says where an address landed.
type Placement struct {
	Interface string // as the kernel will name it
	Address   netip.Prefix
	// Names holds the interface's id and name, and the MAC and name that it matches. Beneath holds the same for all
	// that it stands on, from the top down.
	Names, Beneath []string
	// Routes says that the interface has a default route.
	Routes bool
}

func namesOf(devices ...*topology.Device) []string {
	var names []string
	for _, d := range devices {
		names = append(names, d.Key, d.Name(), d.Get("match").Str("macaddress"), d.Get("match").Str("name"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func placements(n *topology.Network) []Placement {
	var placed []Placement
	routes := n.DefaultRoutes()
	for _, d := range n.Devices {
		for _, prefix := range d.Addresses {
			placed = append(placed, Placement{
				Interface: d.Name(), Address: prefix, Names: namesOf(d), Beneath: namesOf(d.Beneath()...),
				Routes: slices.ContainsFunc(routes, func(route topology.DefaultRoute) bool { return route.Device == d }),
			})
		}
	}
	return placed
}

// ownValues returns the host's MACs and addresses as a rendered text spells them.
func ownValues(host topology.Host) []string {
	own := slices.Clone(host.MACs)
	for _, addr := range host.Issued {
		own = append(own, addr.String()+"/")
	}
	return own
}

// Render makes the file of a host whose NICs are in the order that the
// template counts them. It is safe for concurrent use.
func (t *Template) Render(nics []NIC, source Source) (File, error) {
	text, given, err := t.execute(nics, source)
	if err != nil {
		return File{}, err
	}
	var r syntax.Report
	host := topology.Host{Issued: given.issued, Claim: source.Claim}
	for _, nic := range nics {
		host.MACs = append(host.MACs, nic.MAC)
	}
	root := t.cache.Read(text, ownValues(host), &r)
	if r.Failed() {
		return File{}, r.Errors
	}

	n := topology.New(root, &r)
	n.SortSections(root)
	n.Check(host, &r)
	if r.Failed() {
		return File{}, r.Errors
	}

	content := string(syntax.Write(root))
	revealed, err := given.reveal(content, host)
	if err != nil {
		return File{}, err
	}
	sum := sha256.Sum256([]byte(revealed))
	return File{
		Content:  content,
		Hash:     hex.EncodeToString(sum[:]),
		Placed:   placements(n),
		Warnings: r.Warnings,
	}, nil
}
