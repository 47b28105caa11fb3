package dns

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"holdfast/backend/failover/driver"
)

// stamp is the TXT record beside a name, which says what last pointed it. Its text is a stored format.
type stamp struct {
	name    string
	records []dns.RR
	plan    string
	epoch   uint64
}

const stampFormat = "plan=%s epoch=%d"

func (s server) readStamp(ctx context.Context, name string) (found stamp, err error) {
	found.name = "_holdfast." + name
	records, err := s.lookUp(ctx, found.name, dns.TypeTXT)
	for _, record := range records {
		text, isText := record.(*dns.TXT)
		if !isText {
			continue
		}
		// Any other text is a wildcard's.
		if _, err := fmt.Sscanf(strings.Join(text.Txt, ""), stampFormat, &found.plan, &found.epoch); err == nil {
			found.records = append(found.records, record)
		}
	}
	return found, err
}

func (s server) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	name := dns.CanonicalName(call.Resource)
	if !dns.IsSubDomain(s.zone, name) {
		return driver.Answer{}, fmt.Errorf("%s is not in the zone %s; give the whole name", name, s.zone)
	}
	last, err := s.readStamp(ctx, name)
	switch {
	case err != nil:
	case last.plan != "" && last.plan != call.Plan && call.Plan != "":
		err = fmt.Errorf("plan %s points %s; if that plan is gone, delete the TXT record %s", last.plan, name, last.name)
	case call.Action == driver.Observe:
		return s.observe(ctx, name, last, call)
	case call.Action != driver.Point:
		err = driver.Unsupported(call)
	case last.epoch > call.Epoch:
		err = fmt.Errorf("%s holds the newer epoch %d", last.name, last.epoch)
	default:
		err = s.point(ctx, name, last, call)
	}
	return driver.Answer{}, err
}

func (s server) observe(ctx context.Context, name string, last stamp, call driver.Call) (driver.Answer, error) {
	var held []netip.Addr
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		records, err := s.lookUp(ctx, name, kind)
		if err != nil {
			return driver.Answer{}, err
		}
		for _, record := range records {
			held = append(held, addressIn(record))
		}
	}
	slices.SortFunc(held, netip.Addr.Compare)
	answer := driver.Answer{State: driver.Pointed, Epoch: last.epoch, Detail: fmt.Sprint(name, " is ", held)}
	for site, list := range call.Params.BySite(addresses) {
		if slices.Equal(parse(list), held) {
			answer.Site = site
		}
	}
	return answer.Despite(s.mayUpdate(ctx, name, last.name)), nil
}

// mayUpdate tries the key on the name itself, as a server may allow it only some names and types.
// The update deletes records that nobody has, and so changes nothing.
func (s server) mayUpdate(ctx context.Context, name, stampName string) error {
	update := new(dns.Msg).SetUpdate(s.zone)
	update.Remove([]dns.RR{
		&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA}, A: net.IPv4bcast},
		&dns.AAAA{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeAAAA}, AAAA: net.IPv6linklocalallnodes},
		&dns.TXT{Hdr: dns.RR_Header{Name: stampName, Rrtype: dns.TypeTXT}, Txt: []string{"none"}},
	})
	if err := s.update(ctx, update); err != nil {
		return fmt.Errorf("the A and AAAA records of %s and the TXT record %s must be open to updates: %w",
			name, stampName, err)
	}
	return nil
}

// point is one update, so the name is never without an address.
// It holds only if the stamp is still the one that was read.
func (s server) point(ctx context.Context, name string, last stamp, call driver.Call) error {
	wanted := parse(call.Params.BySite(addresses)[call.Site])
	if len(wanted) == 0 {
		return fmt.Errorf("params.addresses has nothing for site %s", call.Site)
	}
	seconds, _ := strconv.Atoi(call.Params.Text(ttl))
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: uint32(seconds)}
	}
	text := fmt.Sprintf(stampFormat, call.Plan, call.Epoch)
	newStamp := &dns.TXT{Hdr: header(last.name, dns.TypeTXT), Txt: []string{text}}
	next := []dns.RR{newStamp}
	update := new(dns.Msg).SetUpdate(s.zone)
	if len(last.records) == 0 {
		update.RRsetNotUsed(next)
	} else {
		update.Used(last.records)
	}
	update.RemoveRRset([]dns.RR{
		newStamp, &dns.A{Hdr: header(name, dns.TypeA)}, &dns.AAAA{Hdr: header(name, dns.TypeAAAA)},
	})
	for _, address := range wanted {
		if address.Is4() {
			next = append(next, &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()})
		} else {
			next = append(next, &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()})
		}
	}
	update.Insert(next)
	return s.update(ctx, update)
}
