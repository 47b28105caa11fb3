// Package layout holds the stored Subnets, SubnetPools and templates, and the rules by which a host finds its own.
package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Layout is every Subnet and template.
type Layout struct {
	Subnets   []*Subnet // oldest first
	Templates []*Template
}

// Read returns the stored layout.
func Read(r store.Reader) (*Layout, error) {
	subnets, err := ReadSubnets(r, "", "")
	if err != nil {
		return nil, err
	}
	templates, err := store.Select[Template](r, nil)
	if err != nil {
		return nil, err
	}
	l := &Layout{Subnets: subnets, Templates: templates}
	l.sortSubnets()
	return l, nil
}

// AddSubnet adds a Subnet that is new.
func (l *Layout) AddSubnet(s *Subnet) {
	l.Subnets = append(l.Subnets, s)
	l.sortSubnets()
}

func (l *Layout) sortSubnets() {
	slices.SortFunc(l.Subnets, func(a, b *Subnet) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}

// Subnet returns the Subnet with an id, or nil.
func (l *Layout) Subnet(id string) *Subnet {
	return lists.First(l.Subnets, func(s *Subnet) bool { return s.ID == id })
}

// Template returns the template with an id, or nil.
func (l *Layout) Template(id string) *Template {
	return lists.First(l.Templates, func(t *Template) bool { return t.ID == id })
}

// SubnetsFor returns the Subnets that a name in a host's template stands for, in the order in which they are used up.
func (l *Layout) SubnetsFor(h *state.HostRow, t *Template, name string) ([]*Subnet, error) {
	if t == nil || len(t.Spec.Layout) == 0 {
		id := spec.ID(h.Namespace, name)
		s := l.Named(id)
		if s == nil {
			s = l.Named(spec.ID(manifest.DefaultNamespace, name))
		}
		if s == nil {
			return nil, fmt.Errorf("there is no Subnet %s; apply it, or correct the name", id)
		}
		return []*Subnet{s}, nil
	}
	for _, entry := range t.Spec.Layout {
		if entry.SubnetName == name {
			return l.SubnetsOf(entry, t, h.Cluster())
		}
	}
	return nil, fmt.Errorf("the l3Layout of L2Template %s has no subnetName %s; add it, or correct the name", t.ID, name)
}

// SubnetsOf returns the Subnets of an entry of a template's l3Layout, for a host of a cluster.
func (l *Layout) SubnetsOf(entry spec.LayoutEntry, t *Template, cluster string) ([]*Subnet, error) {
	namespace := entry.Namespace(t.Namespace)
	anyCluster := entry.Scope != spec.ScopeCluster
	among := ""
	if !anyCluster {
		cluster = cmp.Or(cluster, t.Cluster())
		among = fmt.Sprintf(" for the cluster %q", cluster)
	}
	if len(entry.LabelSelector) == 0 {
		for _, name := range []string{entry.BlockName(t.Cluster()), entry.SubnetName} {
			s := l.Named(spec.ID(namespace, name))
			if s != nil && (anyCluster || s.Cluster() == "" || s.Cluster() == cluster) {
				return []*Subnet{s}, nil
			}
		}
		return nil, fmt.Errorf("there is no Subnet %s%s; apply it, or correct the l3Layout",
			spec.ID(namespace, entry.SubnetName), among)
	}
	matches := lists.Filter(l.Subnets, func(s *Subnet) bool {
		return s.Namespace == namespace && s.hasLabels(entry.LabelSelector) && (anyCluster || s.Cluster() == cluster)
	})
	if len(matches) == 0 {
		labels := lists.Map(spec.SortedLabels(entry.LabelSelector), func(l wire.Label) string {
			return l.Key + "=" + l.Value
		})
		return nil, fmt.Errorf("no Subnet in %s%s has the labels %s; label one, or correct the labelSelector",
			namespace, among, strings.Join(labels, ","))
	}
	return matches, nil
}

// LoadBalancerOf returns the Subnet that holds a host's address for `cluster_api_lb_ip`.
func (l *Layout) LoadBalancerOf(h *state.HostRow) (*Subnet, error) {
	for _, cluster := range []string{h.Cluster(), ""} {
		matches := lists.Filter(l.Subnets, func(s *Subnet) bool {
			return s.Namespace == h.Namespace && s.HasLabel(spec.LoadBalancerLabel) && s.Cluster() == cluster
		})
		switch {
		case len(matches) == 0:
			continue
		case len(matches) > 1:
			return nil, fmt.Errorf("the Subnets %s and %s both have the label %s; keep it on one",
				matches[0].ID, matches[1].ID, spec.LoadBalancerLabel)
		case !matches[0].HasOneAddress():
			return nil, fmt.Errorf("the Subnet %s must hold exactly one address, the load balancer's; set its includeRanges",
				matches[0].ID)
		}
		return matches[0], nil
	}
	return nil, fmt.Errorf("no Subnet of the host's cluster has the label %s; "+
		"apply one that holds the load balancer's address", spec.LoadBalancerLabel)
}
