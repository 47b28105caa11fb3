package ipam

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"net/netip"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
)

// Object is what the views of Subnets, pools and templates share.
type Object struct {
	ID, Namespace, Name string
	Labels              []Label

	declared any
	item     catalog.Item
}

// Manifest returns the document to edit and apply.
func (o *Object) Manifest() (string, error) { return manifest.YAML(o.declared) }

func (o *Stored[Spec]) object(kind string, status any, cells ...string) Object {
	return Object{
		ID: o.ID, Namespace: o.Namespace, Name: o.Name, Labels: labelList(o.Labels), declared: o.declared(kind),
		item: catalog.Item{Namespace: o.Namespace, Name: o.Name, Labels: o.Labels, Cells: cells, Object: o.shown(kind, status), Declared: o.declared(kind)},
	}
}

// Subnet is a Subnet as people see it.
type Subnet struct {
	Object
	CIDR, Gateway         string
	Nameservers, Ranges   []string
	Capacity, Allocatable float64
	Allocated             int64
	// NextFree is the address that is given out next, if any is left.
	NextFree string
}

type subnetStatus struct {
	Message     string   `json:"statusMessage"`
	CIDR        string   `json:"cidr"`
	Gateway     string   `json:"gateway,omitempty"`
	Nameservers []string `json:"nameservers,omitempty"`
	Ranges      []string `json:"ranges"`
	Capacity    *big.Int `json:"capacity"`
	Allocatable *big.Int `json:"allocatable"`
	NextFree    string   `json:"nextFree,omitempty"`
	// AllocatedIPs holds each address with its holder after a colon, as Mirantis has it.
	AllocatedIPs []string `json:"allocatedIPs,omitempty"`
}

func textOf(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

func heldFrom(db *gorm.DB, s *subnet) *gorm.DB {
	return inNetwork(db, s.CIDR).Where("subnet = ? OR plan != ''", s.ID)
}

func showSubnet(r store.Reader, s *subnet, free *address.Free, withHolders bool) (_ *Subnet, err error) {
	s.parse()
	status := &subnetStatus{
		Message: "OK", CIDR: s.CIDR.String(), Gateway: textOf(s.Gateway), Nameservers: each(s.Nameservers, textOf),
		Ranges: each(s.Pool.Ranges(), address.FormatRange), Capacity: s.Pool.Capacity(), Allocatable: free.Count(), NextFree: textOf(free.Lowest()),
	}
	shown := &Subnet{
		CIDR: status.CIDR, Gateway: status.Gateway, Nameservers: status.Nameservers, Ranges: status.Ranges, NextFree: status.NextFree,
		Capacity: approximate(status.Capacity), Allocatable: approximate(status.Allocatable),
		Allocated: new(big.Int).Sub(status.Capacity, status.Allocatable).Int64(),
	}
	shown.Object = s.object(kindSubnet, status, shown.CIDR, shown.Gateway, fmt.Sprint(shown.Allocated), amount(shown.Allocatable))
	if withHolders {
		var held []*HeldAddress
		held, err = store.Find[HeldAddress](r, func(db *gorm.DB) *gorm.DB { return heldFrom(db, s).Order("id") })
		status.AllocatedIPs = each(held, func(a *HeldAddress) string { return a.Address + ":" + cmp.Or(a.Host, a.IPaddr, a.Plan) })
	}
	return shown, err
}

func readSubnets(r store.Reader, namespace, name string, withHolders bool) (all []*Subnet, err error) {
	rows, err := findNamed[subnet](r, namespace, name)
	if err != nil {
		return nil, err
	}
	gaps, err := readGaps(r, namespace, name)
	for _, row := range rows {
		shown, err := showSubnet(r, row, address.NewFree(gaps[row.ID]), withHolders)
		if err != nil {
			return nil, err
		}
		all = append(all, shown)
	}
	return all, err
}

// Subnets returns the Subnets of a namespace, or of all when that is "". With a name it returns at most that one.
func (s *Service) Subnets(ctx context.Context, namespace, name string) ([]*Subnet, error) {
	return view(ctx, s, func(r store.Reader) ([]*Subnet, error) { return readSubnets(r, namespace, name, false) })
}

// HeldAddresses returns up to limit of the addresses held from a Subnet, lowest first, after the one with an ID.
func (s *Service) HeldAddresses(ctx context.Context, namespace, name, after string, limit int) ([]*HeldAddress, error) {
	return view(ctx, s, func(r store.Reader) ([]*HeldAddress, error) {
		from, err := store.Get[subnet](r, idOf(namespace, name))
		if from == nil {
			return nil, cmp.Or(err, catalog.NotFound(refOf(kindSubnet, idOf(namespace, name))))
		}
		from.parse()
		return store.Find[HeldAddress](r, func(db *gorm.DB) *gorm.DB { return heldFrom(db, from).Where("id > ?", after).Order("id").Limit(limit) })
	})
}

// SubnetPool is a SubnetPool as people see it. It counts in blocks.
type SubnetPool struct {
	Object
	CIDR, BlockSize       string
	Capacity, Allocatable float64
	Subnets               []string
}

type poolStatus struct {
	Message     string   `json:"statusMessage"`
	BlockSize   string   `json:"blockSize"`
	Capacity    *big.Int `json:"capacity"`
	Allocatable *big.Int `json:"allocatable"`
	Subnets     []string `json:"allocatedSubnets,omitempty"`
}

func readPools(r store.Reader, namespace, name string) ([]*SubnetPool, error) {
	l, err := readLayout(r)
	if err != nil {
		return nil, err
	}
	rows, err := findNamed[pool](r, namespace, name)
	return each(rows, func(p *pool) *SubnetPool {
		status := &poolStatus{Message: "OK", BlockSize: fmt.Sprint("/", p.Spec.bits()), Subnets: each(l.cutFrom(p), func(s *subnet) string { return s.ID })}
		slices.Sort(status.Subnets)
		_, status.Capacity = p.Spec.freeBlocks(nil)
		_, status.Allocatable = p.Spec.freeBlocks(l.subnets)
		return &SubnetPool{
			Object: p.object(kindPool, status, p.Spec.CIDR, status.BlockSize, fmt.Sprint(len(status.Subnets)), amount(approximate(status.Allocatable))),
			CIDR:   p.Spec.CIDR, BlockSize: status.BlockSize, Subnets: status.Subnets,
			Capacity: approximate(status.Capacity), Allocatable: approximate(status.Allocatable),
		}
	}), err
}

// Pools returns the SubnetPools of a namespace, or of all when that is "".
func (s *Service) Pools(ctx context.Context, namespace string) ([]*SubnetPool, error) {
	return view(ctx, s, func(r store.Reader) ([]*SubnetPool, error) { return readPools(r, namespace, "") })
}

// Template is an L2Template as people see it.
type Template struct {
	Object
	// Hosts counts the hosts that use it.
	Hosts int
}

type templateStatus struct {
	Phase string `json:"phase"`
	Hosts int    `json:"hosts"`
}

func readTemplates(r store.Reader, namespace, name string) ([]*Template, error) {
	var counts []struct {
		Template string
		Hosts    int
	}
	if err := r.DB().Table(StatesTable).Select("template, count(*) AS hosts").Group("template").Scan(&counts).Error; err != nil {
		return nil, err
	}
	hosts := map[string]int{}
	for _, count := range counts {
		hosts[count.Template] = count.Hosts
	}
	rows, err := findNamed[template](r, namespace, name)
	return each(rows, func(t *template) *Template {
		return &Template{t.object(kindTemplate, templateStatus{"Ready", hosts[t.ID]}, t.cluster(), fmt.Sprint(hosts[t.ID])), hosts[t.ID]}
	}), err
}

// Templates returns the L2Templates of a namespace, or of all when that is "".
func (s *Service) Templates(ctx context.Context, namespace string) ([]*Template, error) {
	return view(ctx, s, func(r store.Reader) ([]*Template, error) { return readTemplates(r, namespace, "") })
}
