package stage

import (
	"fmt"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Templates stages and deletes L2Templates.
type Templates struct {
	Tx      *store.Tx
	Layout  *layout.Layout
	Jobs    *state.Jobs
	Pools   *Pools
	Subnets *Subnets
}

// Stage puts the documents that have changed, and reports in each what does not fit the stored state.
func (st *Templates) Stage(all []*spec.Incoming[spec.Template], force bool) (changes []catalog.Change) {
	for _, in := range all {
		t := st.Layout.Template(spec.IDOf(in))
		if t == nil {
			t = &layout.Template{}
			st.Layout.Templates = append(st.Layout.Templates, t)
		}
		body := spec.Unmasked(in, spec.TemplateTextPath, t.Declared(spec.KindTemplate))
		checkFunctions(st.Tx, in.Document, spec.TemplateTextPath, body.Spec.Text)
		formerLayout := t.Spec.Layout
		change := t.Update(st.Tx, &body, force)
		if change.Action != catalog.Unchanged {
			st.checkBorder(t, formerLayout)
			st.Tx.Insert(t)
			st.Tx.BumpGuard(state.LayoutGuard)
			st.Jobs.AddDependents(t.Namespace, state.LayoutChange{Templates: []string{t.ID}})
		}
		if force {
			var declined []string
			st.Tx.Fail(
				st.Tx.DB().Table(state.StatesTable).Where("template = ? AND declined != ''", t.ID).Pluck("id", &declined).Error)
			st.Jobs.AddHosts(declined, true)
		}
		cut := st.cutBlocks(in)
		change.Implies = st.blocksOf(t)
		changes = append(append(changes, change), cut...)
	}
	return changes
}

// blocksOf returns the Subnets that a template has had cut from pools.
func (st *Templates) blocksOf(t *layout.Template) (blocks []catalog.Ref) {
	for _, entry := range t.Spec.Layout {
		if entry.SubnetPool == "" {
			continue
		}
		subnets, _ := st.Layout.SubnetsOf(entry, t, "") // cutBlocks has said so if there is none
		for _, s := range subnets {
			blocks = append(blocks, spec.Ref(spec.KindSubnet, s.ID))
		}
	}
	return blocks
}

// Delete removes one object, or says why it must stay.
func (st *Templates) Delete(ref catalog.Ref) (catalog.Change, error) {
	t := st.Layout.Template(spec.ID(ref.Namespace, ref.Name))
	if t == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	st.Tx.ReadGuard(state.HostsGuard)
	hosts, err := store.Select[state.HostRow](st.Tx.Peek(), store.Match{"namespace": t.Namespace})
	if err != nil {
		return catalog.Change{}, err
	}
	users := lists.Filter(hosts, func(h *state.HostRow) bool {
		used, err := st.Layout.TemplateFor(h)
		return err == nil && used == t
	})
	if len(users) > 0 {
		return catalog.Change{}, fault.New(fault.Refused, "%s is in use by %s; give them another template first",
			ref, lists.Brief(lists.Map(users, func(h *state.HostRow) string { return h.Name })))
	}
	st.Layout.Templates = lists.Filter(st.Layout.Templates, func(other *layout.Template) bool { return other != t })
	st.Tx.Delete(t)
	st.Tx.BumpGuard(state.LayoutGuard)
	st.Jobs.AddDependents(t.Namespace, state.LayoutChange{Templates: []string{t.ID}})
	return catalog.Deletion(ref, t.Masked(ref.Kind))
}

// cutBlocks makes the Subnets that a template wants from pools, and does not have yet.
func (st *Templates) cutBlocks(in *spec.Incoming[spec.Template]) (changes []catalog.Change) {
	t := st.Layout.Template(spec.IDOf(in))
	for i, entry := range t.Spec.Layout {
		if entry.SubnetPool == "" {
			continue
		}
		if _, err := st.Layout.SubnetsOf(entry, t, ""); err == nil {
			continue // it has been cut already
		}
		id := spec.ID(entry.Namespace(t.Namespace), entry.BlockName(t.Cluster()))
		block := spec.Subnet{PoolRef: entry.SubnetPool}
		if p := st.Pools.poolNamed(entry.Namespace(t.Namespace), entry.SubnetPool); p != nil {
			block.PoolRef = p.ID
		}
		err := st.Pools.fill(id, &block)
		if st.Layout.Subnet(id) != nil {
			err = fmt.Errorf("the Subnet %s belongs to another cluster; choose another subnetName", id)
		}
		if err != nil {
			in.Problem(fmt.Sprintf("spec.l3Layout[%d].subnetPool", i), "%v", err)
			continue
		}
		var labels map[string]string
		if entry.Scope == spec.ScopeCluster && t.Cluster() != "" {
			labels = map[string]string{spec.ClusterLabel: t.Cluster()}
		}
		change := st.Subnets.saveSubnet(spec.NewDocument(spec.KindSubnet, id, labels, block), false)
		st.Subnets.checkBorder(reshaped{now: st.Layout.Subnet(id)})
		change.Notes = []string{
			fmt.Sprintf("It is %s of SubnetPool %s, cut for L2Template %s.", block.CIDR, block.PoolRef, t.ID),
		}
		changes = append(changes, change)
	}
	return changes
}
