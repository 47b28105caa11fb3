package ipam

import (
	"cmp"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
)

// PoolSpec says how a SubnetPool cuts Subnets.
type PoolSpec struct {
	CIDR string `json:"cidr"`
	// BlockSize is a prefix length, such as /25.
	BlockSize string `json:"blockSize"`
	// GatewayPolicy is first, last or none.
	GatewayPolicy string   `json:"gatewayPolicy,omitempty"`
	Nameservers   []string `json:"nameservers,omitempty"`
}

type pool struct{ Stored[PoolSpec] }

func (pool) TableName() string { return PoolsTable }

func (spec PoolSpec) bits() int {
	bits, _ := strconv.Atoi(strings.TrimPrefix(spec.BlockSize, "/"))
	return bits
}

func (spec PoolSpec) freeBlocks(subnets []*subnet) (netip.Prefix, *big.Int) {
	cidr, _ := address.ParseCIDR(spec.CIDR)
	return address.FreeBlocks(cidr, spec.bits(), each(subnets, func(s *subnet) netip.Prefix { return s.CIDR }))
}

func checkPool(in *incoming[PoolSpec]) {
	spec := &in.body.Spec
	parsed, problems := SubnetSpec{CIDR: spec.CIDR, Nameservers: spec.Nameservers}.parse()
	for _, problem := range problems {
		in.Problem("spec."+problem.Field, "%s", problem.Message)
	}
	if cidr := parsed.CIDR; cidr.IsValid() && (spec.bits() < cidr.Bits() || spec.bits() > cidr.Addr().BitLen()) {
		in.Problem("spec.blockSize", "must be a prefix length from /%d to /%d", cidr.Bits(), cidr.Addr().BitLen())
	}
	if spec.GatewayPolicy = strings.ToLower(spec.GatewayPolicy); !slices.Contains([]string{"", "first", "last", "none"}, spec.GatewayPolicy) {
		in.Problem("spec.gatewayPolicy", "must be first, last or none")
	}
}

func (d *draft) pool(id string) *pool {
	p, err := store.Get[pool](d.tx, id)
	d.tx.Fail(err)
	return p
}

// poolNamed finds a pool by namespace/name, or by its name in a namespace or else in the default one.
func (d *draft) poolNamed(namespace, name string) *pool {
	if strings.Contains(name, "/") {
		return d.pool(name)
	}
	return cmp.Or(d.pool(idOf(namespace, name)), d.pool(idOf(manifest.DefaultNamespace, name)))
}

// cutFrom returns the Subnets that came from a pool.
func (l *layout) cutFrom(p *pool) []*subnet {
	cidr, _ := address.ParseCIDR(p.Spec.CIDR)
	return keep(l.subnets, func(s *subnet) bool {
		return s.Spec.PoolRef == p.ID || s.Spec.PoolRef == p.Name && cidr.Overlaps(s.CIDR)
	})
}

func (d *draft) stagePools(all []*incoming[PoolSpec], force bool) []catalog.Change {
	return each(all, func(in *incoming[PoolSpec]) catalog.Change {
		p := cmp.Or(d.pool(in.id), &pool{})
		var blocks []*subnet
		if p.ID != "" {
			blocks = d.cutFrom(p)
		}
		change := p.save(d.tx, &in.body, force)
		if change.Action == catalog.Unchanged {
			return change
		}
		cidr, _ := address.ParseCIDR(p.Spec.CIDR)
		for _, s := range blocks {
			if !cidr.Contains(s.CIDR.Addr()) || cidr.Bits() > s.CIDR.Bits() {
				in.Problem("spec.cidr", "it would no longer hold %s, which Subnet %s has from it; keep that within it", s.CIDR, s.ID)
			}
		}
		d.tx.Put(p)
		d.tx.BumpGuard(layoutGuard)
		return change
	})
}

// fillFromPool completes the spec of a Subnet that has no CIDR of its own. It keeps the block that it has.
func (d *draft) fillFromPool(id string, spec *SubnetSpec) error {
	p := d.poolNamed(refOf(kindSubnet, id).Namespace, spec.PoolRef)
	if p == nil {
		return fmt.Errorf("there is no SubnetPool %s; apply it, or correct the name", spec.PoolRef)
	}
	block, _ := p.Spec.freeBlocks(d.subnets)
	if s := d.subnet(id); s != nil && s.Spec.PoolRef == spec.PoolRef {
		block = s.CIDR
	}
	if !block.IsValid() {
		return fmt.Errorf("the SubnetPool %s has no free /%d left; widen it, or delete a Subnet", p.ID, p.Spec.bits())
	}
	lowest, highest := address.Ends(block)
	spec.CIDR = block.String()
	spec.Gateway = cmp.Or(spec.Gateway, map[string]string{"first": lowest.String(), "last": highest.String()}[p.Spec.GatewayPolicy])
	if len(spec.Nameservers) == 0 {
		spec.Nameservers = p.Spec.Nameservers
	}
	return nil
}

// cutBlocks makes the Subnets that a template wants from pools, and does not have yet.
func (d *draft) cutBlocks(in *incoming[TemplateSpec]) (changes []catalog.Change) {
	t := d.template(in.id)
	for i, entry := range t.Spec.Layout {
		if _, err := d.subnetsOf(entry, t, ""); entry.SubnetPool == "" || err == nil {
			continue
		}
		id, spec := idOf(entry.namespace(t), entry.blockName(t)), SubnetSpec{PoolRef: entry.SubnetPool}
		if p := d.poolNamed(entry.namespace(t), entry.SubnetPool); p != nil {
			spec.PoolRef = p.ID
		}
		err := d.fillFromPool(id, &spec)
		if d.subnet(id) != nil {
			err = fmt.Errorf("the Subnet %s belongs to another cluster; choose another subnetName", id)
		}
		if err != nil {
			in.Problem(fmt.Sprintf("spec.l3Layout[%d].subnetPool", i), "%v", err)
			continue
		}
		var labels map[string]string
		if entry.Scope == scopeCluster && t.cluster() != "" {
			labels = map[string]string{clusterLabel: t.cluster()}
		}
		change := d.saveSubnet(newDocument(kindSubnet, id, labels, spec), false, in.Document)
		change.Notes = []string{fmt.Sprintf("It is %s of SubnetPool %s, cut for L2Template %s.", spec.CIDR, spec.PoolRef, t.ID)}
		changes = append(changes, change)
	}
	return changes
}

func (d *draft) deletePool(ref catalog.Ref) (catalog.Change, error) {
	p := d.pool(idOf(ref.Namespace, ref.Name))
	if p == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	if blocks := d.cutFrom(p); len(blocks) > 0 {
		return catalog.Change{}, fault.New(fault.Refused, "%s still holds the Subnets %s; delete them first",
			ref, some(each(blocks, func(s *subnet) string { return s.ID })))
	}
	d.tx.Delete(p)
	d.tx.BumpGuard(layoutGuard)
	return p.deleted(ref)
}
