package sheet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Stored is the state that a sheet's documents are fitted to, within one transaction.
type Stored struct {
	Layout    *layout.Layout
	Hosts     *state.Hosts
	Pins      *state.Pins
	Allocator *allocator.Allocator
}

// Builder makes a sheet's documents. Its Subnets must be staged before HostsAndAddresses is called, as addresses lie in
// them.
type Builder struct {
	Stored
	sheet    *Sheet
	sources  map[string]*manifest.Source
	declared catalog.Declarations
	// named holds the addresses that have got a document.
	named map[address.Scoped]bool
}

// NewBuilder returns a builder for one run of a transaction, which must not find the problems of an earlier run.
func (s *Sheet) NewBuilder(stored Stored) *Builder {
	copied := *s
	copied.problems, copied.warnings = slices.Clone(s.problems), slices.Clone(s.warnings)
	return &Builder{
		Stored: stored, sheet: &copied, sources: map[string]*manifest.Source{}, declared: catalog.Declarations{},
		named: map[address.Scoped]bool{},
	}
}

// Warnings returns the remarks on the sheet.
func (b *Builder) Warnings() []fault.Problem { return b.sheet.warnings }

func (b *Builder) problemsOf(batch *spec.Batch) error {
	return cmp.Or(b.sheet.Problems(), fault.Invalid(manifest.ProblemsOf(batch.Documents)))
}

// incoming validates a document as an apply would. Its problems point at a line of the sheet.
func incoming[Spec any](
	b *Builder, batch *spec.Batch, resource *catalog.Resource[spec.Document[Spec]], at place, body *spec.Document[Spec],
) *spec.Incoming[Spec] {
	if b.sources[at.file] == nil {
		b.sources[at.file] = manifest.NewSource(at.file)
	}
	in := spec.Built(resource, b.sources[at.file], at.line, body)
	b.declared.Add(in.Ref, in.Document, "")
	batch.Documents = append(batch.Documents, in.Document)
	return in
}

// HostsAndAddresses returns an IpamHost for each host, and an IPaddr that pins or reserves each address.
// Of a host that exists it changes only what the sheet has. It fails with all the problems that the sheet has.
func (b *Builder) HostsAndAddresses() (*spec.Batch, error) {
	batch := &spec.Batch{}
	idOf := func(h *sheetHost) string { return h.id }
	b.Hosts.Load(lists.Map(b.sheet.hosts, idOf))
	hosts := lists.Map(b.sheet.hosts, b.withKnownName)
	b.Hosts.Load(lists.Map(hosts, idOf))
	pins := b.Pins.OfHosts(lists.Map(hosts, func(h *sheetHost) *state.Host {
		return cmp.Or(b.Hosts.Find(h.id), state.HostNamed(h.id))
	}))
	for _, h := range hosts {
		b.addHost(batch, h, b.Hosts.Find(h.id))
		b.addPins(batch, h, b.Hosts.Find(h.id), pins[h.id])
	}
	for _, a := range b.sheet.reservations {
		b.addReservation(batch, a)
	}
	return batch, b.problemsOf(batch)
}

// withKnownName drops the domain from a name in a list of addresses, unless a host has the whole name, or
// another name in the list starts alike.
func (b *Builder) withKnownName(h *sheetHost) *sheetHost {
	if len(h.nics) > 0 || h.needsNICs || b.Hosts.Find(h.id) != nil {
		return h
	}
	short := *h
	short.id, _, _ = strings.Cut(h.id, ".")
	if b.sheet.firstLabels[short.id] > 1 {
		return h
	}
	return &short
}

func (b *Builder) addHost(batch *spec.Batch, h *sheetHost, stored *state.Host) {
	document := spec.NewDocument(spec.KindHost, h.id, nil, spec.Host{})
	saysMore := len(h.labels)+len(h.values) > 0 || h.template != ""
	switch {
	case stored != nil && len(h.nics) == 0 && !saysMore:
		return
	case stored != nil:
		document = stored.Declared(spec.KindHost)
	case len(h.nics) == 0 && (h.needsNICs || saysMore):
		b.sheet.problem(h.place, columnMAC,
			"%s is a new host, and none of its rows has a MAC; give its NICs, or remove the row", h.id)
		return
	case len(h.nics) == 0:
		return // its pins wait for it, and staging says so
	}
	document.Metadata.Labels = overlaid(document.Metadata.Labels, h.labels)
	document.Spec.Values = overlaid(document.Spec.Values, h.values)
	if h.template != "" {
		document.Spec.TemplateSelector = spec.TemplateSelector{Name: h.template}
	}
	if len(h.nics) > 0 {
		document.Spec.NICs = mergeNICs(h, document.Spec.NICs)
	}
	batch.Hosts = append(batch.Hosts, incoming(b, batch, spec.Hosts, h.place, document))
}

// overlaid returns stored texts with others on top, and changes neither map.
func overlaid(stored, more map[string]string) map[string]string {
	if len(more) == 0 {
		return stored
	}
	all := maps.Clone(more)
	for key, text := range stored {
		if _, has := more[key]; !has {
			all[key] = text
		}
	}
	return all
}

func describe(metadata *manifest.Metadata, description string) {
	if description != "" {
		metadata.Annotations = overlaid(metadata.Annotations, map[string]string{spec.DescriptionAnnotation: description})
	}
}

// mergeNICs returns the sheet's NICs, with what the stored ones say that the sheet has no column for.
func mergeNICs(h *sheetHost, stored []wire.NIC) []wire.NIC {
	before := lists.Index(stored, func(nic wire.NIC) string { return nic.Name })
	return lists.Map(h.nics, func(nic wire.NIC) wire.NIC {
		nic.IP = before[nic.Name].IP
		if !h.saysPrimary {
			nic.Primary = before[nic.Name].Primary
		}
		return nic
	})
}
