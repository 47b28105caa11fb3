package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"holdfast/backend/base/fault"
	"holdfast/backend/ipam/lists"
)

var (
	hostName    = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)+$`)
	notInALabel = regexp.MustCompile(`[^a-z0-9]+`)
)

func fullName(name string) string { return dns.Fqdn(strings.ToLower(name)) }

// record is an address, and its name with the dot at the end.
type record struct {
	name string
	addr netip.Addr
}

// recordsOf names a host's main addresses after the host, and each other one INTERFACE.HOST.
func recordsOf(hosts []Host, options Options) (records []record, _ error) {
	domain := fullName(options.Domain)
	if !hostName.MatchString(domain) || options.NameServer != "" && !hostName.MatchString(fullName(options.NameServer)) {
		return nil, fault.New(fault.InvalidArgument, "a zone needs a domain such as example.org, and may have a name "+
			"server such as ns1.example.net")
	}
	for _, h := range hosts {
		own := strings.TrimSuffix(h.Name+".", "."+domain)
		own = strings.TrimSuffix(own, ".") + "." + domain
		for _, a := range h.Addresses {
			name := own
			if !a.Main {
				name = strings.Trim(notInALabel.ReplaceAllString(strings.ToLower(a.Interface), "-"), "-") + "." + own
			}
			if !hostName.MatchString(name) || len(name) > 254 {
				return nil, fault.New(fault.Refused, "%s is no DNS name; rename IpamHost %s, or leave it out", name, h.ID)
			}
			records = append(records, record{name, a.Prefix.Addr()})
		}
	}
	return records, checkNames(hosts)
}

// zoneHead starts a zone. Its serial is the time, so that each export has a higher one.
func zoneHead(origin string, options Options) *bytes.Buffer {
	server := fullName(cmp.Or(options.NameServer, "localhost"))
	out := &bytes.Buffer{}
	fmt.Fprintf(out, "$ORIGIN %s\n$TTL 300\n", origin)
	fmt.Fprintf(out, "@ IN SOA %s hostmaster.%s %d 3600 600 1209600 300\n", server, fullName(options.Domain),
		uint32(options.Now.Unix()))
	fmt.Fprintf(out, "@ IN NS %s\n", server)
	return out
}

func zone(hosts []Host, options Options) ([]byte, error) {
	records, err := recordsOf(hosts, options)
	if err != nil {
		return nil, err
	}
	origin, server := fullName(options.Domain), fullName(options.NameServer)
	hasAddress := slices.ContainsFunc(records, func(r record) bool { return r.name == server })
	if options.NameServer != "" && dns.IsSubDomain(origin, server) && !hasAddress {
		return nil, fault.New(fault.Refused, "the name server %s lies in the zone, and no host has that name; "+
			"name one of the hosts, or a server in another domain", server)
	}
	out := zoneHead(origin, options)
	for _, r := range records {
		kind := "AAAA"
		if r.addr.Is4() {
			kind = "A"
		}
		fmt.Fprintf(out, "%s IN %s %s\n", strings.TrimSuffix(r.name, "."+origin), kind, r.addr)
	}
	return out.Bytes(), nil
}

// reverseZone writes the zone of the options' network. Without one, it is the smallest zone that has all the IPv4
// addresses, or if there are none all the IPv6 ones.
func reverseZone(hosts []Host, options Options) ([]byte, error) {
	records, err := recordsOf(hosts, options)
	if err != nil {
		return nil, err
	}
	if four := lists.Filter(records, func(r record) bool { return r.addr.Is4() }); len(four) > 0 {
		records = four
	}
	slices.SortFunc(records, func(a, b record) int { return a.addr.Compare(b.addr) })
	network := options.Network
	if !network.IsValid() && len(records) > 0 {
		network = enclosing(records[0].addr, records[len(records)-1].addr)
	}
	if network.Bits() < 8 {
		return nil, fault.New(fault.Refused,
			"the addresses do not lie in one reverse zone; name a network, such as 10.0.0.0/16")
	}
	origin := reverseName(network)
	out := zoneHead(origin, options)
	for _, r := range records {
		name := reverseName(netip.PrefixFrom(r.addr, r.addr.BitLen()))
		fmt.Fprintf(out, "%s IN PTR %s\n", cmp.Or(strings.TrimSuffix(strings.TrimSuffix(name, origin), "."), "@"), r.name)
	}
	return out.Bytes(), checkAddresses(hosts)
}

// enclosing returns the smallest network that has both addresses, and is no smaller than a /24 or a /64.
func enclosing(first, last netip.Addr) netip.Prefix {
	bits := 64
	if first.Is4() {
		bits = 24
	}
	for !netip.PrefixFrom(first, bits).Contains(last) {
		bits--
	}
	return netip.PrefixFrom(first, bits).Masked()
}

// reverseName returns the name of the zone that a network lies in. Zones part at bytes in IPv4, and at hex digits in
// IPv6.
func reverseName(network netip.Prefix) string {
	name, _ := dns.ReverseAddr(network.Addr().String()) // it fails only for a text that is no address
	step := 4
	if network.Addr().Is4() {
		step = 8
	}
	labels := strings.Split(name, ".")
	return strings.Join(labels[network.Addr().BitLen()/step-network.Bits()/step:], ".")
}
