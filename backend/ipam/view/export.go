package view

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/inventory"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/sheet"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Export returns the selected hosts with the addresses that they have. As "csv" it is what an import reads.
// As "yaml" it also holds the layout, and so gives an empty cluster the same files. As "json" it is that, as one list.
// The other formats are for other programs.
func (v *Hosts) Export(ctx context.Context, filter HostFilter, request wire.HostExport) ([]byte, error) {
	format := request.Format
	options, err := exportOptions(request)
	if err != nil {
		return nil, err
	}
	ids, _, err := v.listed(ctx, filter, "", math.MaxInt)
	if err != nil {
		return nil, err
	}
	return ReadBulk(ctx, v.store, func(r store.Reader) ([]byte, error) {
		hosts := func(visit func(*state.Host)) error { return state.EachHost(r, ids, visit) }
		switch format {
		case "csv":
			return sheet.Write(hosts)
		case "yaml", "json":
			out := &documentWriter{asJSON: format == "json"}
			if err := exportDocuments(r, filter, hosts, out.add); err != nil {
				return nil, err
			}
			return out.finish()
		}
		return exportInventory(r, hosts, inventory.Writers[format], options)
	})
}

// eachHost visits an export's hosts in order. It holds few at once, as a fleet's rows take far more than its export.
type eachHost = func(visit func(*state.Host)) error

// exportOptions refuses an option that the format would not use.
func exportOptions(request wire.HostExport) (inventory.Options, error) {
	options := inventory.Options{Domain: request.Domain, NameServer: request.NameServer, Now: time.Now()}
	forOthers := inventory.Writers[request.Format] != nil
	switch {
	case !slices.Contains(wire.ExportFormats, request.Format):
		return options, fault.New(fault.InvalidArgument, "the format must be one of %s",
			strings.Join(wire.ExportFormats, ", "))
	case request.Domain+request.NameServer != "" && !strings.HasSuffix(request.Format, "zone"):
		return options, fault.New(fault.InvalidArgument, "a domain and a name server are for zone and reverse-zone alone")
	case request.Network != "" && !forOthers:
		return options, fault.New(fault.InvalidArgument, "%s has whole hosts, so it takes no network", request.Format)
	case request.Network == "":
		return options, nil
	}
	network, err := address.ParseCIDR(request.Network)
	if err != nil {
		return options, fault.New(fault.InvalidArgument, "%v", err)
	}
	options.Network = network
	return options, nil
}

func exportInventory(
	r store.Reader, hosts eachHost, write func([]inventory.Host, inventory.Options) ([]byte, error),
	options inventory.Options,
) ([]byte, error) {
	l, errLayout := layout.Read(r)
	outOfBand, errPins := store.Find[state.IPaddr](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("spec ->> 'outOfBand'").Order("id")
	})
	if err := errors.Join(errLayout, errPins); err != nil {
		return nil, err
	}
	byTarget := map[string][]*state.IPaddr{}
	for _, pin := range outOfBand {
		byTarget[pin.Target] = append(byTarget[pin.Target], pin)
	}
	var described []inventory.Host
	err := hosts(func(h *state.Host) {
		var pins []*state.IPaddr
		for _, target := range h.Targets() {
			pins = append(pins, byTarget[target]...)
		}
		described = append(described, inventory.HostOf(l, h, pins, options.Network))
	})
	if err != nil {
		return nil, err
	}
	return write(described, options)
}

func exportDocuments(r store.Reader, filter HostFilter, hosts eachHost, add func(document any)) error {
	l, errLayout := layout.Read(r)
	pools, errPools := store.Select[layout.Pool](r, nil)
	pins, errPins := state.FindNamed[state.IPaddr](r, filter.Namespace, "")
	if err := errors.Join(errLayout, errPools, errPins); err != nil {
		return err
	}
	seen := func(namespace string) bool {
		return filter.Namespace == "" || namespace == filter.Namespace || namespace == manifest.DefaultNamespace
	}
	for _, p := range pools {
		if seen(p.Namespace) {
			add(p.Declared(spec.KindPool))
		}
	}
	for _, s := range l.Subnets {
		if seen(s.Namespace) {
			add(s.Declared(spec.KindSubnet))
		}
	}
	for _, t := range l.Templates {
		if filter.Namespace == "" || t.Namespace == filter.Namespace {
			add(t.Masked(spec.KindTemplate))
		}
	}
	pinned := lists.Index(pins, func(row *state.IPaddr) string { return l.AddressOf(row).String() })
	exported := map[string]bool{}
	err := hosts(func(h *state.Host) {
		add(h.Masked(spec.KindHost))
		exported[h.ID] = true
		for _, s := range h.SubnetSlots() {
			exported[s.Scoped().String()] = true
			if pinned[s.Scoped().String()] == nil {
				held := allocator.HeldAddress{Address: s.Addr().String(), Subnet: s.Subnet, Host: h.ID, Key: s.Key}
				held.ID = allocator.HeldID(s.Scoped())
				add(held.Implied())
			}
		}
	})
	selected := lists.Filter(pins, func(row *state.IPaddr) bool {
		return filter.Selector == "" || row.Spec.Shared || exported[l.AddressOf(row).String()] || exported[row.Target]
	})
	for _, row := range selected {
		document := row.Declared(spec.KindIPaddr)
		document.Status = map[string]string{"address": row.Address}
		add(document)
	}
	return err
}

// documentWriter joins documents as YAML, or as one list in JSON.
type documentWriter struct {
	asJSON bool
	out    []byte
	err    error
}

func (w *documentWriter) add(document any) {
	if w.asJSON {
		text, err := json.Marshal(document)
		w.join(",", string(text), err)
		return
	}
	text, err := manifest.YAML(document)
	w.join("---\n", text, err)
}

func (w *documentWriter) join(separator, text string, err error) {
	if len(w.out) > 0 {
		w.out = append(w.out, separator...)
	}
	w.out = append(w.out, text...)
	w.err = cmp.Or(w.err, err)
}

func (w *documentWriter) finish() ([]byte, error) {
	if w.asJSON {
		return slices.Concat([]byte(`{"items":[`), w.out, []byte("]}")), w.err
	}
	return w.out, w.err
}
