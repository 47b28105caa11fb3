package spec

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/address"
)

// Subnet is the spec of a Subnet. It says which addresses the Subnet gives out.
type Subnet struct {
	CIDR          string   `json:"cidr,omitempty"`
	Gateway       string   `json:"gateway,omitempty"`
	IncludeRanges []string `json:"includeRanges,omitempty"`
	ExcludeRanges []string `json:"excludeRanges,omitempty"`
	Nameservers   []string `json:"nameservers,omitempty"`
	UseWholeCIDR  bool     `json:"useWholeCidr,omitempty"`
	// AddressSpace is empty for the default one.
	AddressSpace string `json:"addressSpace,omitempty"`
	VLAN         int    `json:"vlanId,omitempty"`
	MTU          int    `json:"mtu,omitempty"`
	// PoolRef names the SubnetPool that the CIDR is cut from.
	PoolRef string `json:"subnetPoolRef,omitempty"`
}

// DefaultSpace is what people call the address space of a Subnet that names none.
const DefaultSpace = "default"

// Parse reads the spec's addresses.
func (s Subnet) Parse() (address.Subnet, []address.Problem) {
	return address.ParseSubnet(address.Spec{
		CIDR:          s.CIDR,
		Gateway:       s.Gateway,
		Nameservers:   s.Nameservers,
		IncludeRanges: s.IncludeRanges,
		ExcludeRanges: s.ExcludeRanges,
		UseWholeCIDR:  s.UseWholeCIDR,
	})
}

// Check reports the spec's mistakes in a document. It returns what it could read, and whether that was all.
func (s Subnet) Check(document *manifest.Document) (parsed address.Subnet, ok bool) {
	parsed, problems := s.Parse()
	for _, problem := range problems {
		document.Problem("spec."+problem.Field, "%s", problem.Message)
	}
	return parsed, len(problems) == 0
}

func validateSubnet(in *Incoming[Subnet]) {
	subnet := &in.Body.Spec
	if subnet.AddressSpace == DefaultSpace {
		subnet.AddressSpace = ""
	}
	if subnet.AddressSpace != "" && !manifest.IsDNSLabel(subnet.AddressSpace) {
		in.Problem("spec.addressSpace", "must be %s", manifest.DNSLabelRule)
	}
	if subnet.VLAN < 0 || subnet.VLAN > 4094 {
		in.Problem("spec.vlanId", "must be from 1 to 4094")
	}
	if subnet.MTU != 0 && (subnet.MTU < 576 || subnet.MTU > 65536) {
		in.Problem("spec.mtu", "must be from 576 to 65536")
	}
	switch {
	case subnet.CIDR != "":
		subnet.Check(in.Document)
	case subnet.PoolRef == "":
		in.Problem("spec.cidr", "is missing; write it like 10.0.1.0/24, or name a SubnetPool in subnetPoolRef")
	}
}

// Pool is the spec of a SubnetPool. It says how the pool cuts Subnets.
type Pool struct {
	CIDR string `json:"cidr"`
	// BlockSize is a prefix length, such as /25.
	BlockSize string `json:"blockSize"`
	// GatewayPolicy is first, last or none.
	GatewayPolicy string   `json:"gatewayPolicy,omitempty"`
	Nameservers   []string `json:"nameservers,omitempty"`
}

// Network returns the pool's CIDR. For a spec that fails validation it may be the zero value.
func (p Pool) Network() netip.Prefix {
	network, err := address.ParseCIDR(p.CIDR)
	if err != nil {
		return netip.Prefix{}
	}
	return network
}

// Bits returns the prefix length of the pool's blocks, or 0 if BlockSize is no number.
func (p Pool) Bits() int {
	bits, err := strconv.Atoi(strings.TrimPrefix(p.BlockSize, "/"))
	if err != nil {
		return 0
	}
	return bits
}

// GatewayOf returns the gateway that the policy gives a block, or "".
func (p Pool) GatewayOf(block netip.Prefix) string {
	lowest, highest := address.Ends(block)
	switch p.GatewayPolicy {
	case "first":
		return lowest.String()
	case "last":
		return highest.String()
	}
	return ""
}

func validatePool(in *Incoming[Pool]) {
	pool := &in.Body.Spec
	parsed, _ := Subnet{CIDR: pool.CIDR, Nameservers: pool.Nameservers}.Check(in.Document)
	if parsed.CIDR.IsValid() {
		shortest := parsed.CIDR.Bits()
		longest := parsed.CIDR.Addr().BitLen()
		if pool.Bits() < shortest || pool.Bits() > longest {
			in.Problem("spec.blockSize", "must be a prefix length from /%d to /%d", shortest, longest)
		}
	}
	pool.GatewayPolicy = strings.ToLower(pool.GatewayPolicy)
	if !slices.Contains([]string{"", "first", "last", "none"}, pool.GatewayPolicy) {
		in.Problem("spec.gatewayPolicy", "must be first, last or none")
	}
}
