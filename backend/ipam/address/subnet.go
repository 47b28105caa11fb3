package address

import (
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// Spec is a Subnet as its author wrote it.
type Spec struct {
	CIDR          string
	Gateway       string
	IncludeRanges []string
	ExcludeRanges []string
	Nameservers   []string
	UseWholeCIDR  bool
}

// Subnet is a valid Spec.
type Subnet struct {
	CIDR        netip.Prefix
	Gateway     netip.Addr // the zero value when there is none
	Nameservers []netip.Addr
	Pool        Pool
}

// Problem is one mistake in a Spec. Field is named as in a manifest, such as
// "includeRanges[0]".
type Problem struct {
	Field   string
	Message string
}

// ParseSubnet checks spec and works out its pool. It reports every mistake.
func ParseSubnet(spec Spec) (Subnet, []Problem) {
	cidr, err := ParseCIDR(spec.CIDR)
	if err != nil {
		return Subnet{}, []Problem{{"cidr", err.Error()}}
	}
	p := subnetParser{cidr: cidr}
	subnet := Subnet{CIDR: cidr, Gateway: p.gateway(spec), Nameservers: p.nameservers(spec.Nameservers)}

	var pool netipx.IPSetBuilder
	if len(spec.IncludeRanges) == 0 {
		pool.AddPrefix(cidr)
	}
	p.ranges("includeRanges", spec.IncludeRanges, pool.AddRange)
	p.ranges("excludeRanges", spec.ExcludeRanges, pool.RemoveRange)
	if len(p.problems) > 0 {
		return Subnet{}, p.problems
	}

	withheld := append([]netip.Addr{subnet.Gateway}, subnet.Nameservers...)
	if !spec.UseWholeCIDR {
		withheld = append(withheld, Reserved(cidr)...)
	}
	for _, addr := range withheld {
		if cidr.Contains(addr) {
			pool.Remove(addr)
		}
	}
	subnet.Pool = build(&pool)
	return subnet, nil
}

// unusable lists the blocks in which no address can be a host's own.
var unusable = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/32"),
	netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("::/128"),
	netip.MustParsePrefix("::ffff:0:0/96"),
	netip.MustParsePrefix("ff00::/8"),
}

// ParseCIDR reads a network that hosts can be on.
func ParseCIDR(text string) (netip.Prefix, error) {
	cidr, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil {
		return cidr, fmt.Errorf("%q is not a CIDR; write it like 10.0.1.0/24 or 2001:db8::/64", text)
	}
	for _, block := range unusable {
		if block.Overlaps(cidr) {
			return cidr, fmt.Errorf("%s reaches into %s, which hosts cannot use; choose a unicast network", cidr, block)
		}
	}
	if cidr != cidr.Masked() {
		return cidr, fmt.Errorf("%s has host bits set; write %s, and narrow it with includeRanges", cidr, cidr.Masked())
	}
	return cidr, nil
}

type subnetParser struct {
	cidr     netip.Prefix
	problems []Problem
}

func (p *subnetParser) failf(field, format string, args ...any) {
	p.problems = append(p.problems, Problem{field, fmt.Sprintf(format, args...)})
}

func (p *subnetParser) gateway(spec Spec) netip.Addr {
	if spec.Gateway == "" {
		return netip.Addr{}
	}
	// Two kinds of gateway lie outside the CIDR by design: a link-local router,
	// and that of a host prefix, which is reached with on-link.
	gateway, err := Parse(spec.Gateway)
	switch {
	case err != nil:
		p.failf("gateway", "%v", err)
	case gateway.Is4() != p.cidr.Addr().Is4():
		p.failf("gateway", "%s is not of the same family as %s; use one family in a Subnet", gateway, p.cidr)
	case gateway.IsMulticast() || gateway.IsUnspecified():
		p.failf("gateway", "%s cannot be a router; give the router's own address", gateway)
	case !p.cidr.Contains(gateway) && !gateway.IsLinkLocalUnicast() && !p.cidr.IsSingleIP():
		p.failf("gateway", "%s is outside %s; correct the gateway or the cidr", gateway, p.cidr)
	}
	return gateway
}

func (p *subnetParser) nameservers(texts []string) []netip.Addr {
	var servers []netip.Addr
	for i, text := range texts {
		server, err := Parse(text)
		if err != nil {
			p.failf(fmt.Sprintf("nameservers[%d]", i), "%v", err)
		}
		servers = append(servers, server)
	}
	return servers
}

func (p *subnetParser) ranges(field string, texts []string, use func(Range)) {
	for i, text := range texts {
		field := fmt.Sprintf("%s[%d]", field, i)
		r, err := ParseRange(text)
		switch {
		case err != nil:
			p.failf(field, "%v", err)
		case !p.cidr.Contains(r.From()) || !p.cidr.Contains(r.To()):
			p.failf(field, "%s is not inside %s; correct the range or the cidr", FormatRange(r), p.cidr)
		default:
			use(r)
		}
	}
}
