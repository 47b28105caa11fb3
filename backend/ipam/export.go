package ipam

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/core/store"
)

// Export returns the selected hosts with the addresses that they have. As "csv" it is what Import reads.
// As "yaml" it also holds the layout, and so gives an empty cluster the same files. As "json" it is that, as one list.
func (s *Service) Export(ctx context.Context, filter HostFilter, format string) ([]byte, error) {
	var ids []string
	if err := s.eachListed(ctx, filter, func(h *hostPhase) { ids = append(ids, h.ID) }); err != nil {
		return nil, err
	}
	return view(ctx, s, func(r store.Reader) ([]byte, error) {
		hosts, err := readHosts(r, ids)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(hosts, func(a, b *host) int { return strings.Compare(a.ID, b.ID) })
		switch format {
		case "csv":
			return exportCSV(hosts)
		case "yaml", "json":
			documents, err := exportDocuments(r, filter, hosts)
			if err != nil {
				return nil, err
			} else if format == "json" {
				return json.Marshal(map[string][]any{"items": append([]any{}, documents...)})
			}
			return joinAsYAML(documents)
		}
		return nil, fault.New(fault.InvalidArgument, "the format must be csv, yaml or json")
	})
}

// given returns the addresses that Subnets gave the host's effective file.
func (h *host) given() []slot {
	if h.effective == nil {
		return nil
	}
	return keep(h.effective.Slots, func(s slot) bool { return s.Subnet != "" })
}

func exportCSV(hosts []*host) ([]byte, error) {
	var content bytes.Buffer
	out := spreadsheet.NewWriter(&content)
	_ = out.Row("host", "namespace", "nic", "mac", "primary", "address", "subnet", "template", "labels") // Flush returns the errors
	for _, h := range hosts {
		var labels []string
		for _, label := range labelList(h.Labels) {
			if pair := label.Key + "=" + label.Value; !listSeparators.MatchString(pair) && !strings.Contains(label.Key, "=") { // an import keeps what a cell cannot say
				labels = append(labels, pair)
			}
		}
		row := func(nic NIC, address, subnet string) {
			primary := ""
			if nic.MAC != "" {
				primary = strconv.FormatBool(nic.Primary)
			}
			_ = out.Row(h.Name, h.Namespace, nic.Name, nic.MAC, primary, address, subnet, h.Spec.TemplateSelector.Name, strings.Join(labels, " "))
		}
		cards := indexBy(h.Spec.NICs, func(nic NIC) string { return nic.Name })
		for _, nic := range h.Spec.NICs {
			if !slices.ContainsFunc(h.given(), func(s slot) bool { return s.Interface == nic.Name }) {
				row(nic, "", "")
			}
		}
		for _, s := range h.given() {
			nic := cards[s.Interface]
			nic.Name = s.Interface
			row(nic, s.Address.String(), s.Subnet)
		}
	}
	err := out.Flush()
	return content.Bytes(), err
}

func exportDocuments(r store.Reader, filter HostFilter, hosts []*host) ([]any, error) {
	l, errLayout := readLayout(r)
	pools, errPools := store.Select[pool](r, nil)
	pins, errPins := findNamed[ipaddrRow](r, filter.Namespace, "")
	if err := errors.Join(errLayout, errPools, errPins); err != nil {
		return nil, err
	}
	seen := func(namespace string) bool {
		return filter.Namespace == "" || namespace == filter.Namespace || namespace == manifest.DefaultNamespace
	}
	documents := slices.Concat(
		each(keep(pools, func(p *pool) bool { return seen(p.Namespace) }), func(p *pool) any { return p.declared(kindPool) }),
		each(keep(l.subnets, func(s *subnet) bool { return seen(s.Namespace) }), func(s *subnet) any { return s.declared(kindSubnet) }),
		each(keep(l.templates, func(t *template) bool { return filter.Namespace == "" || t.Namespace == filter.Namespace }), func(t *template) any { return t.declared(kindTemplate) }),
	)
	pinned, exported := indexBy(pins, func(row *ipaddrRow) string { return row.Address }), map[string]bool{}
	for _, h := range hosts {
		documents = append(documents, h.declared(kindHost))
		for _, s := range h.given() {
			if exported[s.addr().String()] = true; pinned[s.addr().String()] == nil {
				documents = append(documents, (&HeldAddress{Address: s.addr().String(), Subnet: s.Subnet, Host: h.ID, Key: s.Key}).implied())
			}
		}
	}
	for _, row := range keep(pins, func(row *ipaddrRow) bool { return filter.Selector == "" || exported[row.Address] }) {
		document := row.declared(kindIPaddr)
		document.Status = map[string]string{"address": row.Address}
		documents = append(documents, document)
	}
	return documents, nil
}

func joinAsYAML(documents []any) (_ []byte, err error) {
	texts := make([]string, len(documents))
	for i := 0; i < len(documents) && err == nil; i++ {
		texts[i], err = manifest.YAML(documents[i])
	}
	return []byte(strings.Join(texts, "---\n")), err
}
