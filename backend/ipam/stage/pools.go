package stage

import (
	"cmp"
	"fmt"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/border"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Pools stages and deletes SubnetPools, and cuts blocks from them.
type Pools struct {
	Tx     *store.Tx
	Layout *layout.Layout
	Border *border.Border
}

func (st *Pools) pool(id string) *layout.Pool {
	p, err := store.Get[layout.Pool](st.Tx, id)
	st.Tx.Fail(err)
	return p
}

// poolNamed finds a pool by namespace/name, or by its name in a namespace or else in the default one.
func (st *Pools) poolNamed(namespace, name string) *layout.Pool {
	if strings.Contains(name, "/") {
		return st.pool(name)
	}
	return cmp.Or(st.pool(spec.ID(namespace, name)), st.pool(spec.ID(manifest.DefaultNamespace, name)))
}

// Stage puts the documents that have changed, and reports in each what does not fit the stored state.
func (st *Pools) Stage(all []*spec.Incoming[spec.Pool], force bool) []catalog.Change {
	return lists.Map(all, func(in *spec.Incoming[spec.Pool]) catalog.Change {
		p := cmp.Or(st.pool(spec.IDOf(in)), &layout.Pool{})
		var blocks []*layout.Subnet
		if p.ID != "" {
			blocks = st.Layout.CutFrom(p)
		}
		before := p.Spec.Network()
		change := p.Update(st.Tx, &in.Body, force)
		if change.Action == catalog.Unchanged {
			return change
		}
		st.checkBorder(p, before)
		cidr := p.Spec.Network()
		for _, s := range blocks {
			if !cidr.Contains(s.CIDR.Addr()) || cidr.Bits() > s.CIDR.Bits() {
				in.Problem("spec.cidr", "it would no longer hold %s, which Subnet %s has from it; keep that within it", s.CIDR,
					s.ID)
			}
		}
		st.Tx.Put(p)
		st.Tx.BumpGuard(state.LayoutGuard)
		return change
	})
}

// fill completes the spec of a Subnet that has no CIDR of its own. It keeps the block that it has.
func (st *Pools) fill(id string, subnet *spec.Subnet) error {
	p := st.poolNamed(spec.Ref(spec.KindSubnet, id).Namespace, subnet.PoolRef)
	if p == nil {
		return fmt.Errorf("there is no SubnetPool %s; apply it, or correct the name", subnet.PoolRef)
	}
	block, _ := p.FreeBlocks(st.Layout.Subnets)
	s := st.Layout.Subnet(id)
	if s != nil && s.Spec.PoolRef == subnet.PoolRef {
		block = s.CIDR
	} else if st.Border.Binds() {
		if err := st.Border.CheckPool(spec.Ref(spec.KindSubnet, id).Namespace, p); err != nil {
			return err
		}
	}
	if !block.IsValid() {
		return fmt.Errorf("the SubnetPool %s has no free /%d left; widen it, or delete a Subnet", p.ID, p.Spec.Bits())
	}
	subnet.CIDR = block.String()
	subnet.Gateway = cmp.Or(subnet.Gateway, p.Spec.GatewayOf(block))
	if len(subnet.Nameservers) == 0 {
		subnet.Nameservers = p.Spec.Nameservers
	}
	return nil
}

// Delete removes one object, or says why it must stay.
func (st *Pools) Delete(ref catalog.Ref) (catalog.Change, error) {
	p := st.pool(spec.ID(ref.Namespace, ref.Name))
	if p == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	blocks := st.Layout.CutFrom(p)
	if len(blocks) > 0 {
		return catalog.Change{}, fault.New(fault.Refused, "%s still holds the Subnets %s; delete them first",
			ref, lists.Brief(layout.IDs(blocks)))
	}
	st.Tx.Delete(p)
	st.Tx.BumpGuard(state.LayoutGuard)
	return catalog.Deletion(ref, p.Declared(ref.Kind))
}
