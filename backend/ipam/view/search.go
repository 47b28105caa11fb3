package view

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
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Search finds an address, a MAC or a name, or part of one.
func Search(ctx context.Context, st *store.Store, text string) ([]*catalog.Match, error) {
	return Read(ctx, st, func(r store.Reader) ([]*catalog.Match, error) {
		text = searchText(text)
		finders := []func(store.Reader, string) ([]*catalog.Match, error){findNames, findMACs, findAddressParts}
		if _, err := address.Parse(text); err == nil {
			finders = []func(store.Reader, string) ([]*catalog.Match, error){findAddress}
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
func findAddress(r store.Reader, text string) (matches []*catalog.Match, err error) {
	l, err := layout.Read(r)
	if err != nil {
		return nil, err
	}
	addr := netip.MustParseAddr(text)
	held, err := store.Get[allocator.HeldAddress](r, allocator.HeldID(addr))
	if held != nil {
		matches = holdersOf(held)
	}
	for _, s := range l.Subnets {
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
		matches = append(matches, &catalog.Match{Ref: spec.Ref(spec.KindSubnet, s.ID), Detail: text + " " + role})
	}
	return matches, err
}

func holdersOf(a *allocator.HeldAddress) (matches []*catalog.Match) {
	if a.Host != "" {
		matches = append(matches, &catalog.Match{Ref: spec.Ref(spec.KindHost, a.Host), Detail: "holds " + a.Address})
	}
	if a.Plan != "" {
		matches = append(matches,
			&catalog.Match{Ref: catalog.Ref{Kind: "AvailabilityPlan", Name: a.Plan}, Detail: "moves " + a.Address})
	}
	if a.IPaddr != "" {
		matches = append(matches, &catalog.Match{Ref: spec.Ref(spec.KindIPaddr, a.IPaddr), Detail: "reserves " + a.Address})
	}
	return matches
}

func findAddressParts(r store.Reader, text string) (matches []*catalog.Match, err error) {
	if !strings.ContainsAny(text, ".:") {
		return nil, nil
	}
	held, err := store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("instr(address, ?)", text).Order("id").Limit(catalog.MostMatches)
	})
	for _, a := range held {
		matches = append(matches, holdersOf(a)...)
	}
	return matches, err
}

func findMACs(r store.Reader, text string) (matches []*catalog.Match, err error) {
	mac := macText(text)
	hosts, err := store.Find[state.HostRow](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("instr(aliases, ?)", mac).Order("id").Limit(catalog.MostMatches)
	})
	for _, h := range hosts {
		if i := slices.IndexFunc(h.Spec.NICs, func(nic wire.NIC) bool { return strings.Contains(nic.MAC, mac) }); i >= 0 {
			matches = append(matches,
				&catalog.Match{
					Ref:    spec.Ref(spec.KindHost, h.ID),
					Detail: fmt.Sprintf("has %s on %s", h.Spec.NICs[i].MAC, h.Spec.NICs[i].Name),
				})
		}
	}
	return matches, err
}

// findNames puts the shortest names of each kind first, and so an exact one.
func findNames(r store.Reader, text string) (matches []*catalog.Match, err error) {
	for _, kind := range []struct{ name, table, detail string }{
		{spec.KindSubnet, state.SubnetsTable, "spec ->> 'cidr'"},
		{spec.KindPool, state.PoolsTable, "spec ->> 'cidr'"},
		{spec.KindTemplate, state.TemplatesTable, "''"},
		{spec.KindHost, state.HostsTable, "''"},
		{spec.KindIPaddr, state.IPaddrsTable, "address"},
	} {
		var rows []struct{ ID, Detail string }
		err := r.DB().Table(kind.table).Select("id, "+kind.detail+" AS detail").Where("instr(name, @text) OR id = @text",
			map[string]any{"text": text}).
			Order("length(name), id").Limit(catalog.MostMatches).Scan(&rows).Error
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			matches = append(matches, &catalog.Match{Ref: spec.Ref(kind.name, row.ID), Detail: row.Detail})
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
	text = strings.ReplaceAll(text, "-", ":")
	if strings.Contains(text, ":") {
		return text
	}
	return "\n"
}
