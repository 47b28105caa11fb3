package ipam

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
)

// layout is every Subnet and template, and the rules by which a host finds its own.
type layout struct {
	subnets   []*subnet // oldest first
	templates []*template
}

func readLayout(r store.Reader) (*layout, error) {
	subnets, err := store.Select[subnet](r, nil)
	if err != nil {
		return nil, err
	}
	for _, s := range subnets {
		s.parse()
	}
	l := &layout{subnets: subnets}
	l.sortSubnets()
	l.templates, err = store.Select[template](r, nil)
	return l, err
}

func (l *layout) sortSubnets() {
	slices.SortFunc(l.subnets, func(a, b *subnet) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
}

func first[T any](items []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i]
	}
	return nil
}

func (l *layout) subnet(id string) *subnet {
	return first(l.subnets, func(s *subnet) bool { return s.ID == id })
}

func (l *layout) template(id string) *template {
	return first(l.templates, func(t *template) bool { return t.ID == id })
}

// subnetGiving returns the Subnet whose ranges hold an address, or nil.
func (l *layout) subnetGiving(addr netip.Addr) *subnet {
	return first(l.subnets, func(s *subnet) bool { return s.CIDR.Contains(addr) && s.Pool.Contains(addr) })
}

// templateFor returns a host's template. It is nil for a host that brings its own text and has no other.
func (l *layout) templateFor(h *hostRow) (*template, error) {
	own := keep(l.templates, func(t *template) bool { return t.Namespace == h.Namespace })
	selector := h.Spec.TemplateSelector
	switch {
	case selector.Name != "":
		if t := l.template(idOf(h.Namespace, selector.Name)); t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("there is no L2Template %s; apply it, or correct l2TemplateSelector.name", idOf(h.Namespace, selector.Name))
	case selector.Label != "":
		if matches := keep(own, func(t *template) bool { return t.has(selector.Label) }); len(matches) > 0 {
			return only(matches, "have the label "+selector.Label)
		}
		return nil, fmt.Errorf("no L2Template in %s has the label %s; label one, or correct l2TemplateSelector.label", h.Namespace, selector.Label)
	}

	ofCluster := keep(own, func(t *template) bool { return h.cluster() != "" && t.cluster() == h.cluster() })
	if defaults := keep(ofCluster, func(t *template) bool { return t.has(clusterDefaultLabel) }); len(defaults) > 0 {
		return only(defaults, "are the default for the cluster "+h.cluster())
	}
	if len(ofCluster) == 1 {
		return ofCluster[0], nil
	}
	if defaults := keep(own, (*template).isNamespaceDefault); len(defaults) > 0 {
		return only(defaults, "are the default for the namespace")
	}
	switch {
	case h.Spec.TemplateOverride != "":
		return nil, nil
	case len(ofCluster) > 0:
		return only(ofCluster, "belong to the cluster "+h.cluster()+", and none has the label "+clusterDefaultLabel)
	}
	return nil, fmt.Errorf("no L2Template applies; name one in l2TemplateSelector, or give one in %s the label %s", h.Namespace, namespaceDefaultLabel)
}

func only(templates []*template, trait string) (*template, error) {
	if len(templates) > 1 {
		names := each(templates, func(t *template) string { return t.Name })
		return nil, fmt.Errorf("the L2Templates %s %s; make it one, or set l2TemplateSelector.name", some(names), trait)
	}
	return templates[0], nil
}

// subnetsFor returns the Subnets that a name in a host's template stands for, in the order in which they are used up.
func (l *layout) subnetsFor(h *hostRow, t *template, name string) ([]*subnet, error) {
	if t == nil || len(t.Spec.Layout) == 0 {
		if s := cmp.Or(l.subnet(idOf(h.Namespace, name)), l.subnet(idOf(manifest.DefaultNamespace, name))); s != nil {
			return []*subnet{s}, nil
		}
		return nil, fmt.Errorf("there is no Subnet %s; apply it, or correct the name", idOf(h.Namespace, name))
	}
	i := slices.IndexFunc(t.Spec.Layout, func(entry LayoutEntry) bool { return entry.SubnetName == name })
	if i < 0 {
		return nil, fmt.Errorf("the l3Layout of L2Template %s has no subnetName %s; add it, or correct the name", t.ID, name)
	}
	return l.subnetsOf(t.Spec.Layout[i], t, h.cluster())
}

func (l *layout) subnetsOf(entry LayoutEntry, t *template, cluster string) ([]*subnet, error) {
	namespace, among := entry.namespace(t), ""
	if entry.Scope == scopeCluster {
		cluster = cmp.Or(cluster, t.cluster())
		among = fmt.Sprintf(" for the cluster %q", cluster)
	}
	if len(entry.LabelSelector) == 0 {
		for _, name := range []string{entry.blockName(t), entry.SubnetName} {
			s := l.subnet(idOf(namespace, name))
			if s != nil && (entry.Scope != scopeCluster || s.cluster() == "" || s.cluster() == cluster) {
				return []*subnet{s}, nil
			}
		}
		return nil, fmt.Errorf("there is no Subnet %s%s; apply it, or correct the l3Layout", idOf(namespace, entry.SubnetName), among)
	}
	matches := keep(l.subnets, func(s *subnet) bool {
		return s.Namespace == namespace && s.carries(entry.LabelSelector) && (entry.Scope != scopeCluster || s.cluster() == cluster)
	})
	if len(matches) == 0 {
		labels := each(labelList(entry.LabelSelector), func(label Label) string { return label.Key + "=" + label.Value })
		return nil, fmt.Errorf("no Subnet in %s%s has the labels %s; label one, or correct the labelSelector", namespace, among, strings.Join(labels, ","))
	}
	return matches, nil
}

// loadBalancerOf returns the Subnet that holds the address for `cluster_api_lb_ip`.
func (l *layout) loadBalancerOf(h *hostRow) (*subnet, error) {
	for _, cluster := range []string{h.cluster(), ""} {
		matches := keep(l.subnets, func(s *subnet) bool {
			return s.Namespace == h.Namespace && s.has(loadBalancerLabel) && s.cluster() == cluster
		})
		switch {
		case len(matches) > 1:
			return nil, fmt.Errorf("the Subnets %s and %s both have the label %s; keep it on one", matches[0].ID, matches[1].ID, loadBalancerLabel)
		case len(matches) == 0:
		case matches[0].Pool.Capacity().String() != "1":
			return nil, fmt.Errorf("the Subnet %s must hold exactly one address, the load balancer's; set its includeRanges", matches[0].ID)
		default:
			return matches[0], nil
		}
	}
	return nil, fmt.Errorf("no Subnet of the host's cluster has the label %s; apply one that holds the load balancer's address", loadBalancerLabel)
}
