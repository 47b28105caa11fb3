package aws

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/record"
)

// recordSet has its fields in the order that Route 53 wants.
type recordSet struct {
	Name          string
	Type          string
	SetIdentifier string `xml:",omitempty"`
	Weight        string `xml:",omitempty"`
	TTL           string
	Records       []resourceRecord `xml:"ResourceRecords>ResourceRecord"`
}

type resourceRecord struct{ Value string }

type change struct {
	Action string
	Set    recordSet `xml:"ResourceRecordSet"`
}

// hostedName is a name in a hosted zone, as it was last read.
type hostedName struct {
	account
	zone, name string
	// sets holds its A and AAAA records, and its stamp.
	sets  []recordSet
	stamp record.Stamp
}

func (h *hostedName) path() string { return "/2013-04-01/hostedzone/" + h.zone + "/rrset" }

func (a account) callRecord(ctx context.Context, call driver.Call) (driver.Answer, error) {
	name := strings.ToLower(strings.TrimSuffix(call.Resource, ".")) + "."
	h := &hostedName{account: a, zone: call.Params.Text(zone), name: name}
	if err := h.read(ctx); err != nil {
		return driver.Answer{}, err
	}
	if err := h.stamp.Admits(name, call); err != nil {
		return driver.Answer{Epoch: h.stamp.Epoch}, err
	}
	if call.Action == driver.Point {
		return driver.Answer{}, h.point(ctx, call)
	}
	var held []netip.Addr
	for _, set := range h.sets {
		for _, one := range set.Records {
			if set.Type != "TXT" {
				held = append(held, record.Parse(one.Value)...)
			}
		}
	}
	return record.Observed(name, held, h.stamp, call).Despite(h.mayChange(ctx)), nil
}

func (h *hostedName) read(ctx context.Context) error {
	own, err := h.list(ctx, h.name)
	if err != nil {
		return err
	}
	for _, set := range own {
		isAddress := set.Type == "A" || set.Type == "AAAA"
		if set.Type == "CNAME" || isAddress && (set.SetIdentifier != "" || len(set.Records) == 0) {
			return fmt.Errorf("%s is an alias or has a routing policy; Holdfast needs a name with plain records", h.name)
		}
		if isAddress {
			h.sets = append(h.sets, set)
		}
	}
	beside, err := h.list(ctx, record.StampName(h.name))
	for _, set := range beside {
		if set.Type == "TXT" && len(set.Records) > 0 {
			h.stamp, _ = record.ParseStamp(strings.Trim(set.Records[0].Value, `"`))
			h.sets = append(h.sets, set)
		}
	}
	return err
}

// list returns one name's sets. Route 53 lists from that name on, so they are on the first page.
func (h *hostedName) list(ctx context.Context, name string) (sets []recordSet, _ error) {
	var page struct {
		Sets []recordSet `xml:"ResourceRecordSets>ResourceRecordSet"`
	}
	query := url.Values{"name": {name}, "maxitems": {"100"}}
	err := h.send(ctx, request{service: "route53", method: http.MethodGet, path: h.path() + "?" + query.Encode()}, &page)
	for _, set := range page.Sets {
		if strings.EqualFold(set.Name, name) {
			sets = append(sets, set)
		}
	}
	return sets, err
}

func (h *hostedName) change(ctx context.Context, changes []change) error {
	body, err := xml.Marshal(struct {
		XMLName xml.Name `xml:"https://route53.amazonaws.com/doc/2013-04-01/ ChangeResourceRecordSetsRequest"`
		Changes []change `xml:"ChangeBatch>Changes>Change"`
	}{Changes: changes})
	if err != nil {
		return err
	}
	return h.send(ctx, request{
		service: "route53", method: http.MethodPost, path: h.path(), contentType: "application/xml", body: string(body),
	}, nil)
}

// point is one change, so the name is never without an address. It deletes the very stamp that it has read,
// and no two stamps are alike, so it fails if another change has come first.
func (h *hostedName) point(ctx context.Context, call driver.Call) error {
	wanted, err := record.Wanted(call)
	if err != nil {
		return err
	}
	ttl, stamp := call.Params.Text(record.TTL), record.Stamp{Plan: call.Plan, Epoch: call.Epoch}
	v4, v6 := recordSet{Name: h.name, Type: "A", TTL: ttl}, recordSet{Name: h.name, Type: "AAAA", TTL: ttl}
	for _, address := range wanted {
		if address.Is4() {
			v4.Records = append(v4.Records, resourceRecord{address.String()})
		} else {
			v6.Records = append(v6.Records, resourceRecord{address.String()})
		}
	}
	var changes []change
	for _, set := range h.sets {
		isReplaced := set.Type == v4.Type && v4.Records != nil || set.Type == v6.Type && v6.Records != nil
		if !isReplaced {
			changes = append(changes, change{"DELETE", set})
		}
	}
	text := strconv.Quote(stamp.String() + " change=" + rand.Text()[:8])
	changes = append(changes, change{"CREATE", recordSet{
		Name: record.StampName(h.name), Type: "TXT", TTL: ttl, Records: []resourceRecord{{text}},
	}})
	for _, set := range []recordSet{v4, v6} {
		if set.Records != nil {
			changes = append(changes, change{"UPSERT", set})
		}
	}
	return h.change(ctx, changes)
}

// mayChange tries the policy and the zone on a change that must fail, as Route 53 has no dry run:
// it deletes weighted records that nobody has.
func (h *hostedName) mayChange(ctx context.Context) error {
	absent := func(name, kind, value string) change {
		return change{"DELETE", recordSet{
			Name: name, Type: kind, SetIdentifier: "holdfast-check", Weight: "0", TTL: "0", Records: []resourceRecord{{value}},
		}}
	}
	err := h.change(ctx, []change{
		absent(h.name, "A", "255.255.255.255"), absent(record.StampName(h.name), "TXT", `"none"`),
	})
	if isForbidden(err) {
		return fmt.Errorf("its policy must allow route53:ChangeResourceRecordSets: %w", err)
	}
	if err != nil && strings.Contains(err.Error(), "is not permitted in zone") {
		return fmt.Errorf("%s is not in the hosted zone %s", h.name, h.zone)
	}
	return nil
}
