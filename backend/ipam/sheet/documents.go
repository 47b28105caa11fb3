package sheet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Warnings returns the remarks on the sheet's columns.
func (s *Sheet) Warnings() []fault.Problem { return s.warnings }

// Batch returns the sheet as documents: an IpamHost for each host, and an IPaddr that pins each address where it is.
// Of a host that exists it changes only what the sheet has. It fails with all the problems that the sheet has.
func (s *Sheet) Batch(l *layout.Layout, stored *state.Hosts) (*spec.Batch, error) {
	copied := *s // a transaction may run again, and must not find the problems of its last run
	copied.problems = slices.Clone(s.problems)
	b := &builder{sheet: &copied, source: manifest.NewSource(s.file), declared: catalog.Declarations{}}
	stored.Load(lists.Map(s.hosts, func(h *sheetHost) string { return h.id }))
	for _, h := range s.hosts {
		existing := cmp.Or(stored.Find(h.id), state.NewHost())
		b.addHost(h, existing.Declared(spec.KindHost))
		for _, a := range h.addresses {
			if existing.Effective == nil || state.SlotWith(existing.Effective.Slots, a.addr) == nil {
				b.addPin(l, spec.Ref(spec.KindHost, h.id), a)
			}
		}
	}
	if len(copied.problems) > 0 {
		return nil, fault.Invalid(copied.problems)
	}
	return &b.batch, fault.Invalid(manifest.ProblemsOf(b.batch.Documents))
}

// builder collects a sheet's documents.
type builder struct {
	sheet    *Sheet
	source   *manifest.Source
	declared catalog.Declarations
	batch    spec.Batch
}

// incoming validates a document as an apply would. Its problems point at a line of the sheet.
func incoming[Spec any](
	b *builder, resource *catalog.Resource[spec.Document[Spec]], line int, body *spec.Document[Spec],
) *spec.Incoming[Spec] {
	ref := catalog.Ref{Kind: body.Kind, Namespace: body.Metadata.Namespace, Name: body.Metadata.Name}
	in := &spec.Incoming[Spec]{Document: b.source.Document(ref.Kind, ref.String(), line), Ref: ref, Body: *body}
	resource.Validate(in)
	b.declared.Add(ref, in.Document, "")
	b.batch.Documents = append(b.batch.Documents, in.Document)
	return in
}

func (b *builder) addHost(h *sheetHost, document *spec.Document[spec.Host]) {
	if document == nil {
		document = spec.NewDocument(spec.KindHost, h.id, nil, spec.Host{})
		if len(h.nics) == 0 && len(b.sheet.problems) == 0 {
			b.sheet.problem(h.line, "mac", "%s is a new host, and none of its rows has a MAC; give its NICs, or remove the row",
				h.id)
		}
	}
	if len(h.labels) > 0 {
		labels := map[string]string{}
		maps.Copy(labels, document.Metadata.Labels)
		maps.Copy(labels, h.labels)
		document.Metadata.Labels = labels
	}
	if h.template != "" {
		document.Spec.TemplateSelector = spec.TemplateSelector{Name: h.template}
	}
	if len(h.nics) > 0 {
		document.Spec.NICs = b.mergeNICs(h.nics, document.Spec.NICs)
	}
	b.batch.Hosts = append(b.batch.Hosts, incoming(b, spec.Hosts, h.line, document))
}

// mergeNICs returns the sheet's NICs, with what the stored ones say that the sheet has no column for.
func (b *builder) mergeNICs(nics, stored []wire.NIC) []wire.NIC {
	before := lists.Index(stored, func(nic wire.NIC) string { return nic.Name })
	return lists.Map(nics, func(nic wire.NIC) wire.NIC {
		nic.IP = before[nic.Name].IP
		if len(b.sheet.columns["primary"]) == 0 {
			nic.Primary = before[nic.Name].Primary
		}
		return nic
	})
}

func (b *builder) addPin(l *layout.Layout, host catalog.Ref, a sheetAddress) {
	from, err := subnetHolding(l, host.Namespace, a)
	if err != nil {
		b.sheet.problem(a.line, "address", "%v", err)
		return
	}
	name := fmt.Sprintf("%.200s-%s", host.Name, spec.NameFor(a.addr.String()))
	pin := spec.IPaddr{SubnetRef: from.ID, WantedAddress: a.addr.String(), Host: host.Name, Interface: a.iface}
	document := spec.NewDocument(spec.KindIPaddr, spec.ID(host.Namespace, name), nil, pin)
	b.batch.IPaddrs = append(b.batch.IPaddrs, incoming(b, spec.IPaddrs, a.line, document))
}

// subnetHolding finds the Subnet of an address that is in use: the one whose ranges have it, or else the only one
// whose network does.
func subnetHolding(l *layout.Layout, namespace string, a sheetAddress) (*layout.Subnet, error) {
	fits := lists.Filter(l.Subnets, func(s *layout.Subnet) bool {
		return s.CIDR.Contains(a.addr) && slices.Contains([]string{"", s.ID, s.Name, s.CIDR.String()}, a.subnet)
	})
	giving := lists.Filter(fits, func(s *layout.Subnet) bool { return s.Pool.Contains(a.addr) })
	own := lists.Filter(fits, func(s *layout.Subnet) bool { return s.Namespace == namespace })
	if len(giving) > 0 {
		fits = giving
	} else if len(own) > 0 {
		fits = own
	}
	switch {
	case len(fits) == 0:
		return nil, fmt.Errorf("no %s has %s in its network; apply that Subnet first, or correct the row",
			strings.TrimSpace("Subnet "+a.subnet), a.addr)
	case len(fits) > 1:
		return nil, fmt.Errorf("%s could belong to the Subnets %s; name one in a column subnet", a.addr,
			lists.Brief(layout.IDs(fits)))
	case a.bits >= 0 && a.bits != fits[0].CIDR.Bits():
		return nil, fmt.Errorf("%s/%d would become /%d, as Subnet %s is; correct one of the two", a.addr, a.bits,
			fits[0].CIDR.Bits(), fits[0].ID)
	}
	return fits[0], nil
}
