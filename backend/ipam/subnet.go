package ipam

import (
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/address"
)

// SubnetSpec says which addresses a Subnet gives out.
type SubnetSpec struct {
	CIDR          string   `json:"cidr,omitempty"`
	Gateway       string   `json:"gateway,omitempty"`
	IncludeRanges []string `json:"includeRanges,omitempty"`
	ExcludeRanges []string `json:"excludeRanges,omitempty"`
	Nameservers   []string `json:"nameservers,omitempty"`
	UseWholeCIDR  bool     `json:"useWholeCidr,omitempty"`
	// PoolRef names the SubnetPool that the CIDR is cut from.
	PoolRef string `json:"subnetPoolRef,omitempty"`
}

func (spec SubnetSpec) parse() (address.Subnet, []address.Problem) {
	return address.ParseSubnet(address.Spec{
		CIDR: spec.CIDR, Gateway: spec.Gateway, Nameservers: spec.Nameservers,
		IncludeRanges: spec.IncludeRanges, ExcludeRanges: spec.ExcludeRanges, UseWholeCIDR: spec.UseWholeCIDR,
	})
}

type subnet struct {
	Stored[SubnetSpec]
	address.Subnet `gorm:"-"`
}

func (subnet) TableName() string { return SubnetsTable }

// parse cannot fail: a spec is checked before it is stored.
func (s *subnet) parse() { s.Subnet, _ = s.Spec.parse() }

func (s *subnet) carries(labels map[string]string) bool {
	for key, value := range labels {
		if !s.has(key) || s.Labels[key] != value {
			return false
		}
	}
	return true
}

// services returns the Subnet's service labels. A nil Subnet has none.
func (s *subnet) services() []string {
	services := []string{}
	if s != nil {
		for _, label := range labelList(s.Labels) {
			if strings.HasPrefix(label.Key, serviceLabelPrefix) {
				services = append(services, label.Key)
			}
		}
	}
	return services
}

// admits reports whether a host may have an address from the Subnet. One that is in use
// already need not lie in the ranges that new ones come from.
func (s *subnet) admits(addr netip.Addr) bool {
	return s.Pool.Contains(addr) || s.CIDR.Contains(addr) && addr != s.Gateway && !slices.Contains(address.Reserved(s.CIDR), addr)
}

func checkSubnet(in *incoming[SubnetSpec]) {
	switch spec := in.body.Spec; {
	case spec.CIDR != "":
		reportSubnet(in, spec)
	case spec.PoolRef == "":
		in.Problem("spec.cidr", "is missing; write it like 10.0.1.0/24, or name a SubnetPool in subnetPoolRef")
	}
}

func reportSubnet(in *incoming[SubnetSpec], spec SubnetSpec) bool {
	_, problems := spec.parse()
	for _, problem := range problems {
		in.Problem("spec."+problem.Field, "%s", problem.Message)
	}
	return len(problems) == 0
}

// stageSubnets checks for overlaps only once all are in place, so that one apply can move a border.
func (d *draft) stageSubnets(all []*incoming[SubnetSpec], force bool) (changes []catalog.Change) {
	var saved []*incoming[SubnetSpec]
	// Those with a CIDR of their own go first, so that no block is cut from under them.
	ordered := append(keep(all, func(in *incoming[SubnetSpec]) bool { return in.body.Spec.CIDR != "" }),
		keep(all, func(in *incoming[SubnetSpec]) bool { return in.body.Spec.CIDR == "" })...)
	for _, in := range ordered {
		body := in.body
		if body.Spec.CIDR == "" {
			if err := d.fillFromPool(in.id, &body.Spec); err != nil {
				in.Problem("spec.subnetPoolRef", "%v", err)
				continue
			}
			if !reportSubnet(in, body.Spec) {
				continue
			}
		}
		change := d.saveSubnet(&body, force, in.Document)
		if changes = append(changes, change); change.Action != catalog.Unchanged {
			saved = append(saved, in)
		}
	}
	for _, in := range saved {
		d.checkNeighbors(d.subnet(in.id), in.Document)
	}
	return changes
}

func (d *draft) saveSubnet(body *Document[SubnetSpec], force bool, source *manifest.Document) catalog.Change {
	s := d.subnet(idOf(body.Metadata.Namespace, body.Metadata.Name))
	if s == nil {
		s = &subnet{}
		d.subnets = append(d.subnets, s)
	}
	before := s.Subnet
	change := s.save(d.tx, body, force)
	if change.Action == catalog.Unchanged {
		return change
	}
	s.parse()
	if change.Action == catalog.Updated {
		if lost := d.lostBy(s, before); len(lost) > 0 {
			source.Problem("spec", "it would no longer hold %s; keep them in its ranges, or move their holders to another Subnet first", some(lost))
		}
	}
	d.tx.Insert(s)
	d.sortSubnets()
	d.ledger.reshape(s)
	d.layoutChanged(s.Namespace, true)
	return change
}

// lostBy names the addresses that were given from a Subnet, and that its new spec leaves out.
func (d *draft) lostBy(s *subnet, before address.Subnet) (lost []string) {
	for _, held := range d.ledger.heldIn(before.CIDR) {
		addr := netip.MustParseAddr(held.Address)
		if held.Subnet == s.ID && (!s.admits(addr) || before.Pool.Contains(addr) && !s.Pool.Contains(addr)) {
			lost = append(lost, held.Address+" ("+held.holder()+")")
		}
	}
	return lost
}

func (d *draft) checkNeighbors(s *subnet, source *manifest.Document) {
	for _, other := range d.subnets {
		if other == s || !other.CIDR.Overlaps(s.CIDR) {
			continue
		}
		if shared, ok := s.Pool.Overlap(other.Pool); ok {
			source.Problem("spec.cidr", "both it and Subnet %s would give out %s; part them with includeRanges or excludeRanges",
				other.ID, address.FormatRange(shared))
		} else if s.Pool.Contains(other.Gateway) {
			source.Warn("spec.cidr", "it gives out %s, the gateway of Subnet %s; add that to excludeRanges", other.Gateway, other.ID)
		} else if other.Pool.Contains(s.Gateway) {
			source.Warn("spec.gateway", "Subnet %s gives this address out; add it to that Subnet's excludeRanges", other.ID)
		}
	}
}

func (d *draft) deleteSubnet(ref catalog.Ref) (catalog.Change, error) {
	s := d.subnet(idOf(ref.Namespace, ref.Name))
	if s == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	emptied := &subnet{Stored: s.Stored}
	if held := d.lostBy(emptied, s.Subnet); len(held) > 0 {
		return catalog.Change{}, fault.New(fault.Refused, "%s still holds %s; delete their holders, or move them to another Subnet first", ref, some(held))
	}
	d.ledger.gapsOf(s).replace(address.NewFree(nil))
	d.tx.Delete(s)
	d.layoutChanged(s.Namespace, true)
	return s.deleted(ref)
}
