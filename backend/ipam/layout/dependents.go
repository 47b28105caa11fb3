package layout

import (
	"net/netip"
	"slices"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// HostsOf returns the hosts that a job is to render.
func (l *Layout) HostsOf(r store.Reader, job *state.Job) ([]string, error) {
	all, err := job.HostIDs(r)
	if err != nil || job.Changed == nil {
		return all, err
	}
	d := l.dependenceOn(job.Changed)
	var ids []string
	err = state.EachHost(r, all, func(h *state.Host) {
		if h.Status.Error != "" || d.byTemplate(h) || d.bySubnet(h) || d.byAddress(h) {
			ids = append(ids, h.ID)
		}
	})
	return ids, err
}

// ChangeOf describes a Subnet as it is now. A change to one takes that from before it, and that from after.
func ChangeOf(s *Subnet) state.LayoutChange {
	return state.LayoutChange{
		Subnets:  []string{s.ID},
		Networks: []netip.Prefix{s.CIDR},
		Routers:  lists.Filter(append([]netip.Addr{s.Gateway}, s.Nameservers...), netip.Addr.IsValid),
	}
}

// dependence tells the hosts whose render a change may alter. In doubt it counts a host in.
// It must follow the rules by which SubnetsFor and LoadBalancerOf choose.
type dependence struct {
	layout *Layout
	change *state.LayoutChange
	// subnets are those that have changed, or whose place one of those may take. templates are those that have
	// changed, or whose l3Layout may lead to a Subnet that has.
	subnets, templates map[string]bool
}

func (l *Layout) dependenceOn(change *state.LayoutChange) *dependence {
	d := &dependence{layout: l, change: change, subnets: map[string]bool{}, templates: map[string]bool{}}
	for _, id := range change.Templates {
		d.templates[id] = true
	}
	for _, id := range change.Subnets {
		d.subnets[id] = true
		changed := l.Subnet(id)
		for _, other := range l.Subnets {
			if other.Succeeds(id) || changed != nil && changed.mayReplace(other) {
				d.subnets[other.ID] = true
			}
		}
		for _, t := range l.Templates {
			if changed != nil && t.mayLeadTo(changed) {
				d.templates[t.ID] = true
			}
		}
	}
	return d
}

// ids returns all by which a template can name the Subnet.
func (s *Subnet) ids() []string { return append(s.Predecessors(), s.ID) }

// mayReplace reports whether a template that has no l3Layout, or a load balancer, could get s in the place of other.
func (s *Subnet) mayReplace(other *Subnet) bool {
	if s.Namespace == other.Namespace && s.HasLabel(spec.LoadBalancerLabel) && other.HasLabel(spec.LoadBalancerLabel) {
		return true
	}
	theirs := other.ids()
	return slices.ContainsFunc(s.ids(), func(id string) bool {
		fallback := spec.ID(manifest.DefaultNamespace, spec.Ref(spec.KindSubnet, id).Name)
		return slices.Contains(theirs, id) || slices.Contains(theirs, fallback)
	})
}

func (t *Template) mayLeadTo(s *Subnet) bool {
	return slices.ContainsFunc(t.Spec.Layout, func(entry spec.LayoutEntry) bool {
		namespace := entry.Namespace(t.Namespace)
		if len(entry.LabelSelector) > 0 {
			return s.Namespace == namespace && s.hasLabels(entry.LabelSelector)
		}
		return slices.Contains(s.ids(), spec.ID(namespace, entry.SubnetName)) ||
			slices.Contains(s.ids(), spec.ID(namespace, entry.BlockName(t.Cluster())))
	})
}

func (d *dependence) byTemplate(h *state.Host) bool {
	if d.templates[h.Status.Template] {
		return true
	}
	if len(d.change.Templates) == 0 {
		return false
	}
	now, err := d.layout.TemplateFor(h.HostRow)
	return err != nil || now != nil && now.ID != h.Status.Template
}

func (d *dependence) bySubnet(h *state.Host) bool {
	return slices.ContainsFunc(h.Status.Subnets, func(id string) bool { return d.subnets[id] })
}

// byAddress finds a host that has an address in or around a changed network, in a file or as its agent reports.
// A Subnet may adopt that address, need it, or give out the ends of its mask.
func (d *dependence) byAddress(h *state.Host) bool {
	slots := h.Slots()
	prefixes := lists.Map(slots, func(slot state.Slot) netip.Prefix { return slot.Address })
	for _, slot := range h.Status.Lingering {
		prefixes = append(prefixes, slot.Address)
	}
	if h.Status.Agent != nil {
		for _, reported := range h.Status.Agent.Addresses {
			prefixes = append(prefixes, reported.Address)
		}
	}
	for text := range h.Exported {
		addr := netip.MustParseAddr(text)
		prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
	}
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool {
		slot := state.SlotWith(slots, prefix.Addr())
		return slices.Contains(d.change.Routers, prefix.Addr()) ||
			slices.ContainsFunc(d.change.Networks, func(network netip.Prefix) bool {
				return network.Overlaps(prefix) && !d.isOfSibling(slot, prefix, network)
			})
	})
}

// isOfSibling reports whether an address comes from an unchanged Subnet that only shares its CIDR with a changed one.
func (d *dependence) isOfSibling(slot *state.Slot, prefix, network netip.Prefix) bool {
	return slot != nil && slot.Subnet != "" && !d.subnets[slot.Subnet] && slot.Address.Masked() == network &&
		(prefix == slot.Address || prefix.IsSingleIP())
}
