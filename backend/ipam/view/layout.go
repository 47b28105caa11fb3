package view

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/base/manifest"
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

// Layout reads Subnets, SubnetPools and templates.
type Layout struct{ store *store.Store }

// NewLayout returns the reader.
func NewLayout(st *store.Store) *Layout { return &Layout{store: st} }

// Object is what the views of Subnets, pools and templates share.
type Object struct {
	ID, Namespace, Name string
	Labels              []wire.Label

	declared any
	item     catalog.Item
}

// Manifest returns the document to edit and apply.
func (o *Object) Manifest() (string, error) { return manifest.YAML(o.declared) }

func objectOf[Spec any](o *state.Stored[Spec], kind string, status any, cells ...string) Object {
	return Object{
		ID: o.ID, Namespace: o.Namespace, Name: o.Name, Labels: spec.SortedLabels(o.Labels), declared: o.Masked(kind),
		item: catalog.Item{
			Namespace: o.Namespace,
			Name:      o.Name,
			Labels:    o.Labels,
			Cells:     cells,
			Object:    o.Shown(kind, status),
			Declared:  o.Masked(kind),
		},
	}
}

// Subnet is a Subnet as people see it.
type Subnet struct {
	Object
	CIDR, Gateway         string
	Nameservers, Ranges   []string
	Capacity, Allocatable float64
	Allocated             int64
	// AddressSpace is empty for the default one. VLAN and MTU are 0 when they are not set.
	AddressSpace string
	VLAN, MTU    int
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

func heldFrom(db *gorm.DB, s *layout.Subnet) *gorm.DB {
	return allocator.InNetwork(db, s.Space(), s.CIDR).Where("subnet = ? OR plan != ''", s.ID)
}

func showSubnet(r store.Reader, s *layout.Subnet, room allocator.Room, withHolders bool) (_ *Subnet, err error) {
	free := room.Free
	status := &subnetStatus{
		Message: "OK", CIDR: s.CIDR.String(), Gateway: address.Format(s.Gateway),
		Nameservers: lists.Map(s.Nameservers, address.Format),
		Ranges:      lists.Map(s.Pool.Ranges(), address.FormatRange), Capacity: s.Pool.Capacity(), Allocatable: free.Count(),
		NextFree: address.Format(room.Next),
	}
	shown := &Subnet{
		CIDR: status.CIDR, Gateway: status.Gateway, Nameservers: status.Nameservers, Ranges: status.Ranges,
		NextFree: status.NextFree, AddressSpace: s.Space(), VLAN: s.Spec.VLAN, MTU: s.Spec.MTU,
		Capacity: address.Approximate(status.Capacity), Allocatable: address.Approximate(status.Allocatable),
		Allocated: new(big.Int).Sub(status.Capacity, status.Allocatable).Int64() - int64(len(room.Withheld)),
	}
	shown.Object = objectOf(&s.Stored, spec.KindSubnet, status, shown.CIDR, shown.Gateway, fmt.Sprint(shown.Allocated),
		address.FormatCount(shown.Allocatable))
	if withHolders {
		var held []*allocator.HeldAddress
		held, err = store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB { return heldFrom(db, s).Order("id") })
		status.AllocatedIPs = lists.Map(held, func(a *allocator.HeldAddress) string {
			return a.Address + ":" + cmp.Or(a.Host, a.IPaddr, a.Plan)
		})
	}
	return shown, err
}

func readSubnets(r store.Reader, namespace, name string, withHolders bool) (all []*Subnet, err error) {
	l, err := layout.Read(r)
	if err != nil {
		return nil, err
	}
	rows := lists.Filter(l.Subnets, func(s *layout.Subnet) bool {
		return (namespace == "" || s.Namespace == namespace) && (name == "" || s.Name == name)
	})
	slices.SortFunc(rows, func(a, b *layout.Subnet) int { return cmp.Compare(a.ID, b.ID) })
	rooms, err := allocator.ReadRooms(r, l, rows)
	for _, row := range rows {
		shown, err := showSubnet(r, row, rooms[row.ID], withHolders)
		if err != nil {
			return nil, err
		}
		all = append(all, shown)
	}
	return all, err
}

// Subnets returns the Subnets of a namespace, or of all when that is "". With a name it returns at most that one.
func (v *Layout) Subnets(ctx context.Context, namespace, name string) ([]*Subnet, error) {
	return Read(ctx, v.store, func(r store.Reader) ([]*Subnet, error) { return readSubnets(r, namespace, name, false) })
}

// HeldAddresses returns up to limit of the addresses held from a Subnet, lowest first, after the one with an ID.
func (v *Layout) HeldAddresses(
	ctx context.Context, namespace, name, after string, limit int,
) ([]*allocator.HeldAddress, error) {
	return Read(ctx, v.store, func(r store.Reader) ([]*allocator.HeldAddress, error) {
		from, err := layout.ReadSubnet(r, spec.ID(namespace, name))
		if err != nil {
			return nil, err
		}
		return store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB {
			return heldFrom(db, from).Where("id > ?", after).Order("id").Limit(limit)
		})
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
	l, err := layout.Read(r)
	if err != nil {
		return nil, err
	}
	rows, err := state.FindNamed[layout.Pool](r, namespace, name)
	return lists.Map(rows, func(p *layout.Pool) *SubnetPool {
		status := &poolStatus{Message: "OK", BlockSize: fmt.Sprint("/", p.Spec.Bits()), Subnets: layout.IDs(l.CutFrom(p))}
		slices.Sort(status.Subnets)
		_, status.Capacity = p.FreeBlocks(nil)
		_, status.Allocatable = p.FreeBlocks(l.Subnets)
		return &SubnetPool{
			Object: objectOf(&p.Stored, spec.KindPool, status, p.Spec.CIDR, status.BlockSize, fmt.Sprint(len(status.Subnets)),
				address.FormatCount(address.Approximate(status.Allocatable))),
			CIDR: p.Spec.CIDR, BlockSize: status.BlockSize, Subnets: status.Subnets,
			Capacity: address.Approximate(status.Capacity), Allocatable: address.Approximate(status.Allocatable),
		}
	}), err
}

// Pools returns the SubnetPools of a namespace, or of all when that is "".
func (v *Layout) Pools(ctx context.Context, namespace string) ([]*SubnetPool, error) {
	return Read(ctx, v.store, func(r store.Reader) ([]*SubnetPool, error) { return readPools(r, namespace, "") })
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
	err := r.DB().Table(state.StatesTable).Select("template, count(*) AS hosts").Group("template").Scan(&counts).Error
	if err != nil {
		return nil, err
	}
	hosts := map[string]int{}
	for _, count := range counts {
		hosts[count.Template] = count.Hosts
	}
	rows, err := state.FindNamed[layout.Template](r, namespace, name)
	return lists.Map(rows, func(t *layout.Template) *Template {
		return &Template{
			objectOf(&t.Stored, spec.KindTemplate, templateStatus{"Ready", hosts[t.ID]}, t.Cluster(), fmt.Sprint(hosts[t.ID])),
			hosts[t.ID],
		}
	}), err
}

// Templates returns the L2Templates of a namespace, or of all when that is "".
func (v *Layout) Templates(ctx context.Context, namespace string) ([]*Template, error) {
	return Read(ctx, v.store, func(r store.Reader) ([]*Template, error) { return readTemplates(r, namespace, "") })
}
