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

// IsAdopted reports whether Holdfast made the IPaddr for an address that its host had when it joined.
func (r *IPaddr) IsAdopted() bool { return r.Labels[spec.SourceLabel] == spec.SourceAdopted }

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

// Pins finds IPaddrs, by their ids or by the hosts that they point at. It sees its transaction's changes, which a query
// would miss.
type Pins struct {
	tx      *store.Tx
	changed map[string]*IPaddr // nil for one that is deleted
	// byTarget holds the ids of those that were put, by each Target that they have had.
	byTarget map[string][]string
}

// NewPins returns a transaction's pins.
func NewPins(tx *store.Tx) *Pins {
	return &Pins{tx: tx, changed: map[string]*IPaddr{}, byTarget: map[string][]string{}}
}

// Get returns an IPaddr, or nil.
func (p *Pins) Get(id string) *IPaddr {
	if id == "" {
		return nil
	}
	row, err := store.Get[IPaddr](p.tx, id)
	p.tx.Fail(err)
	return row
}

// Newest returns what the transaction has made of an IPaddr that was read as stored. That is nil if it has deleted it.
func (p *Pins) Newest(id string, stored *IPaddr) *IPaddr {
	if row, changed := p.changed[id]; changed {
		return row
	}
	return stored
}

// Put writes an IPaddr.
func (p *Pins) Put(row *IPaddr) {
	p.changed[row.ID] = row
	p.byTarget[row.Target] = append(p.byTarget[row.Target], row.ID)
	p.tx.Insert(row)
}

// Delete removes an IPaddr.
func (p *Pins) Delete(row *IPaddr) {
	p.changed[row.ID] = nil
	p.tx.Delete(row)
}

// OfHost returns the IPaddrs that point at one host.
func (p *Pins) OfHost(h *Host) []*IPaddr { return p.OfHosts([]*Host{h})[h.ID] }

// OfHosts returns the IPaddrs that point at each of the hosts, by the host's id.
func (p *Pins) OfHosts(hosts []*Host) map[string][]*IPaddr {
	if len(p.changed) == 0 && !p.anyStored() {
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
	for target := range hostsAt {
		for _, id := range p.byTarget[target] {
			all[id] = nil
		}
	}
	pins := map[string][]*IPaddr{}
	for _, id := range slices.Sorted(maps.Keys(all)) {
		row := p.Newest(id, all[id])
		if row == nil {
			continue
		}
		for _, host := range hostsAt[row.Target] {
			pins[host] = append(pins[host], row)
		}
	}
	return pins
}

func (p *Pins) anyStored() bool {
	var ids []string
	p.tx.Fail(p.tx.DB().Table(IPaddrsTable).Where("target != ''").Limit(1).Pluck("id", &ids).Error)
	return len(ids) > 0
}
