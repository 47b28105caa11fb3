package view

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Items returns hosts as `get` prints them.
func (v *Hosts) Items(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	l, err := layout.Read(r)
	if err != nil {
		return nil, err
	}
	rows, err := state.FindNamed[state.HostRow](r, namespace, name)
	if err != nil {
		return nil, err
	}
	return v.itemsOf(r, l, rows)
}

// Pages returns the hosts of a namespace as Items does.
func (v *Hosts) Pages(ctx context.Context, namespace string) iter.Seq2[[]catalog.Item, error] {
	return pages(ctx, v.store, func(r store.Reader, l *layout.Layout, after string) ([]catalog.Item, string, error) {
		rows, err := store.Find[state.HostRow](r, func(db *gorm.DB) *gorm.DB {
			if namespace != "" { // with two lower bounds, SQLite might start from the first of the namespace each time
				db = db.Where("id < ?", namespace+"/\x7f")
				after = cmp.Or(after, namespace+"/")
			}
			return db.Where("id > ?", after).Order("id").Limit(hostsPerPage)
		})
		if len(rows) == 0 {
			return nil, "", err
		}
		items, err := v.itemsOf(r, l, rows)
		return items, rows[len(rows)-1].ID, err
	})
}

func (v *Hosts) itemsOf(r store.Reader, l *layout.Layout, rows []*state.HostRow) ([]catalog.Item, error) {
	hosts, err := state.JoinHosts(r, rows)
	return lists.Map(hosts, func(h *state.Host) catalog.Item {
		document := v.documentOf(l, h)
		cells := []string{
			string(h.ShownPhase()), spec.Ref(spec.KindTemplate, h.Status.Template).Name, mainAddress(addressesOf(l, h)),
			h.Message(),
		}
		return catalog.Item{
			Namespace: h.Namespace,
			Name:      h.Name,
			Labels:    document.Metadata.Labels,
			Cells:     cells,
			Object:    document,
			Declared:  h.Masked(spec.KindHost),
		}
	}), err
}

// mainAddress returns the management address, or else the first.
func mainAddress(addresses []wire.HostAddress) string {
	if len(addresses) == 0 {
		return ""
	}
	i := slices.IndexFunc(addresses, func(a wire.HostAddress) bool {
		return slices.Contains(a.Services, spec.ManagementLabel)
	})
	return addresses[max(i, 0)].Address
}

// ListSubnets returns Subnets as `get` prints them.
func ListSubnets(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	all, err := readSubnets(r, namespace, name, true)
	return lists.Map(all, func(s *Subnet) catalog.Item { return s.item }), err
}

// ListTemplates returns templates as `get` prints them.
func ListTemplates(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	all, err := readTemplates(r, namespace, name)
	return lists.Map(all, func(t *Template) catalog.Item { return t.item }), err
}

// ListPools returns pools as `get` prints them.
func ListPools(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	all, err := readPools(r, namespace, name)
	return lists.Map(all, func(p *SubnetPool) catalog.Item { return p.item }), err
}

type ipaddrStatus struct {
	Phase   string `json:"phase"`
	Address string `json:"address"`
	CIDR    string `json:"cidr,omitempty"`
	Gateway string `json:"gateway,omitempty"`
	// Host is the host whose file has the address.
	Host string `json:"host,omitempty"`
}

// ListIPaddrs returns the IPaddrs that were applied, and one for each other address that a Subnet gave a host.
func ListIPaddrs(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	l, err := layout.Read(r)
	if err != nil {
		return nil, err
	}
	rows, err := state.FindNamed[state.IPaddr](r, namespace, name)
	if err != nil {
		return nil, err
	}
	applied := lists.Index(rows, func(row *state.IPaddr) string { return row.ID })
	held, err := store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB {
		if name != "" && len(rows) == 1 {
			return db.Where("id = ?", allocator.HeldID(l.AddressOf(rows[0])))
		}
		if name != "" && len(rows) == 0 { // an implied name holds the address, with dashes for its dots or colons
			db = db.Where("instr(address, ':') OR instr(?, replace(address, '.', '-'))", name)
		}
		return db.Where(isIPaddr).Order("id")
	})
	return ipaddrItems(l, held, applied, namespace, name), err
}

// isIPaddr selects the held addresses that show as IPaddrs.
const isIPaddr = "subnet != '' OR ipaddr != ''"

// IPaddrPages returns the IPaddrs of a namespace as ListIPaddrs does.
func IPaddrPages(ctx context.Context, st *store.Store, namespace string) iter.Seq2[[]catalog.Item, error] {
	return pages(ctx, st, func(r store.Reader, l *layout.Layout, after string) ([]catalog.Item, string, error) {
		held, err := store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB {
			return db.Where("id > ?", after).Where(isIPaddr).Order("id").Limit(addressesPerPage)
		})
		if len(held) == 0 {
			return nil, "", err
		}
		applied, err := store.GetAll[state.IPaddr](r, lists.Map(held, func(a *allocator.HeldAddress) string {
			return a.IPaddr
		}))
		return ipaddrItems(l, held, applied, namespace, ""), held[len(held)-1].ID, err
	})
}

func ipaddrItems(
	l *layout.Layout, held []*allocator.HeldAddress, applied map[string]*state.IPaddr, namespace, name string,
) (items []catalog.Item) {
	for _, a := range held {
		status := ipaddrStatus{Phase: "Active", Address: a.Address, Host: a.Host}
		if from := l.Subnet(a.Subnet); from != nil {
			status.CIDR, status.Gateway = from.CIDR.String(), address.Format(from.Gateway)
		}
		row := applied[a.IPaddr]
		if row == nil && a.IPaddr != "" {
			continue // its IPaddr was not asked for
		}
		declared := a.Implied()
		document := a.Implied()
		document.Status = status
		if row != nil {
			declared = row.Declared(spec.KindIPaddr)
			document = row.Shown(spec.KindIPaddr, status)
		}
		metadata := document.Metadata
		if namespace != "" && namespace != metadata.Namespace || name != "" && name != metadata.Name {
			continue
		}
		items = append(items, catalog.Item{
			Namespace: metadata.Namespace, Name: metadata.Name, Labels: metadata.Labels,
			Cells: []string{
				a.Address, a.Subnet, cmp.Or(a.Host, useOf(declared.Spec)), metadata.Annotations[spec.DescriptionAnnotation],
			},
			Object: document, Declared: declared,
		})
	}
	return items
}

// useOf says whom an IPaddr is for, when no host's file has its address.
func useOf(ipaddr spec.IPaddr) string {
	host := cmp.Or(ipaddr.Host, ipaddr.MAC)
	switch {
	case ipaddr.Shared:
		return "(shared)"
	case host == "":
		return ""
	case ipaddr.OutOfBand:
		return "(out of band for " + host + ")"
	}
	return "(waits for " + host + ")"
}
