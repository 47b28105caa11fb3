package view

import (
	"cmp"
	"context"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// hostIndex keeps in memory what lists filter by, so that a page reads only its own hosts.
type hostIndex struct {
	phases    *store.Mirror[*hostPhase]
	traits    *store.Mirror[*hostTraits]
	addresses *store.Mirror[*hostAddress]
}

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
		phases:    store.NewMirror(st, readPhases, state.HostsTable, state.StatesTable),
		traits:    store.NewMirror(st, readTraits, state.HostsTable),
		addresses: store.NewMirror(st, readHostAddresses, state.AddressesTable),
	}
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
	rows, err := state.ReadLabeled(among(r.DB(), "id", ids))
	return lists.Map(rows, func(h *state.HostRow) *hostTraits {
		return &hostTraits{h.ID, h.Name, h.Aliases, h.AllLabels()}
	}), err
}

func readHostAddresses(r store.Reader, ids []string) (all []*hostAddress, err error) {
	err = among(r.DB(), "id", ids).Table(state.AddressesTable).Where("host != ''").Find(&all).Error
	return all, err
}

// matching returns the ids of the hosts whose labels are selected, and whose name, MACs or addresses hold the text.
func (x hostIndex) matching(
	ctx context.Context, selected func(labels map[string]string) bool, text string,
) (ids []string, _ error) {
	holders, errAddresses := x.holders(ctx, text)
	all, errTraits := x.traits.Get(ctx)
	macs := macSpellings(text)
	for _, h := range all {
		if (strings.Contains(h.name, text) || containsAny(h.aliases, macs) || holders[h.id]) && selected(h.labels) {
			ids = append(ids, h.id)
		}
	}
	return ids, cmp.Or(errAddresses, errTraits)
}

func (x hostIndex) holders(ctx context.Context, text string) (map[string]bool, error) {
	if text == "" || strings.Trim(text, "0123456789abcdef.:") != "" {
		return nil, nil
	}
	all, err := x.addresses.Get(ctx)
	holders := map[string]bool{}
	for _, a := range all {
		if strings.Contains(a.Address, text) {
			holders[a.Host] = true
		}
	}
	return holders, err
}
