package sheet

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
)

type sheetSubnet struct {
	place
	namespace, name string // the name is empty unless the row gave one
	network         netip.Prefix
	spec            spec.Subnet
	labels          map[string]string
	description     string
	// onlyIfNew is set for one that a file of hosts merely mentions.
	onlyIfNew bool
}

var (
	notInAName = regexp.MustCompile(`[^a-z0-9]+`)
	// NetBox writes a VLAN as "name (101)", and a VRF as "name (65000:1)".
	inBrackets = regexp.MustCompile(`\s*\(([^()]*)\)$`)
)

func slug(text string) string {
	return strings.Trim(notInAName.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

// space returns the row's address space, which is "" for the default one.
func (r row) space() string {
	space := slug(inBrackets.ReplaceAllString(r.cell(columnSpace), ""))
	if space == "global" || space == spec.DefaultSpace {
		return ""
	}
	if space == "" && r.cell(columnSpace) != "" {
		r.problem(columnSpace, "%q cannot name an address space; use letters from a to z, and digits", r.cell(columnSpace))
	}
	return space
}

func (r row) readSubnet() {
	text := strings.TrimLeft(r.cell(columnSubnet), "• ")
	if strings.HasSuffix(text, "(folder)") {
		return
	}
	if strings.EqualFold(r.cell(columnStatus), "container") {
		r.table.warn(r.place, "%s is a container of other prefixes, so it does not become a Subnet", text)
		return
	}
	network, err := address.ParseCIDR(withMask(text, r.cell(columnMask)))
	if err != nil {
		r.problem(columnSubnet, "%v", err)
		return
	}
	s := sheetSubnet{
		place: r.place, namespace: r.namespace(), name: strings.ToLower(r.cell(columnName)), network: network,
		labels: r.keyed(columnLabel), description: r.cell(columnDescription), onlyIfNew: r.table.fromMAAS && r.Line == 0,
		spec: spec.Subnet{
			CIDR: network.String(), Gateway: r.cell(columnGateway), AddressSpace: r.space(),
			VLAN: r.number(columnVLAN), MTU: r.number(columnMTU),
		},
	}
	if !spec.IsName(s.name) {
		s.name = slug(s.name)
	}
	if servers := r.cell(columnNameservers); servers != "" {
		s.spec.Nameservers = listSeparators.Split(servers, -1)
	}
	r.table.subnets = append(r.table.subnets, s)
	r.table.documents++
}

// withMask adds a mask, written as a length or as an address, to a network that has none.
func withMask(network, mask string) string {
	if mask == "" || strings.Contains(network, "/") {
		return network
	}
	if ip := net.ParseIP(mask).To4(); ip != nil {
		if ones, bits := net.IPMask(ip).Size(); bits > 0 {
			mask = strconv.Itoa(ones)
		}
	}
	return network + "/" + strings.TrimPrefix(mask, "/")
}

func (r row) number(column string) int {
	text := r.cell(column)
	if inner := inBrackets.FindStringSubmatch(text); inner != nil {
		text = inner[1]
	}
	n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil && text != "" {
		r.problem(column, "%q is not a whole number", text)
	}
	return n
}

// Subnets returns the sheet's Subnets as documents. Of one that exists it changes only what the sheet has.
func (b *Builder) Subnets() (*spec.Batch, error) {
	batch := &spec.Batch{}
	for _, s := range b.sheet.subnets {
		document := b.subnetDocument(s)
		if document != nil {
			batch.Subnets = append(batch.Subnets, incoming(b, batch, spec.Subnets, s.place, document))
		}
	}
	return batch, b.problemsOf(batch)
}

// subnetDocument returns nil where the Subnets that exist are to stay as they are.
func (b *Builder) subnetDocument(s sheetSubnet) *spec.Document[spec.Subnet] {
	overlapping := lists.Filter(b.Layout.Subnets, func(other *layout.Subnet) bool {
		return other.Space() == s.spec.AddressSpace && other.CIDR.Overlaps(s.network)
	})
	same := lists.Filter(overlapping, func(other *layout.Subnet) bool { return other.CIDR == s.network })
	name := cmp.Or(s.name, "net-"+spec.NameForScoped(address.Scoped{Space: s.spec.AddressSpace, Addr: s.network.Addr()})+
		"-"+strconv.Itoa(s.network.Bits()))
	existing := b.Layout.Subnet(spec.ID(s.namespace, name))
	switch {
	case s.onlyIfNew && len(overlapping) > 0:
		return nil
	case existing != nil && !slices.Contains(overlapping, existing):
		b.sheet.problem(s.place, columnName, "Subnet %s exists, and is %s; choose another name", existing.ID, existing.CIDR)
		return nil
	case existing == nil && len(same) > 1:
		b.sheet.warn(s.place, "the Subnets %s share %s, and stay as they are", lists.Brief(layout.IDs(same)), s.network)
		return nil
	case existing == nil && len(same) == 1:
		existing = same[0]
	}
	document := spec.NewDocument(spec.KindSubnet, spec.ID(s.namespace, name), nil, s.spec)
	if existing != nil {
		document = existing.Declared(spec.KindSubnet)
		stored := &document.Spec
		stored.CIDR, stored.Gateway = s.spec.CIDR, cmp.Or(s.spec.Gateway, stored.Gateway)
		stored.VLAN, stored.MTU = cmp.Or(s.spec.VLAN, stored.VLAN), cmp.Or(s.spec.MTU, stored.MTU)
		if s.spec.Nameservers != nil {
			stored.Nameservers = s.spec.Nameservers
		}
	} else if s.spec.Gateway == "" {
		b.sheet.warn(s.place, "%s has no gateway; set one before it gives out addresses, or reserve the router's", s.network)
	}
	document.Spec.ExcludeRanges = b.withoutNested(s, document.Spec.ExcludeRanges, overlapping, existing)
	document.Metadata.Labels = overlaid(document.Metadata.Labels, s.labels)
	describe(&document.Metadata, s.description)
	return document
}

// withoutNested adds to a Subnet's excluded ranges each network that lies inside it, and that is new to it.
func (b *Builder) withoutNested(
	s sheetSubnet, excluded []string, stored []*layout.Subnet, own *layout.Subnet,
) []string {
	var inner []netip.Prefix
	if own == nil {
		inner = lists.Map(stored, func(other *layout.Subnet) netip.Prefix { return other.CIDR })
	}
	for _, other := range b.sheet.subnets {
		isStored := func(known *layout.Subnet) bool { return known.CIDR == other.network }
		if other.spec.AddressSpace == s.spec.AddressSpace && s.network.Overlaps(other.network) &&
			!slices.ContainsFunc(stored, isStored) {
			inner = append(inner, other.network)
		}
	}
	excluded = slices.Clone(excluded)
	for _, network := range inner {
		text := address.FormatRange(netipx.RangeOfPrefix(network))
		if network.Bits() > s.network.Bits() && !slices.Contains(excluded, text) {
			excluded = append(excluded, text)
		}
	}
	return excluded
}
