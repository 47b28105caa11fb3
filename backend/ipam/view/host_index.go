package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// hostIndex keeps in memory what lists filter by, so that a page reads only its own hosts.
type hostIndex struct {
	phases    *blockList[*hostPhase, phaseCounts]
	traits    *blockList[*hostTraits, *bloom]
	addresses *blockList[*hostAddress, *bloom]
}

type phaseCounts map[wire.HostPhase]int

type hostPhase struct {
	ID    string
	Phase wire.HostPhase
}

type hostTraits struct {
	id, name, aliases string
	labels            map[string]string
}

type hostAddress struct{ ID, Address, Host string }

func (h *hostPhase) Key() string   { return h.ID }
func (h *hostTraits) Key() string  { return h.id }
func (a *hostAddress) Key() string { return a.ID }

func newHostIndex(st *store.Store) hostIndex {
	return hostIndex{
		phases: &blockList[*hostPhase, phaseCounts]{
			mirror: store.NewMirror(st, readPhases, state.HostsTable, state.StatesTable), sumUp: countPhases,
		},
		traits: &blockList[*hostTraits, *bloom]{
			mirror: store.NewMirror(st, readTraits, state.HostsTable), sumUp: sumUpTraits,
		},
		addresses: &blockList[*hostAddress, *bloom]{
			mirror: store.NewMirror(st, readHostAddresses, state.AddressesTable), sumUp: sumUpAddresses,
		},
	}
}

func countPhases(hosts []*hostPhase) phaseCounts {
	counts := phaseCounts{}
	for _, h := range hosts {
		counts[h.Phase]++
	}
	return counts
}

func sumUpTraits(hosts []*hostTraits) *bloom {
	var all bloom
	for _, h := range hosts {
		all.add(piecesOf(h.name)...)
		all.add(bytePairsOf(h.aliases)...)
		for key, value := range h.labels {
			all.add(featureOf(key, value))
		}
	}
	return &all
}

func sumUpAddresses(addresses []*hostAddress) *bloom {
	var all bloom
	for _, a := range addresses {
		all.add(piecesOf(a.Address)...)
	}
	return &all
}

// piecesOf returns a text's runs of four bytes. A text that holds another has all of that one's.
func piecesOf(text string) (pieces []feature) {
	for end := 4; end <= len(text); end++ {
		pieces = append(pieces, featureOf("", text[end-4:end]))
	}
	return pieces
}

// bytePairsOf is piecesOf for MACs, such as "c4:7a". Their usual pieces are too many, and too much alike.
func bytePairsOf(text string) (pairs []feature) {
	for end := 5; end <= len(text); end++ {
		if text[end-3] == ':' {
			pairs = append(pairs, featureOf("", text[end-5:end]))
		}
	}
	return pairs
}

// among orders by a column, and keeps to some of its values unless they are nil.
func among(db *gorm.DB, column string, values []string) *gorm.DB {
	if values != nil {
		db = db.Where(column+" IN ?", values)
	}
	return db.Order(column)
}

// readPhases reads only the columns that state.ShownPhase needs. A host that has no status yet has observed nothing.
func readPhases(r store.Reader, ids []string) ([]*hostPhase, error) {
	var rows []struct {
		ID                   string
		Phase                wire.HostPhase
		Observed, Generation int64
	}
	err := among(r.DB(), "h.id", ids).Table(state.HostsTable + " h").
		Joins("LEFT JOIN " + state.StatesTable + " s ON s.id = h.id").
		Select("h.id, s.phase, s.observed, h.generation").Scan(&rows).Error
	phases := make([]*hostPhase, len(rows))
	for i, row := range rows {
		phases[i] = &hostPhase{ID: row.ID, Phase: state.ShownPhase(row.Phase, row.Observed, row.Generation)}
	}
	return phases, err
}

func readTraits(r store.Reader, ids []string) ([]*hostTraits, error) {
	var all []*hostTraits
	err := state.EachLabeled(among(r.DB(), "id", ids), func(h *state.HostRow) {
		all = append(all, &hostTraits{h.ID, h.Name, h.Aliases, h.AllLabels()})
	})
	return all, err
}

func readHostAddresses(r store.Reader, ids []string) (all []*hostAddress, err error) {
	err = among(r.DB(), "id", ids).Table(state.AddressesTable).Where("host != ''").Find(&all).Error
	return all, err
}

// matching returns the ids of the hosts whose labels are selected, and whose name, MACs or addresses hold the text.
func (x hostIndex) matching(ctx context.Context, selector catalog.Selector, text string) (ids []string, _ error) {
	held, errAddresses := x.addressesWith(ctx, text)
	holders := lists.Map(held, func(a *hostAddress) string { return a.Host })
	slices.Sort(holders)
	all, errTraits := x.traits.get(ctx)
	macs := macSpellings(text)
	mayHaveMAC := macTest(macs)
	pieces := piecesOf(text)
	for _, b := range all {
		first, _ := slices.BinarySearch(holders, b.items[0].id)
		hasHolder := first < len(holders) && holders[first] <= b.items[len(b.items)-1].id
		mayHaveLabel := func(key, value string) bool { return b.summary.mayHave(featureOf(key, value)) }
		if !hasHolder && !b.summary.mayHave(pieces...) && !mayHaveMAC(b.summary) || !selector.MayMatch(mayHaveLabel) {
			continue
		}
		for _, h := range b.items {
			_, holds := slices.BinarySearch(holders, h.id)
			if (strings.Contains(h.name, text) || containsAny(h.aliases, macs) || holds) && selector.Matches(h.labels) {
				ids = append(ids, h.id)
			}
		}
	}
	return ids, cmp.Or(errAddresses, errTraits)
}

// macTest takes what macSpellings returned, and tells the blocks that may have such a MAC.
func macTest(spellings []string) func(*bloom) bool {
	all := lists.Map(spellings, bytePairsOf)
	return func(summary *bloom) bool {
		return slices.ContainsFunc(all, func(pairs []feature) bool { return summary.mayHave(pairs...) })
	}
}

// withTraits returns the hosts that a test picks, among the blocks that may have any.
func (x hostIndex) withTraits(
	ctx context.Context, mayHave func(*bloom) bool, picks func(*hostTraits) bool,
) (hosts []*hostTraits, _ error) {
	all, err := x.traits.get(ctx)
	for _, b := range all {
		if mayHave(b.summary) {
			hosts = append(hosts, lists.Filter(b.items, picks)...)
		}
	}
	return hosts, err
}

func (x hostIndex) addressesWith(ctx context.Context, text string) (held []*hostAddress, _ error) {
	if text == "" || strings.Trim(text, "0123456789abcdef.:") != "" {
		return nil, nil
	}
	all, err := x.addresses.get(ctx)
	pieces := piecesOf(text)
	for _, b := range all {
		if b.summary.mayHave(pieces...) {
			held = append(held, lists.Filter(b.items, func(a *hostAddress) bool { return strings.Contains(a.Address, text) })...)
		}
	}
	return held, err
}
