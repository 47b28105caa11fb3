// Package record has what the drivers share that point a DNS name at the owner.
package record

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/failover/driver"
)

// IsName checks a domain name.
var IsName = driver.Matches(`[\w-]{1,63}(\.[\w-]{1,63})*\.?`, "must be a domain name")

// The resource and the params of a binding.
var (
	Name = &driver.Field{
		Name: "resource", Help: "the whole name, such as db.example.com", Required: true, Check: IsName,
	}
	Addresses = driver.Field{
		Name: "addresses", Help: "each site's address, or a list of them",
		Required: true, Shape: driver.BySite, Check: checkAddresses,
	}
	TTL = driver.Field{
		Name: "ttl", Help: "the record's time to live in seconds", Default: "5", Check: driver.Between(0, 86400),
	}
)

func checkAddresses(text string) error {
	written := len(driver.Split(text))
	if written == 0 || len(Parse(text)) < written {
		return errors.New("must be IPv4 or IPv6 addresses")
	}
	return nil
}

// Parse returns the addresses in a list, in order.
func Parse(list string) (all []netip.Addr) {
	for _, text := range driver.Split(list) {
		if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
			all = append(all, address.Unmap())
		}
	}
	slices.SortFunc(all, netip.Addr.Compare)
	return all
}

// Locate takes a name for the same thing through whichever server.
func Locate(binding driver.Call) []driver.Location {
	return []driver.Location{{Family: "dns", Part: driver.PartOf(binding.Resource)}}
}

// Wanted returns the addresses of the call's site.
func Wanted(call driver.Call) ([]netip.Addr, error) {
	wanted := Parse(call.Params.BySite(Addresses)[call.Site])
	if len(wanted) == 0 {
		return nil, fmt.Errorf("params.addresses has nothing for site %s", call.Site)
	}
	return wanted, nil
}

// Observed returns what it shows that a name has some addresses.
func Observed(name string, held []netip.Addr, last Stamp, call driver.Call) driver.Answer {
	slices.SortFunc(held, netip.Addr.Compare)
	answer := driver.Answer{State: driver.Pointed, Epoch: last.Epoch, Detail: fmt.Sprint(name, " is ", held)}
	for site, list := range call.Params.BySite(Addresses) {
		if slices.Equal(Parse(list), held) {
			answer.Site = site
		}
	}
	return answer
}

// Stamp is the TXT record beside a name, which says what last pointed it. Its text is a stored format.
type Stamp struct {
	Plan  string
	Epoch uint64
}

const stampFormat = "plan=%s epoch=%d"

// StampName returns the name of a name's stamp.
func StampName(name string) string { return "_holdfast." + name }

// ParseStamp reports false for any other text.
func ParseStamp(text string) (s Stamp, ok bool) {
	_, err := fmt.Sscanf(text, stampFormat, &s.Plan, &s.Epoch)
	return s, err == nil
}

func (s Stamp) String() string { return fmt.Sprintf(stampFormat, s.Plan, s.Epoch) }

// Admits says why a call may not go ahead on a name that has this stamp, or returns nil.
func (s Stamp) Admits(name string, call driver.Call) error {
	switch {
	case s.Plan != "" && s.Plan != call.Plan && call.Plan != "":
		return fmt.Errorf("plan %s points %s; if that plan is gone, delete the TXT record %s", s.Plan, name, StampName(name))
	case call.Action == driver.Observe:
		return nil
	case call.Action != driver.Point:
		return driver.Unsupported(call)
	case s.Epoch > call.Epoch:
		return fmt.Errorf("%s holds the newer epoch %d", StampName(name), s.Epoch)
	}
	return nil
}
