package state

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
)

// IPaddr is an IPaddr's document, and the address that it holds.
type IPaddr struct {
	Stored[spec.IPaddr]
	Address string
	// Target is a host's id, or its namespace and one of its aliases. It is empty for a mere reservation.
	Target string
}

// TableName implements store.Model.
func (IPaddr) TableName() string { return IPaddrsTable }

// Addr returns the address that the IPaddr holds, or the zero value if it is new.
func (r *IPaddr) Addr() netip.Addr {
	if r.Address == "" {
		return netip.Addr{}
	}
	return netip.MustParseAddr(r.Address)
}

// DeclaredTarget works out the Target from the document.
func (r *IPaddr) DeclaredTarget() string {
	switch {
	case r.Spec.Host != "":
		return spec.ID(r.Namespace, r.Spec.Host)
	case r.Spec.MAC != "" && !strings.HasPrefix(r.Spec.MAC, spec.VirtualMAC):
		return spec.ID(r.Namespace, r.Spec.MAC)
	case r.Labels[spec.HostUIDLabel] != "":
		return spec.ID(r.Namespace, uidAlias(r.Labels[spec.HostUIDLabel]))
	}
	return ""
}

// ReadIPaddrs returns, by id, those of the IPaddrs that exist.
func ReadIPaddrs(r store.Reader, ids []string) (map[string]*IPaddr, error) {
	rows, err := FindIn[IPaddr](r, "id", ids)
	return lists.Index(rows, func(row *IPaddr) string { return row.ID }), err
}

// Pins finds the IPaddrs that point at hosts. It includes those that its transaction has put, which a query would miss.
type Pins struct {
	tx  *store.Tx
	put map[string]*IPaddr
}

// NewPins returns a transaction's pins.
func NewPins(tx *store.Tx) *Pins { return &Pins{tx: tx, put: map[string]*IPaddr{}} }

// Put writes an IPaddr.
func (p *Pins) Put(row *IPaddr) {
	p.put[row.ID] = row
	p.tx.Insert(row)
}

// OfHost returns the IPaddrs that point at one host.
func (p *Pins) OfHost(h *Host) []*IPaddr { return p.OfHosts([]*Host{h})[h.ID] }

// OfHosts returns the IPaddrs that point at each of the hosts, by the host's id.
func (p *Pins) OfHosts(hosts []*Host) map[string][]*IPaddr {
	if len(p.put) == 0 && !p.anyStored() {
		return nil
	}
	hostsAt := map[string][]string{}
	for _, h := range hosts {
		for _, target := range h.Targets() {
			hostsAt[target] = append(hostsAt[target], h.ID)
		}
	}
	// The first condition lets SQLite use the partial index.
	stored, err := FindIn[IPaddr](p.tx, "target != '' AND target", slices.Collect(maps.Keys(hostsAt)))
	p.tx.Fail(err)
	all := lists.Index(stored, func(row *IPaddr) string { return row.ID })
	maps.Copy(all, p.put)
	pins := map[string][]*IPaddr{}
	for _, row := range all {
		for _, id := range hostsAt[row.Target] {
			pins[id] = append(pins[id], row)
		}
	}
	return pins
}

func (p *Pins) anyStored() bool {
	var ids []string
	p.tx.Fail(p.tx.DB().Table(IPaddrsTable).Where("target != ''").Limit(1).Pluck("id", &ids).Error)
	return len(ids) > 0
}
