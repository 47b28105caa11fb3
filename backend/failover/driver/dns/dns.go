// Package dns points a name at the owner, with dynamic updates (RFC 2136).
package dns

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/record"
)

// Type is the controller type "dns".
var Type = driver.Type{
	Name: "dns", Help: "The primary server of a zone, which takes dynamic updates.",
	Connection: []driver.Field{
		{
			Name: "address", Help: "the server's address; the port is 53 unless you add one",
			Required: true, Check: driver.IsAddress,
		},
		{Name: "zone", Help: "the zone, such as example.com", Required: true, Check: record.IsName},
	},
	AuthMethods: []driver.AuthMethod{{Name: "tsig", Secrets: []string{"secret"}, Config: []driver.Field{
		{Name: "key_name", Help: "the key's name", Required: true, Check: record.IsName},
		{
			Name: "algorithm", Help: "the key's algorithm", Default: "hmac-sha256",
			Choices: []string{"hmac-sha256", "hmac-sha384", "hmac-sha512", "hmac-sha1"},
		},
	}}, driver.NoAuth},
	Offers: []driver.Offer{{
		Capability: driver.CapabilityFor("record", driver.RoleService),
		Help: "Replaces a name's A and AAAA records in one update, " +
			"which the server refuses if a newer epoch has come first.",
		Resource: record.Name,
		Params:   []driver.Field{record.Addresses, record.TTL},
	}},
	Locate: func(_ map[string]string, binding driver.Call) []driver.Location {
		return record.Locate(binding)
	},
	Open: open,
}

type server struct {
	address, zone  string
	key, algorithm string
	secrets        map[string]string
}

func open(settings driver.Settings) (driver.Driver, error) {
	s := server{
		address: driver.WithPort(settings.Connection["address"], "53"),
		zone:    dns.CanonicalName(settings.Connection["zone"]),
	}
	if settings.AuthMethod == "tsig" {
		s.key, s.algorithm = dns.CanonicalName(settings.Auth["key_name"]), dns.Fqdn(settings.Auth["algorithm"])
		s.secrets = map[string]string{s.key: settings.Secrets["secret"].Reveal()}
		if _, err := base64.StdEncoding.DecodeString(s.secrets[s.key]); err != nil {
			return nil, driver.Denied("the key's secret is not in base64")
		}
	}
	return s, nil
}

func (s server) sign(message *dns.Msg) *dns.Msg {
	if s.key != "" {
		message.SetTsig(s.key, s.algorithm, 300, time.Now().Unix())
	}
	return message
}

// exchange uses TCP, so that a refused connection shows at once, and no update is sent twice.
func (s server) exchange(ctx context.Context, message *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: "tcp", TsigSecret: s.secrets, Timeout: time.Hour} // the context's deadline comes first
	conn, err := client.DialContext(ctx, s.address)
	if err != nil {
		return nil, driver.Unreachable(s.address, err)
	}
	defer conn.Close()
	reply, _, err := client.ExchangeWithConnContext(ctx, s.sign(message), conn)
	switch {
	case reply != nil && (reply.Rcode == dns.RcodeNotAuth || reply.Rcode == dns.RcodeRefused):
		return nil, s.refusal(message, reply)
	case err != nil:
		return nil, driver.Unanswered(s.address, err)
	case s.key != "" && reply.IsTsig() == nil:
		return nil, fmt.Errorf("%w: %s did not sign its answer", driver.ErrUnanswered, s.address)
	}
	return reply, nil
}

// refusal tells a wrong key from a wrong zone.
func (s server) refusal(message, reply *dns.Msg) error {
	if signature := reply.IsTsig(); signature != nil && signature.Error != 0 {
		return driver.Denied("%s does not accept the key: %s", s.address, dns.RcodeToString[int(signature.Error)])
	}
	code := dns.RcodeToString[reply.Rcode]
	if message.Opcode == dns.OpcodeQuery {
		return fmt.Errorf("%s does not serve the zone %s: %s; check the address and the zone", s.address, s.zone, code)
	}
	return driver.Denied("%s does not let the key update %s: %s", s.address, s.zone, code)
}

func (s server) lookUp(ctx context.Context, name string, kind uint16) ([]dns.RR, error) {
	question := new(dns.Msg).SetQuestion(name, kind)
	question.RecursionDesired = false
	reply, err := s.exchange(ctx, question)
	if err != nil {
		return nil, err
	}
	if !reply.Authoritative || reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("%s has no authoritative answer for %s: %s", s.address, name, dns.RcodeToString[reply.Rcode])
	}
	for _, rr := range reply.Answer {
		if rr.Header().Rrtype == dns.TypeCNAME {
			return nil, fmt.Errorf("%s is an alias, and so can have no address; delete its CNAME record", name)
		}
	}
	return reply.Answer, nil
}

// Validate tries the key on an update that changes nothing.
func (s server) Validate(ctx context.Context) (driver.Validation, error) {
	start, err := s.lookUp(ctx, s.zone, dns.TypeSOA)
	if err != nil {
		return driver.Validation{}, err
	}
	if len(start) == 0 {
		return driver.Validation{}, fmt.Errorf("%s is not a zone at %s; name the zone, not the record", s.zone, s.address)
	}
	return driver.Validation{}, s.update(ctx, new(dns.Msg).SetUpdate(s.zone))
}

func (s server) update(ctx context.Context, update *dns.Msg) error {
	reply, err := s.exchange(ctx, update)
	switch {
	case err != nil, reply.Rcode == dns.RcodeSuccess:
		return err
	case reply.Rcode == dns.RcodeNXRrset, reply.Rcode == dns.RcodeYXRrset:
		return fmt.Errorf("%s refused the update, as another came first", s.address)
	}
	return fmt.Errorf("%s refused the update: %s", s.address, dns.RcodeToString[reply.Rcode])
}

// Resources lists the names that have an address, if the key may transfer the zone.
func (s server) Resources(ctx context.Context) (found []driver.Discovered, err error) {
	conn, err := (&dns.Client{Net: "tcp"}).DialContext(ctx, s.address)
	if err != nil {
		return nil, driver.Unreachable(s.address, err)
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	transfer := &dns.Transfer{Conn: conn, TsigSecret: s.secrets}
	parts, err := transfer.In(s.sign(new(dns.Msg).SetAxfr(s.zone)), s.address)
	if err != nil {
		return nil, driver.Unanswered(s.address, err)
	}
	for part := range parts {
		if part.Error != nil {
			err = fmt.Errorf("%w, as the server does not transfer the zone", driver.ErrNoDiscovery)
		}
		for _, rr := range part.RR {
			name := strings.TrimSuffix(rr.Header().Name, ".")
			address := addressIn(rr)
			isListed := len(found) > 0 && found[len(found)-1].ID == name
			if address.IsValid() && !isListed {
				found = append(found, driver.Discovered{ID: name, Name: address.String()})
			}
		}
	}
	return found, err
}

func addressIn(rr dns.RR) (address netip.Addr) {
	switch rr := rr.(type) {
	case *dns.A:
		address, _ = netip.AddrFromSlice(rr.A.To4())
	case *dns.AAAA:
		address, _ = netip.AddrFromSlice(rr.AAAA)
	}
	return address
}
