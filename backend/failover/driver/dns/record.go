package dns

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/record"
)

// stamp is a name's stamp, with the records that it was read from.
type stamp struct {
	record.Stamp
	name    string
	records []dns.RR
}

func (s server) readStamp(ctx context.Context, name string) (found stamp, err error) {
	found.name = record.StampName(name)
	records, err := s.lookUp(ctx, found.name, dns.TypeTXT)
	for _, rr := range records {
		text, isText := rr.(*dns.TXT)
		if !isText {
			continue
		}
		// Any other text is a wildcard's.
		if parsed, ok := record.ParseStamp(strings.Join(text.Txt, "")); ok {
			found.Stamp = parsed
			found.records = append(found.records, rr)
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
	if err != nil {
		return driver.Answer{}, err
	}
	if err := last.Admits(name, call); err != nil {
		return driver.Answer{}, err
	}
	if call.Action == driver.Observe {
		return s.observe(ctx, name, last, call)
	}
	return driver.Answer{}, s.point(ctx, name, last, call)
}

func (s server) observe(ctx context.Context, name string, last stamp, call driver.Call) (driver.Answer, error) {
	var held []netip.Addr
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		records, err := s.lookUp(ctx, name, kind)
		if err != nil {
			return driver.Answer{}, err
		}
		for _, rr := range records {
			held = append(held, addressIn(rr))
		}
	}
	return record.Observed(name, held, last.Stamp, call).Despite(s.mayUpdate(ctx, name, last.name)), nil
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
	wanted, err := record.Wanted(call)
	if err != nil {
		return err
	}
	seconds, _ := strconv.Atoi(call.Params.Text(record.TTL))
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: uint32(seconds)}
	}
	text := record.Stamp{Plan: call.Plan, Epoch: call.Epoch}.String()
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
