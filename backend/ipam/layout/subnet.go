package layout

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Subnet is a Subnet's document, and its addresses as parsed from that.
type Subnet struct {
	state.Stored[spec.Subnet]
	address.Subnet `gorm:"-"`
}

// TableName implements store.Model.
func (Subnet) TableName() string { return state.SubnetsTable }

// ReadSubnets returns the Subnets of a namespace, or of all when that is "". With a name it returns at most that one.
func ReadSubnets(r store.Reader, namespace, name string) ([]*Subnet, error) {
	subnets, err := state.FindNamed[Subnet](r, namespace, name)
	if err != nil {
		return nil, err
	}
	for _, s := range subnets {
		if err := s.Parse(); err != nil {
			return nil, err
		}
	}
	return subnets, nil
}

// ReadSubnet returns one Subnet, or an error that says that there is none.
func ReadSubnet(r store.Reader, id string) (*Subnet, error) {
	s, err := store.Get[Subnet](r, id)
	if err != nil {
		return nil, err
	}
	if s == nil {
		return nil, catalog.NotFound(spec.Ref(spec.KindSubnet, id))
	}
	return s, s.Parse()
}

// Parse reads the addresses of the spec, which was checked before it was stored.
func (s *Subnet) Parse() error {
	parsed, problems := s.Spec.Parse()
	if len(problems) > 0 {
		return fmt.Errorf("the %s of Subnet %s: %s", problems[0].Field, s.ID, problems[0].Message)
	}
	s.Subnet = parsed
	return nil
}

func (s *Subnet) hasLabels(labels map[string]string) bool {
	for key, value := range labels {
		if !s.HasLabel(key) || s.Labels[key] != value {
			return false
		}
	}
	return true
}

// Services returns the Subnet's service labels. A nil Subnet has none.
func (s *Subnet) Services() []string {
	services := []string{}
	if s == nil {
		return services
	}
	for key := range s.Labels {
		if strings.HasPrefix(key, spec.ServiceLabelPrefix) {
			services = append(services, key)
		}
	}
	slices.Sort(services)
	return services
}

// HasOneAddress reports whether the Subnet's ranges hold exactly one address.
func (s *Subnet) HasOneAddress() bool { return s.Pool.Capacity().Cmp(big.NewInt(1)) == 0 }

// Admits reports whether a host may have an address from the Subnet. An address that is in use already need not lie
// in the ranges that new ones come from.
func (s *Subnet) Admits(addr netip.Addr) bool {
	if s.Pool.Contains(addr) {
		return true
	}
	return s.CIDR.Contains(addr) && addr != s.Gateway && !slices.Contains(address.Reserved(s.CIDR), addr)
}

// IDs returns the ids of Subnets.
func IDs(subnets []*Subnet) []string {
	return lists.Map(subnets, func(s *Subnet) string { return s.ID })
}

// Pool is a SubnetPool's document.
type Pool struct{ state.Stored[spec.Pool] }

// TableName implements store.Model.
func (Pool) TableName() string { return state.PoolsTable }

// FreeBlocks returns the lowest of the pool's blocks that none of the Subnets overlaps, and how many such there are.
func (p *Pool) FreeBlocks(subnets []*Subnet) (lowest netip.Prefix, count *big.Int) {
	taken := lists.Map(subnets, func(s *Subnet) netip.Prefix { return s.CIDR })
	return address.FreeBlocks(p.Spec.Network(), p.Spec.Bits(), taken)
}

// CutFrom returns the Subnets that came from a pool.
func (l *Layout) CutFrom(p *Pool) []*Subnet {
	network := p.Spec.Network()
	return lists.Filter(l.Subnets, func(s *Subnet) bool {
		return s.Spec.PoolRef == p.ID || s.Spec.PoolRef == p.Name && network.Overlaps(s.CIDR)
	})
}
