package ipam

import (
	"cmp"
	"context"
	"embed"
	"net/netip"
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

//go:embed fields
var fields embed.FS

// lister returns the objects of a kind as a catalog.Kind's List does.
type lister func(r store.Reader, namespace, name string) ([]catalog.Item, error)

func (s *Service) kinds() []catalog.Kind {
	kind := func(name, table string, document any, aliases []string, columns string, list lister, remove func(*draft, catalog.Ref) (catalog.Change, error)) catalog.Kind {
		own, _ := fields.ReadFile("fields/" + name + ".txt") // they are embedded
		shared, _ := fields.ReadFile("fields/shared.txt")
		return catalog.Kind{
			Schema: manifest.SchemaOf(document, string(own)+string(shared)), StoredIn: table,
			Names:   catalog.Names{Name: name, Plural: strings.ToLower(name) + "s", Aliases: aliases, Namespaced: true},
			Columns: strings.Fields(columns),
			List: func(ctx context.Context, namespace, name string) ([]catalog.Item, error) {
				return view(ctx, s, func(r store.Reader) ([]catalog.Item, error) { return list(r, namespace, name) })
			},
			Delete: func(ctx context.Context, tx *store.Tx, ref catalog.Ref) (change catalog.Change, err error) {
				err = s.within(ctx, tx, func(d *draft) (err error) {
					change, err = remove(d, ref)
					return err
				})
				return change, err
			},
		}
	}
	return []catalog.Kind{
		kind(kindHost, HostsTable, Document[HostSpec]{}, []string{"host", "hosts"}, "PHASE TEMPLATE ADDRESS MESSAGE", s.listHosts, (*draft).deleteHost),
		kind(kindSubnet, SubnetsTable, Document[SubnetSpec]{}, nil, "CIDR GATEWAY HELD FREE", listSubnets, (*draft).deleteSubnet),
		kind(kindTemplate, TemplatesTable, Document[TemplateSpec]{}, []string{"template", "templates"}, "CLUSTER HOSTS", listTemplates, (*draft).deleteTemplate),
		kind(kindPool, PoolsTable, Document[PoolSpec]{}, nil, "CIDR BLOCK CUT FREE", listPools, (*draft).deletePool),
		kind(kindIPaddr, IPaddrsTable, Document[IPaddrSpec]{}, []string{"address", "addresses"}, "ADDRESS SUBNET HOST", listIPaddrs, (*draft).deleteIPaddr),
	}
}

func (s *Service) listHosts(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	l, err := readLayout(r)
	if err != nil {
		return nil, err
	}
	rows, err := findNamed[hostRow](r, namespace, name)
	if err != nil {
		return nil, err
	}
	hosts, err := joinHosts(r, rows)
	return each(hosts, func(h *host) catalog.Item {
		document := s.documentOf(l, h)
		cells := []string{string(h.shownPhase()), refOf(kindTemplate, h.state.Template).Name, mainAddress(l.addressesOf(h)), h.message()}
		return catalog.Item{Namespace: h.Namespace, Name: h.Name, Labels: document.Metadata.Labels, Cells: cells, Object: document, Declared: h.declared(kindHost)}
	}), err
}

// mainAddress returns the management address, or else the first.
func mainAddress(addresses []HostAddress) string {
	if len(addresses) == 0 {
		return ""
	}
	i := slices.IndexFunc(addresses, func(a HostAddress) bool { return slices.Contains(a.Services, managementLabel) })
	return addresses[max(i, 0)].Address
}

func listSubnets(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	all, err := readSubnets(r, namespace, name, true)
	return each(all, func(s *Subnet) catalog.Item { return s.item }), err
}

func listTemplates(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	all, err := readTemplates(r, namespace, name)
	return each(all, func(t *Template) catalog.Item { return t.item }), err
}

func listPools(r store.Reader, namespace, name string) ([]catalog.Item, error) {
	all, err := readPools(r, namespace, name)
	return each(all, func(p *SubnetPool) catalog.Item { return p.item }), err
}

type ipaddrStatus struct {
	Phase   string `json:"phase"`
	Address string `json:"address"`
	CIDR    string `json:"cidr"`
	Gateway string `json:"gateway,omitempty"`
	// Host is the host whose file has the address.
	Host string `json:"host,omitempty"`
}

// listIPaddrs returns the IPaddrs that were applied, and one for each other address that a Subnet gave a host.
func listIPaddrs(r store.Reader, namespace, name string) (items []catalog.Item, err error) {
	l, err := readLayout(r)
	if err != nil {
		return nil, err
	}
	rows, err := findNamed[ipaddrRow](r, namespace, name)
	if err != nil {
		return nil, err
	}
	applied := indexBy(rows, func(row *ipaddrRow) string { return row.ID })
	held, err := store.Find[HeldAddress](r, func(db *gorm.DB) *gorm.DB {
		if name != "" && len(rows) == 1 {
			return db.Where("id = ?", sortable(netip.MustParseAddr(rows[0].Address)))
		}
		return db.Where("subnet != ''").Order("id")
	})
	for _, a := range held {
		from := l.subnet(a.Subnet)
		status := ipaddrStatus{Phase: "Active", Address: a.Address, CIDR: from.CIDR.String(), Gateway: textOf(from.Gateway), Host: a.Host}
		var document *Document[IPaddrSpec]
		if row := applied[a.IPaddr]; row != nil {
			document = row.shown(kindIPaddr, status)
		} else if document = a.implied(); a.IPaddr != "" {
			continue
		}
		metadata := document.Metadata
		declared := newDocument(kindIPaddr, idOf(metadata.Namespace, metadata.Name), metadata.Labels, document.Spec)
		declared.Metadata.Annotations = metadata.Annotations
		if document.Status = status; cmp.Or(namespace, metadata.Namespace) == metadata.Namespace && cmp.Or(name, metadata.Name) == metadata.Name {
			cells := []string{a.Address, a.Subnet, a.Host}
			items = append(items, catalog.Item{Namespace: metadata.Namespace, Name: metadata.Name, Labels: metadata.Labels, Cells: cells, Object: document, Declared: declared})
		}
	}
	return items, err
}

// refuseImplied is the answer to deleting an IPaddr that was never applied.
func refuseImplied(r store.Reader, ref catalog.Ref) error {
	items, err := listIPaddrs(r, ref.Namespace, ref.Name)
	if len(items) == 0 {
		return cmp.Or(err, catalog.NotFound(ref))
	}
	return fault.New(fault.Refused, "%s only shows an address in a host's file; change that host's template, or delete the host", ref)
}
