package ipam

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
)

// search is the catalog's Finder for host networks.
func (s *Service) search(ctx context.Context, text string) ([]*catalog.Match, error) {
	return view(ctx, s, func(r store.Reader) ([]*catalog.Match, error) {
		text = searchText(text)
		l, err := readLayout(r)
		if err != nil {
			return nil, err
		}
		finders := []func(store.Reader, string) ([]*catalog.Match, error){findNames, findMACs, findAddressParts}
		if _, err := address.Parse(text); err == nil {
			finders = []func(store.Reader, string) ([]*catalog.Match, error){l.findAddress}
		}
		matches := []*catalog.Match{}
		for _, find := range finders {
			found, err := find(r, text)
			if err != nil {
				return nil, err
			}
			matches = append(matches, found...)
		}
		return matches[:min(len(matches), catalog.MostMatches)], nil
	})
}

// findAddress returns an address's holders, and then the Subnets that it lies in.
func (l *layout) findAddress(r store.Reader, text string) (matches []*catalog.Match, err error) {
	addr := netip.MustParseAddr(text)
	held, err := store.Get[HeldAddress](r, sortable(addr))
	if held != nil {
		matches = held.matches()
	}
	for _, s := range l.subnets {
		var role string
		switch {
		case !s.CIDR.Contains(addr):
			continue
		case addr == s.Gateway:
			role = "is its gateway"
		case slices.Contains(s.Nameservers, addr):
			role = "is one of its name servers"
		case held != nil && held.Subnet == s.ID:
			role = "is held from it"
		case held == nil && s.Pool.Contains(addr):
			role = "is free in it"
		default:
			role = "is in its network, and not given out by it"
		}
		matches = append(matches, &catalog.Match{Ref: refOf(kindSubnet, s.ID), Detail: text + " " + role})
	}
	return matches, err
}

func (a *HeldAddress) matches() (matches []*catalog.Match) {
	if a.Host != "" {
		matches = append(matches, &catalog.Match{Ref: refOf(kindHost, a.Host), Detail: "holds " + a.Address})
	}
	if a.Plan != "" {
		matches = append(matches, &catalog.Match{Ref: catalog.Ref{Kind: "AvailabilityPlan", Name: a.Plan}, Detail: "moves " + a.Address})
	}
	if a.IPaddr != "" {
		matches = append(matches, &catalog.Match{Ref: refOf(kindIPaddr, a.IPaddr), Detail: "reserves " + a.Address})
	}
	return matches
}

func findAddressParts(r store.Reader, text string) (matches []*catalog.Match, err error) {
	if !strings.ContainsAny(text, ".:") {
		return nil, nil
	}
	held, err := store.Find[HeldAddress](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("instr(address, ?)", text).Order("id").Limit(catalog.MostMatches)
	})
	for _, a := range held {
		matches = append(matches, a.matches()...)
	}
	return matches, err
}

func findMACs(r store.Reader, text string) (matches []*catalog.Match, err error) {
	mac := macText(text)
	hosts, err := store.Find[hostRow](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("instr(aliases, ?)", mac).Order("id").Limit(catalog.MostMatches)
	})
	for _, h := range hosts {
		if i := slices.IndexFunc(h.Spec.NICs, func(nic NIC) bool { return strings.Contains(nic.MAC, mac) }); i >= 0 {
			matches = append(matches, &catalog.Match{Ref: refOf(kindHost, h.ID), Detail: fmt.Sprintf("has %s on %s", h.Spec.NICs[i].MAC, h.Spec.NICs[i].Name)})
		}
	}
	return matches, err
}

// findNames puts the shortest names of each kind first, and so an exact one.
func findNames(r store.Reader, text string) (matches []*catalog.Match, err error) {
	for _, kind := range []struct{ name, table, detail string }{
		{kindSubnet, SubnetsTable, "spec ->> 'cidr'"},
		{kindPool, PoolsTable, "spec ->> 'cidr'"},
		{kindTemplate, TemplatesTable, "''"},
		{kindHost, HostsTable, "''"},
		{kindIPaddr, IPaddrsTable, "address"},
	} {
		var rows []struct{ ID, Detail string }
		err := r.DB().Table(kind.table).Select("id, "+kind.detail+" AS detail").Where("instr(name, @text) OR id = @text", map[string]any{"text": text}).
			Order("length(name), id").Limit(catalog.MostMatches).Scan(&rows).Error
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			matches = append(matches, &catalog.Match{Ref: refOf(kind.name, row.ID), Detail: row.Detail})
		}
	}
	return matches, nil
}

// searchText spells what someone looks for as it is stored.
func searchText(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	bare, _, _ := strings.Cut(text, "/")
	if addr, err := address.Parse(bare); err == nil {
		return addr.String()
	}
	return text
}

// macText spells a MAC, or part of one, as it is stored. Text that cannot be one matches no alias.
func macText(text string) string {
	if mac, err := address.ParseMAC(text); err == nil {
		return mac
	}
	if text = strings.ReplaceAll(text, "-", ":"); strings.Contains(text, ":") {
		return text
	}
	return "\n"
}
