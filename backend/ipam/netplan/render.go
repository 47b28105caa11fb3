// Package netplan turns an L2Template's npTemplate into one host's netplan
// file, refuses files that would not work, and tells which changes are risky.
// It does no I/O and reads no clock: the same input gives the same bytes.
package netplan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strings"

	"holdfast/backend/base/fault"
)

// Subnet is what a template can ask about a Subnet.
type Subnet struct {
	CIDR        netip.Prefix
	Gateway     netip.Addr // the zero value when there is none
	Nameservers []netip.Addr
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
	// Claim is told of each address on an interface that Address did not give,
	// and fails when that address is somebody else's.
	Claim(addr netip.Addr) error
}

// File is a netplan file that passed every check.
type File struct {
	Content  string
	Hash     string // SHA-256 of Content, in hex
	Placed   []Placement
	Warnings []string // what looks wrong but can be meant
}

// Placement says where an address landed.
type Placement struct {
	Interface string // as the kernel will name it
	Address   netip.Prefix
}

// Render makes the file of a host whose NICs are in the order that the
// template counts them. It is safe for concurrent use.
func (t *Template) Render(nics []NIC, source Source) (File, error) {
	text, issued, err := t.execute(nics, source)
	if err != nil {
		return File{}, err
	}
	var r report
	node, own, err := t.parse(text, wordsOf(nics, issued))
	root := readParsed(node, own, err, &r)
	if r.failed() {
		return File{}, r.errors
	}

	c := checker{report: &r, network: newNetwork(root, &r), nics: nics, issued: issued, source: source}
	c.sortSections(root)
	c.run()
	if r.failed() {
		return File{}, r.errors
	}

	content := write(root)
	sum := sha256.Sum256(content)
	return File{
		Content:  string(content),
		Hash:     hex.EncodeToString(sum[:]),
		Placed:   c.placements(),
		Warnings: r.warnings,
	}, nil
}

// Problems lists what is wrong with a file. Each names a place and a remedy.
type Problems []string

func (p Problems) Error() string { return strings.Join(p, "\n") }

// maxFindings keeps a template that is wrong in a loop from filling the status.
const maxFindings = 20

type report struct {
	errors   Problems
	warnings []string
	// values counts what has been read.
	values int
}

func (r *report) failed() bool { return len(r.errors) > 0 }

func (r *report) failf(place, format string, args ...any) {
	r.errors = addFinding(r.errors, place, format, args)
}

func (r *report) warnf(place, format string, args ...any) {
	r.warnings = addFinding(r.warnings, place, format, args)
}

func addFinding(findings []string, place, format string, args []any) []string {
	switch {
	case len(findings) < maxFindings:
		return append(findings, fault.Shorten(place+": "+fmt.Sprintf(format, args...)))
	case len(findings) == maxFindings:
		return append(findings, "and more; fix these first")
	default:
		return findings
	}
}
