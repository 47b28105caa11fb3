package inventory

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
)

// reservation is an address that a DHCP server is to give to one card.
type reservation struct {
	Address
	// name is empty unless the address is one of its host's main ones.
	name string
}

// reservationsOf returns each card's first address in each network, since a server gives a card one there.
func reservationsOf(hosts []Host) (all []reservation) {
	seen := map[string]bool{}
	for _, h := range hosts {
		for _, a := range h.Addresses {
			key := a.MAC + " " + a.Prefix.Masked().String()
			if a.MAC == "" || a.Prefix.IsSingleIP() || seen[key] {
				continue
			}
			seen[key] = true
			r := reservation{Address: a}
			if a.Main {
				r.name = h.Name
			}
			all = append(all, r)
		}
	}
	return all
}

// dnsmasqWord matches the host names that dnsmasq would read as something else, such as a lease time or an address.
var dnsmasqWord = regexp.MustCompile(`^(\d+[smhdw]?|[\d.]+|infinite|ignore|[0-9a-f]+(-[0-9a-f]+)+)$`)

func dnsmasq(hosts []Host, _ Options) ([]byte, error) {
	var out bytes.Buffer
	for _, r := range reservationsOf(hosts) {
		fields := []string{r.MAC, r.Prefix.Addr().String()}
		if r.Prefix.Addr().Is6() {
			fields[1] = "[" + fields[1] + "]"
		}
		if r.name != "" && !dnsmasqWord.MatchString(r.name) {
			fields = append(fields, r.name)
		}
		fmt.Fprintf(&out, "dhcp-host=%s\n", strings.Join(fields, ","))
	}
	return out.Bytes(), checkAddresses(hosts)
}

type keaSubnet struct {
	ID           uint32           `json:"id"`
	Subnet       string           `json:"subnet"`
	Options      []keaOption      `json:"option-data,omitempty"`
	Reservations []keaReservation `json:"reservations"`
}

type keaOption struct {
	Name string `json:"name"`
	Data string `json:"data"`
}

type keaReservation struct {
	MAC       string   `json:"hw-address"`
	Address   string   `json:"ip-address,omitempty"`
	Addresses []string `json:"ip-addresses,omitempty"`
	Name      string   `json:"hostname,omitempty"`
}

// kea writes a whole configuration for Kea's server of one family, with reservations and no pools.
func kea(hosts []Host, four bool) ([]byte, error) {
	byNetwork := map[netip.Prefix]*keaSubnet{}
	subnets := []*keaSubnet{}
	for _, r := range reservationsOf(hosts) {
		network := r.Prefix.Masked()
		if network.Addr().Is4() != four {
			continue
		}
		if byNetwork[network] == nil {
			byNetwork[network] = &keaSubnet{ID: keaID(network), Subnet: network.String(), Options: keaOptions(r.Subnet)}
			subnets = append(subnets, byNetwork[network])
		}
		reserved := keaReservation{MAC: r.MAC, Name: r.name, Address: r.Prefix.Addr().String()}
		if !four {
			reserved.Address, reserved.Addresses = "", []string{reserved.Address}
		}
		byNetwork[network].Reservations = append(byNetwork[network].Reservations, reserved)
	}
	config := map[string]any{"Dhcp6": map[string]any{"subnet6": subnets}}
	if four {
		config = map[string]any{"Dhcp4": map[string]any{"subnet4": subnets}}
	}
	content, err := json.MarshalIndent(config, "", "  ")
	return append(content, '\n'), cmp.Or(err, checkAddresses(hosts))
}

// keaID depends on the network alone, since Kea files its leases under it.
func keaID(network netip.Prefix) uint32 {
	sum := sha256.Sum256([]byte(network.String()))
	return binary.BigEndian.Uint32(sum[:])>>1 + 1
}

func keaOptions(s *layout.Subnet) (options []keaOption) {
	if s == nil {
		return nil
	}
	four := s.CIDR.Addr().Is4()
	serversOption := "dns-servers"
	if four {
		serversOption = "domain-name-servers"
	}
	if four && s.Gateway.IsValid() {
		options = append(options, keaOption{"routers", s.Gateway.String()})
	}
	servers := lists.Filter(s.Nameservers, func(server netip.Addr) bool { return server.Is4() == four })
	if len(servers) > 0 {
		options = append(options, keaOption{serversOption, strings.Join(lists.Map(servers, address.Format), ", ")})
	}
	return options
}
