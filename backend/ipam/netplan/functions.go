package netplan

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"holdfast/backend/ipam/netplan/syntax"
)

func (e *execution) functions() template.FuncMap {
	return template.FuncMap{
		"nic":                     e.nicName,
		"mac":                     e.mac,
		"ip":                      e.ip,
		"address":                 e.address,
		"label":                   e.label,
		"value":                   e.value,
		"secret":                  e.secret,
		"vlan_from_subnet":        e.vlan,
		"mtu_from_subnet":         e.mtu,
		"cidr_from_subnet":        e.cidr,
		"gateway_from_subnet":     e.gateway,
		"nameservers_from_subnet": e.nameservers,
		"cluster_api_lb_ip":       e.loadBalancer,
	}
}

func (e *execution) nic(n int) (NIC, error) {
	if n < 0 || n >= len(e.nics) {
		return NIC{}, fmt.Errorf(
			"there is no NIC %d: counting from 0, the mapping gives %s; correct nicMACmap or the mapping", n, nicNames(e.nics))
	}
	return e.nics[n], nil
}

func (e *execution) nicName(n int) (string, error) {
	nic, err := e.nic(n)
	return nic.Name, err
}

func (e *execution) mac(n int) (string, error) {
	nic, err := e.nic(n)
	return nic.MAC, err
}

func (e *execution) ip(request string) (string, error) {
	// The key may hold colons; a Subnet's name cannot.
	at := strings.LastIndexByte(request, ':')
	key := strings.TrimSpace(request[:max(at, 0)])
	name := strings.TrimSpace(request[at+1:])
	if key == "" || name == "" {
		return "", errors.New(`name an interface and a Subnet, like ip "bond0:lcm"`)
	}
	if len(key) > syntax.MaxKeyBytes {
		return "", fmt.Errorf("what comes before the colon is longer than %d bytes; shorten it", syntax.MaxKeyBytes)
	}
	subnet, err := e.source.Subnet(name)
	if err != nil {
		return "", err
	}
	addr, err := e.source.Address(key, name)
	if err != nil {
		return "", err
	}
	if !slices.Contains(e.issued, addr) {
		e.issued = append(e.issued, addr)
	}
	if len(e.issued) > maxAddresses {
		return "", fmt.Errorf("the template asks for more than %d addresses; check its loops", maxAddresses)
	}
	return netip.PrefixFrom(addr, subnet.CIDR.Bits()).String(), nil
}

func (e *execution) address(request string) (string, error) {
	withLength, err := e.ip(request)
	if err != nil {
		return "", err
	}
	return bare(netip.MustParsePrefix(withLength).Addr()), nil
}

func (e *execution) label(key string, fallback ...string) (string, error) {
	text, has := e.source.Label(key)
	return e.hostText("label", key, text, has, fallback)
}

func (e *execution) value(key string, fallback ...string) (string, error) {
	text, has := e.source.Value(key)
	return e.hostText("value", key, text, has, fallback)
}

// plainText matches what YAML reads as one piece of text, with or without quotes around it.
var plainText = regexp.MustCompile(`^([\pL\pN_./+]([\pL\pN_./+=@ -]|:[\pL\pN:/])*)?$`)

func (e *execution) hostText(what, key, text string, has bool, fallback []string) (string, error) {
	switch {
	case len(fallback) > 1:
		return "", errors.New("give a key, and at most one default")
	case !has && len(fallback) == 1:
		return fallback[0], nil
	case !has:
		return "", fmt.Errorf(`the host has no %s %s; give it one, or add a default, as in %[1]s %[2]q "none"`, what, key)
	case len(text) > maxStringBytes || !plainText.MatchString(text) || strings.HasSuffix(text, ":"):
		return "", fmt.Errorf("the host's %s %s could be read as more than one piece of text; "+
			"keep to letters, digits, spaces and the signs _ . / + = @ : -", what, key)
	}
	e.texts = append(e.texts, text)
	return text, nil
}

func (e *execution) secret(name string) (string, error) {
	stored, err := e.source.Secret(name)
	if e.secrets == nil {
		e.secrets = map[string]Secret{}
	}
	e.secrets[stored.Placeholder()] = stored
	return stored.Placeholder(), err
}

func (e *execution) vlan(name string) (int, error) {
	subnet, err := e.source.Subnet(name)
	if err == nil && subnet.VLAN == 0 {
		err = fmt.Errorf("the Subnet %s has no VLAN id; set its spec.vlanId", name)
	}
	return subnet.VLAN, err
}

func (e *execution) mtu(name string) (int, error) {
	subnet, err := e.source.Subnet(name)
	if err == nil && subnet.MTU == 0 {
		err = fmt.Errorf("the Subnet %s has no MTU; set its spec.mtu", name)
	}
	return subnet.MTU, err
}

func (e *execution) cidr(name string) (string, error) {
	subnet, err := e.source.Subnet(name)
	return subnet.CIDR.String(), err
}

func (e *execution) gateway(name string) (string, error) {
	subnet, err := e.source.Subnet(name)
	if err == nil && !subnet.Gateway.IsValid() {
		err = fmt.Errorf("the Subnet %s has no gateway; set its spec.gateway", name)
	}
	return bare(subnet.Gateway), err
}

// nameservers joins the lists of one or more Subnets, and names each server once.
func (e *execution) nameservers(first string, more ...string) (string, error) {
	var servers []string
	for _, name := range append([]string{first}, more...) {
		subnet, err := e.source.Subnet(name)
		if err != nil {
			return "", err
		}
		earlier := slices.Clone(servers)
		for _, server := range subnet.Nameservers {
			if quoted := `"` + server.String() + `"`; !slices.Contains(earlier, quoted) {
				servers = append(servers, quoted)
			}
		}
	}
	return "[" + strings.Join(servers, ", ") + "]", nil
}

func (e *execution) loadBalancer() (string, error) {
	addr, err := e.source.LoadBalancer()
	return bare(addr), err
}

// bare writes an address that is safe without quotes: YAML would take the last
// colon of "2001:db8::" for the end of a key.
func bare(addr netip.Addr) string {
	text := addr.String()
	if strings.HasSuffix(text, ":") {
		return text + "0"
	}
	return text
}
