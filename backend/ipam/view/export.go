package view

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/sheet"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Export returns the selected hosts with the addresses that they have. As "csv" it is what an import reads.
// As "yaml" it also holds the layout, and so gives an empty cluster the same files. As "json" it is that, as one list.
func (v *Hosts) Export(ctx context.Context, filter HostFilter, format string) ([]byte, error) {
	var ids []string
	if err := v.eachListed(ctx, filter, func(h *hostPhase) { ids = append(ids, h.ID) }); err != nil {
		return nil, err
	}
	return Read(ctx, v.store, func(r store.Reader) ([]byte, error) {
		hosts, err := state.ReadHosts(r, ids)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(hosts, func(a, b *state.Host) int { return strings.Compare(a.ID, b.ID) })
		switch format {
		case "csv":
			return sheet.Write(hosts)
		case "yaml", "json":
			documents, err := exportDocuments(r, filter, hosts)
			if err != nil {
				return nil, err
			}
			if format == "json" {
				return json.Marshal(map[string][]any{"items": append([]any{}, documents...)})
			}
			return joinAsYAML(documents)
		}
		return nil, fault.New(fault.InvalidArgument, "the format must be csv, yaml or json")
	})
}

func exportDocuments(r store.Reader, filter HostFilter, hosts []*state.Host) ([]any, error) {
	l, errLayout := layout.Read(r)
	pools, errPools := store.Select[layout.Pool](r, nil)
	pins, errPins := state.FindNamed[state.IPaddr](r, filter.Namespace, "")
	if err := errors.Join(errLayout, errPools, errPins); err != nil {
		return nil, err
	}
	seen := func(namespace string) bool {
		return filter.Namespace == "" || namespace == filter.Namespace || namespace == manifest.DefaultNamespace
	}
	var documents []any
	for _, p := range pools {
		if seen(p.Namespace) {
			documents = append(documents, p.Declared(spec.KindPool))
		}
	}
	for _, s := range l.Subnets {
		if seen(s.Namespace) {
			documents = append(documents, s.Declared(spec.KindSubnet))
		}
	}
	for _, t := range l.Templates {
		if filter.Namespace == "" || t.Namespace == filter.Namespace {
			documents = append(documents, t.Declared(spec.KindTemplate))
		}
	}
	pinned := lists.Index(pins, func(row *state.IPaddr) string { return row.Address })
	exported := map[string]bool{}
	for _, h := range hosts {
		documents = append(documents, h.Declared(spec.KindHost))
		for _, s := range h.SubnetSlots() {
			exported[s.Addr().String()] = true
			if pinned[s.Addr().String()] == nil {
				held := allocator.HeldAddress{Address: s.Addr().String(), Subnet: s.Subnet, Host: h.ID, Key: s.Key}
				documents = append(documents, held.Implied())
			}
		}
	}
	selected := lists.Filter(pins, func(row *state.IPaddr) bool { return filter.Selector == "" || exported[row.Address] })
	for _, row := range selected {
		document := row.Declared(spec.KindIPaddr)
		document.Status = map[string]string{"address": row.Address}
		documents = append(documents, document)
	}
	return documents, nil
}

func joinAsYAML(documents []any) ([]byte, error) {
	var texts []string
	for _, document := range documents {
		text, err := manifest.YAML(document)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return []byte(strings.Join(texts, "---\n")), nil
}
