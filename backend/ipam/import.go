package ipam

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Import applies a spreadsheet: an IpamHost for each host, and an IPaddr that pins each address where it is.
// Of a host that exists it changes only what the sheet has. Like any apply, it is all or nothing.
func (s *Service) Import(ctx context.Context, file manifest.File, namespace string, options catalog.Options) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Operator, "import hosts"); err != nil {
		return nil, err
	}
	t := &translation{sheet: readSheet(file, namespace)}
	if err := s.store.View(ctx, t.translate); err != nil || len(t.problems) > 0 {
		return nil, cmp.Or(err, fault.Invalid(t.problems))
	}
	result, err := s.config.Catalog.Apply(ctx, []manifest.File{{Name: file.Name, Content: t.content.Bytes()}}, options)
	if invalid, ok := errors.AsType[*fault.Error](err); ok {
		t.relocate(invalid.Problems)
	} else if err == nil {
		t.relocate(result.Warnings)
		result.Warnings = append(result.Warnings, t.warnings...)
	}
	return result, err
}

// translation is a sheet as documents, one to a line.
type translation struct {
	*sheet
	content bytes.Buffer
	// rows holds the sheet's line for each document.
	rows []int
}

func (t *translation) add(line int, document any) {
	_ = json.NewEncoder(&t.content).Encode(document) // of plain structs, into memory
	t.rows = append(t.rows, line)
}

// relocate points problems at the sheet, which is what the user has.
func (t *translation) relocate(problems []fault.Problem) {
	for i, p := range problems {
		if p.Line > 0 && p.Line <= len(t.rows) {
			problems[i].Line, problems[i].Column, problems[i].Path = t.rows[p.Line-1], 0, ""
		}
	}
}

func (t *translation) translate(r store.Reader) error {
	l, errLayout := readLayout(r)
	found, errHosts := readHosts(r, each(t.hosts, func(h *sheetHost) string { return h.id }))
	if err := errors.Join(errLayout, errHosts); err != nil {
		return err
	}
	existing := indexBy(found, func(h *host) string { return h.ID })
	for _, h := range t.hosts {
		stored := cmp.Or(existing[h.id], &host{hostRow: &hostRow{}, state: newState(h.id)})
		t.addHost(h, stored.declared(kindHost))
		for _, a := range h.addresses {
			if stored.effective == nil || slotWith(stored.effective.Slots, a.addr) == nil {
				t.addPin(l, refOf(kindHost, h.id), a)
			}
		}
	}
	return nil
}

func (t *translation) addHost(h *sheetHost, document *Document[HostSpec]) {
	if document == nil {
		if document = newDocument(kindHost, h.id, nil, HostSpec{}); len(h.nics) == 0 && len(t.problems) == 0 {
			t.problem(h.line, "mac", "%s is a new host, and none of its rows has a MAC; give its NICs, or remove the row", h.id)
		}
	}
	maps.Copy(h.labels, keepUnset(document.Metadata.Labels, h.labels))
	document.Metadata.Labels = h.labels
	if h.template != "" {
		document.Spec.TemplateSelector = TemplateSelector{Name: h.template}
	}
	if len(h.nics) > 0 {
		before := indexBy(document.Spec.NICs, func(nic NIC) string { return nic.Name })
		for i, nic := range h.nics {
			h.nics[i].IP, h.nics[i].Primary = before[nic.Name].IP, nic.Primary || len(t.columns["primary"]) == 0 && before[nic.Name].Primary
		}
		document.Spec.NICs = h.nics
	}
	t.add(h.line, document)
}

func keepUnset(labels, set map[string]string) map[string]string {
	kept := maps.Clone(labels)
	maps.DeleteFunc(kept, func(key, _ string) bool { _, isSet := set[key]; return isSet })
	return kept
}

func (t *translation) addPin(l *layout, host catalog.Ref, a sheetAddress) {
	from, err := l.subnetHolding(host.Namespace, a)
	if err != nil {
		t.problem(a.line, "address", "%v", err)
		return
	}
	name := fmt.Sprintf("%.200s-%s", host.Name, nameFor(a.addr.String()))
	t.add(a.line, newDocument(kindIPaddr, idOf(host.Namespace, name), nil, IPaddrSpec{SubnetRef: from.ID, WantedAddress: a.addr.String(), Host: host.Name, Interface: a.iface}))
}

// subnetHolding finds the Subnet of an address that is in use: the one whose ranges have it, or else the only one whose network does.
func (l *layout) subnetHolding(namespace string, a sheetAddress) (*subnet, error) {
	fits := keep(l.subnets, func(s *subnet) bool {
		return s.CIDR.Contains(a.addr) && (a.subnet == "" || a.subnet == s.ID || a.subnet == s.Name || a.subnet == s.CIDR.String())
	})
	if giving := keep(fits, func(s *subnet) bool { return s.Pool.Contains(a.addr) }); len(giving) > 0 {
		fits = giving
	} else if own := keep(fits, func(s *subnet) bool { return s.Namespace == namespace }); len(own) > 0 {
		fits = own
	}
	switch {
	case len(fits) == 0:
		return nil, fmt.Errorf("no %s has %s in its network; apply that Subnet first, or correct the row", strings.TrimSpace("Subnet "+a.subnet), a.addr)
	case len(fits) > 1:
		return nil, fmt.Errorf("%s could belong to the Subnets %s; name one in a column subnet", a.addr, some(each(fits, func(s *subnet) string { return s.ID })))
	case a.bits >= 0 && a.bits != fits[0].CIDR.Bits():
		return nil, fmt.Errorf("%s/%d would become /%d, as Subnet %s is; correct one of the two", a.addr, a.bits, fits[0].CIDR.Bits(), fits[0].ID)
	}
	return fits[0], nil
}
