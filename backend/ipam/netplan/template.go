package netplan

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"holdfast/backend/ipam/netplan/syntax"
)

// Template is a parsed npTemplate.
type Template struct {
	parsed *template.Template
	idle   sync.Pool // of *execution: binding the functions costs more than a render

	cache syntax.Cache
}

// Parse reads an npTemplate.
func Parse(text string) (*Template, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("the template is larger than %d KiB; use range for what repeats", maxTemplateBytes>>10)
	}
	parsed, err := template.New("npTemplate").Option("missingkey=error").Funcs(new(execution).functions()).Parse(text)
	if err != nil {
		return nil, explain(err)
	}
	for _, t := range parsed.Templates() {
		meter(t.Root)
	}
	return &Template{parsed: parsed}, nil
}

// execution is the state behind the template functions during one render.
type execution struct {
	bound *template.Template
	budget
	nics   []NIC
	source Source
	issued []netip.Addr
}

// execute returns the template's text and the addresses that `ip` gave.
func (t *Template) execute(nics []NIC, source Source) ([]byte, []netip.Addr, error) {
	e, ok := t.idle.Get().(*execution)
	if !ok {
		clone, err := t.parsed.Clone()
		if err != nil {
			return nil, nil, err
		}
		e = new(execution)
		e.bound = clone.Funcs(e.functions()).Funcs(e.budget.functions()).Option("missingkey=error")
	}
	e.nics = nics
	e.source = source
	defer func() {
		*e = execution{bound: e.bound}
		t.idle.Put(e)
	}()

	if err := e.bound.Execute(&e.budget, map[string]string{}); err != nil {
		return nil, nil, explain(err)
	}
	return e.output, e.issued, nil
}

func (e *execution) functions() template.FuncMap {
	return template.FuncMap{
		"nic":                     e.nicName,
		"mac":                     e.mac,
		"ip":                      e.ip,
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

func (e *execution) nameservers(name string) (string, error) {
	subnet, err := e.source.Subnet(name)
	servers := make([]string, len(subnet.Nameservers))
	for i, server := range subnet.Nameservers {
		servers[i] = `"` + server.String() + `"`
	}
	return "[" + strings.Join(servers, ", ") + "]", err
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

var (
	templateError = regexp.MustCompile(`(?s)^template: [^:]*:(\d+)(?::\d+)?: ` +
		`(?:executing ".*?" at <(.*?)>: )?(?:error calling \w+: )?(.*)$`)
	functionNames = strings.Join(slices.Sorted(maps.Keys(new(execution).functions())), ", ")
)

// TemplateError is a mistake at one line of a template's text.
type TemplateError struct {
	Line  int
	Cause string
}

func (e *TemplateError) Error() string { return fmt.Sprintf("template line %d: %s", e.Line, e.Cause) }

// explain rewrites text/template's errors for the template's author.
func explain(err error) error {
	var limit limitError
	if errors.As(err, &limit) {
		return limit
	}
	parts := templateError.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	line, action, cause := parts[1], parts[2], parts[3]
	switch {
	case strings.HasPrefix(cause, "function ") && strings.HasSuffix(cause, "not defined"):
		cause += "; the functions are " + functionNames
	case strings.HasPrefix(cause, "map has no entry"):
		cause = "a template has no fields; use the functions " + functionNames
	}
	if action != "" {
		cause = "{{" + action + "}}: " + cause
	}
	number, errNumber := strconv.Atoi(line)
	if errNumber != nil {
		return err
	}
	return &TemplateError{Line: number, Cause: cause}
}
