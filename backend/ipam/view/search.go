package view

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Search finds an address, a MAC or a name, or part of one.
func (v *Hosts) Search(ctx context.Context, text string) ([]*catalog.Match, error) {
	return Read(ctx, v.store, func(r store.Reader) ([]*catalog.Match, error) {
		text = searchText(text)
		hosts := hostSearch{ctx, v.index}
		finders := []func(store.Reader, string) ([]*catalog.Match, error){
			findLayoutNames, hosts.findNames, findIPaddrNames, hosts.findMACs, findAddressParts,
		}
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
	around := lists.Filter(l.Subnets, func(s *layout.Subnet) bool { return s.CIDR.Contains(addr) })
	spaces := append(lists.Map(around, (*layout.Subnet).Space), "")
	slices.Sort(spaces)
	for _, space := range slices.Compact(spaces) {
		held, errHeld := store.Get[allocator.HeldAddress](r, allocator.HeldID(address.Scoped{Space: space, Addr: addr}))
		marks, errMarks := allocator.ReadMarks(r, space, netip.PrefixFrom(addr, addr.BitLen()))
		if errHeld != nil || errMarks != nil {
			return nil, cmp.Or(errHeld, errMarks)
		}
		if held != nil {
			matches = append(matches, holdersOf(held)...)
		}
		for _, mark := range lists.Filter(marks, func(mark *allocator.Mark) bool { return mark.Host != "" }) {
			matches = append(matches,
				&catalog.Match{Ref: spec.Ref(spec.KindHost, mark.Host), Detail: text + " is " + mark.Role()})
		}
		for _, s := range lists.Filter(around, func(s *layout.Subnet) bool { return s.Space() == space }) {
			detail := text + " " + roleIn(l, s, addr, held, marks)
			matches = append(matches, &catalog.Match{Ref: spec.Ref(spec.KindSubnet, s.ID), Detail: detail})
		}
	}
	return matches, nil
}

func roleIn(
	l *layout.Layout, s *layout.Subnet, addr netip.Addr, held *allocator.HeldAddress, marks []*allocator.Mark,
) string {
	withheld := l.Withheld(s)[addr]
	switch {
	case addr == s.Gateway:
		return "is its gateway"
	case slices.Contains(s.Nameservers, addr):
		return "is one of its name servers"
	case held != nil && held.Subnet == s.ID:
		return "is held from it"
	case withheld != "":
		return "is " + withheld
	case held != nil || !s.Pool.Contains(addr),
		slices.ContainsFunc(marks, func(m *allocator.Mark) bool { return m.Host != "" }):
		return "is in its network, and not given out by it"
	case len(marks) > 0 && marks[0].Until.After(time.Now()):
		return "is free in it, and " + marks[0].Role()
	}
	return "is free in it"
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
	if !strings.ContainsAny(text, ".:") || strings.Trim(text, "0123456789abcdef.:") != "" {
		return nil, nil
	}
	held, err := store.Find[allocator.HeldAddress](r, func(db *gorm.DB) *gorm.DB {
		if strings.Contains(text, ":") {
			db = db.Where("id >= '6'") // past IPv4's
		}
		return db.Where("instr(address, ?)", text).Order("id").Limit(catalog.MostMatches)
	})
	for _, a := range held {
		matches = append(matches, holdersOf(a)...)
	}
	return matches, err
}

// hostSearch finds hosts through the index, as SQLite would have to read the whole fleet.
type hostSearch struct {
	ctx   context.Context
	index hostIndex
}

// findNames puts the shortest names first, and so an exact one.
func (s hostSearch) findNames(_ store.Reader, text string) ([]*catalog.Match, error) {
	name := text[strings.LastIndex(text, "/")+1:]
	pieces := piecesOf(name)
	hosts, err := s.index.withTraits(s.ctx, func(summary *bloom) bool { return summary.mayHave(pieces...) },
		func(h *hostTraits) bool { return strings.Contains(h.name, text) || h.id == text })
	slices.SortStableFunc(hosts, func(a, b *hostTraits) int { return len(a.name) - len(b.name) })
	return lists.Map(hosts[:min(len(hosts), catalog.MostMatches)], func(h *hostTraits) *catalog.Match {
		return &catalog.Match{Ref: spec.Ref(spec.KindHost, h.id)}
	}), err
}

func (s hostSearch) findMACs(r store.Reader, text string) (matches []*catalog.Match, err error) {
	macs := macSpellings(text)
	found, err := s.index.withTraits(s.ctx, macTest(macs),
		func(h *hostTraits) bool { return containsAny(h.aliases, macs) })
	if err != nil || len(found) == 0 {
		return nil, err
	}
	ids := lists.Map(found[:min(len(found), catalog.MostMatches)], func(h *hostTraits) string { return h.id })
	hosts, err := store.Find[state.HostRow](r, func(db *gorm.DB) *gorm.DB { return db.Where("id IN ?", ids).Order("id") })
	for _, h := range hosts {
		if i := slices.IndexFunc(h.Spec.NICs, func(nic wire.NIC) bool { return containsAny(nic.MAC, macs) }); i >= 0 {
			matches = append(matches,
				&catalog.Match{
					Ref:    spec.Ref(spec.KindHost, h.ID),
					Detail: fmt.Sprintf("has %s on %s", h.Spec.NICs[i].MAC, h.Spec.NICs[i].Name),
				})
		}
	}
	return matches, err
}

func findLayoutNames(r store.Reader, text string) ([]*catalog.Match, error) {
	return findNames(r, text,
		namedRows{spec.KindSubnet, state.SubnetsTable, "spec ->> 'cidr'"},
		namedRows{spec.KindPool, state.PoolsTable, "spec ->> 'cidr'"},
		namedRows{spec.KindTemplate, state.TemplatesTable, "''"})
}

func findIPaddrNames(r store.Reader, text string) ([]*catalog.Match, error) {
	return findNames(r, text, namedRows{spec.KindIPaddr, state.IPaddrsTable, "address"})
}

// namedRows is a kind's table, and the SQL for the detail of a match.
type namedRows struct{ name, table, detail string }

// findNames puts the shortest names of each kind first, and so an exact one.
func findNames(r store.Reader, text string, kinds ...namedRows) (matches []*catalog.Match, err error) {
	for _, kind := range kinds {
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

var (
	separatedMACPart = regexp.MustCompile(`^[0-9a-f]*([:-][0-9a-f]*)+$`)
	// A switch writes a MAC as 0200.0009.0702. Three digits or fewer between dots are part of an address.
	bareMACPart = regexp.MustCompile(`^([0-9a-f]{0,4}\.)*[0-9a-f]{4,12}(\.[0-9a-f]{0,4})*$`)
)

// macSpellings gives the ways in which a MAC, or part of one, may stand in a stored MAC.
func macSpellings(text string) []string {
	if mac, err := address.ParseMAC(text); err == nil {
		return []string{mac}
	}
	if separatedMACPart.MatchString(text) {
		return []string{strings.ReplaceAll(text, "-", ":")}
	}
	if !bareMACPart.MatchString(text) {
		return nil
	}
	digits := strings.ReplaceAll(text, ".", "")
	return []string{inPairs(digits), digits[:1] + ":" + inPairs(digits[1:])} // it may begin within a byte
}

func inPairs(digits string) string {
	if len(digits) <= 2 {
		return digits
	}
	return digits[:2] + ":" + inPairs(digits[2:])
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
