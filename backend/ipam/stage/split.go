package stage

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Split cuts a Subnet in two. It keeps the half with its gateway, or else the lower, and a new Subnet gets the other.
func (st *Subnets) Split(id string, request wire.SubnetSplit) ([]catalog.Change, error) {
	s, err := st.reshapable(id)
	if err != nil {
		return nil, err
	}
	newID := spec.ID(s.Namespace, request.Name)
	if !spec.IsName(request.Name) || st.Layout.Subnet(newID) != nil {
		return nil, fault.New(fault.InvalidArgument, "the other half needs %s, which no Subnet has yet", spec.NameRule)
	}
	if s.CIDR.IsSingleIP() {
		return nil, fault.New(fault.Refused, "Subnet %s is one address, and cannot be split", id)
	}
	kept := netip.PrefixFrom(s.CIDR.Addr(), s.CIDR.Bits()+1)
	other := netip.PrefixFrom(netipx.PrefixLastIP(s.CIDR), kept.Bits()).Masked()
	if other.Contains(s.Gateway) {
		kept, other = other, kept
	}
	if request.Gateway == "" && s.CIDR.Contains(s.Gateway) {
		return nil, fault.New(fault.InvalidArgument, "%s is not in %s; give that half a gateway of its own", s.Gateway, other)
	}
	first, second := s.Declared(spec.KindSubnet), s.Declared(spec.KindSubnet)
	first.Spec, second.Spec = half(s.Spec, kept), half(s.Spec, other)
	second.Metadata.Name, second.Spec.Gateway = request.Name, cmp.Or(request.Gateway, s.Spec.Gateway)
	second.Metadata.Annotations = withSuccession(nil, strings.Join(append(s.Predecessors(), s.ID), " "))
	return st.stageOwn(nil, first, second)
}

// half narrows a spec to a part of its network.
func half(whole spec.Subnet, network netip.Prefix) spec.Subnet {
	part := whole
	part.CIDR = network.String()
	part.IncludeRanges, part.ExcludeRanges = clip(whole.IncludeRanges, network), clip(whole.ExcludeRanges, network)
	if len(whole.IncludeRanges) > 0 && len(part.IncludeRanges) == 0 { // no includeRanges would mean all of it
		part.ExcludeRanges = []string{address.FormatRange(netipx.RangeOfPrefix(network))}
	}
	return part
}

func clip(ranges []string, network netip.Prefix) (clipped []string) {
	bounds := netipx.RangeOfPrefix(network)
	for _, text := range ranges {
		r, err := address.ParseRange(text)
		if err == nil && r.Overlaps(bounds) {
			ends := []netip.Addr{r.From(), r.To(), bounds.From(), bounds.To()}
			slices.SortFunc(ends, netip.Addr.Compare)
			clipped = append(clipped, address.FormatRange(netipx.IPRangeFrom(ends[1], ends[2])))
		}
	}
	return clipped
}

// Merge makes a Subnet take in another, which is then deleted. They must be the halves of a network, or share one.
func (st *Subnets) Merge(id, otherID string) ([]catalog.Change, error) {
	s, err := st.reshapable(id)
	other, errOther := st.reshapable(otherID)
	if err != nil || errOther != nil {
		return nil, cmp.Or(err, errOther)
	}
	whole := slices.MinFunc([]netip.Prefix{s.CIDR, other.CIDR}, func(a, b netip.Prefix) int { return a.Bits() - b.Bits() })
	if !s.CIDR.Overlaps(other.CIDR) && s.CIDR.Bits() == other.CIDR.Bits() {
		whole = netip.PrefixFrom(s.CIDR.Addr(), s.CIDR.Bits()-1).Masked()
	}
	if s == other || s.Space() != other.Space() || !whole.Overlaps(s.CIDR) || !whole.Overlaps(other.CIDR) {
		return nil, fault.New(fault.Refused, "%s and %s do not make up one network; "+
			"merge two halves, or two Subnets that share a network, of one address space", s.CIDR, other.CIDR)
	}
	merged := s.Declared(spec.KindSubnet)
	merged.Spec = union(s, other, whole)
	merged.Metadata.Labels = map[string]string{}
	maps.Copy(merged.Metadata.Labels, other.Labels)
	maps.Copy(merged.Metadata.Labels, s.Labels)
	predecessors := slices.Concat(s.Predecessors(), other.Predecessors(), []string{other.ID})
	merged.Metadata.Annotations = withSuccession(s.Annotations, succession(s.ID, predecessors))

	deletion, err := catalog.Deletion(spec.Ref(spec.KindSubnet, other.ID), other.Declared(spec.KindSubnet))
	st.Tx.Fail(err)
	st.remove(other)
	changes, err := st.stageOwn(other, merged)
	return append(changes, deletion), err
}

// union returns a spec that gives out what either Subnet did. The other's gateway stays out, as its router has it.
func union(s, other *layout.Subnet, whole netip.Prefix) spec.Subnet {
	merged := s.Spec
	merged.CIDR, merged.IncludeRanges, merged.ExcludeRanges = whole.String(), nil, nil
	merged.Gateway = cmp.Or(s.Spec.Gateway, other.Spec.Gateway)
	merged.VLAN, merged.MTU = cmp.Or(s.Spec.VLAN, other.Spec.VLAN), cmp.Or(s.Spec.MTU, other.Spec.MTU)
	if len(merged.Nameservers) == 0 {
		merged.Nameservers = other.Spec.Nameservers
	}
	all, _ := merged.Parse() // staging checks the spec
	var rest netipx.IPSetBuilder
	for _, r := range all.Pool.Ranges() {
		rest.AddRange(r)
	}
	for _, part := range []*layout.Subnet{s, other} {
		for _, r := range part.Pool.Ranges() {
			rest.RemoveRange(r)
		}
		for _, end := range address.Reserved(part.CIDR) {
			if len(part.Spec.IncludeRanges) == 0 && end != part.Gateway {
				rest.Remove(end)
			}
		}
	}
	left, _ := rest.IPSet() // it fails only for invalid ranges, and is given none
	if ranges := left.Ranges(); len(ranges) > 0 {
		merged.ExcludeRanges = lists.Map(ranges, address.FormatRange)
	}
	return merged
}

func (st *Subnets) reshapable(id string) (*layout.Subnet, error) {
	s := st.Layout.Subnet(id)
	switch {
	case !state.IsFormat2(st.Tx):
		return nil, fault.New(fault.Refused, "%s", UpgradeFirst)
	case s == nil:
		return nil, catalog.NotFound(spec.Ref(spec.KindSubnet, id))
	}
	return s, nil
}

// stageOwn stages documents that Holdfast has written. A Subnet that was merged away hands its addresses over to them.
func (st *Subnets) stageOwn(gone *layout.Subnet, bodies ...*spec.Document[spec.Subnet]) ([]catalog.Change, error) {
	var documents []*manifest.Document
	all := lists.Map(bodies, func(body *spec.Document[spec.Subnet]) *spec.Incoming[spec.Subnet] {
		in := spec.Built(spec.Subnets, manifest.NewSource(""), 0, body)
		documents = append(documents, in.Document)
		return in
	})
	if err := fault.Invalid(manifest.ProblemsOf(documents)); err != nil {
		return nil, err
	}
	changes := st.Stage(all, false)
	if gone != nil {
		notes, lost := st.handOver(reshaped{before: *gone})
		changes[0].Notes = append(changes[0].Notes, notes...)
		refuseLoss(documents[0], lost)
	}
	return changes, fault.Invalid(manifest.ProblemsOf(documents))
}
