package ipam

import (
	"cmp"
	"context"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
)

// hostIndex keeps in memory what lists filter by, so that a page reads only its own hosts.
type hostIndex struct {
	phases    *store.Mirror[*hostPhase]
	traits    *store.Mirror[*hostTraits]
	addresses *store.Mirror[*hostAddress]
}

type hostPhase struct {
	ID    string
	Phase Phase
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
		phases:    store.NewMirror(st, readPhases, HostsTable, StatesTable),
		traits:    store.NewMirror(st, readTraits, HostsTable),
		addresses: store.NewMirror(st, readHostAddresses, addressesTable),
	}
}

// among orders by a column, and keeps to some of its values unless they are nil.
func among(db *gorm.DB, column string, values []string) *gorm.DB {
	if values != nil {
		db = db.Where(column+" IN ?", values)
	}
	return db.Order(column)
}

// readPhases is shownPhase in SQL.
func readPhases(r store.Reader, ids []string) (all []*hostPhase, err error) {
	err = among(r.DB(), "h.id", ids).Table(HostsTable+" h").Joins("LEFT JOIN "+StatesTable+" s ON s.id = h.id AND s.observed = h.generation").
		Select("h.id, COALESCE(s.phase, ?) AS phase", Rendering).Scan(&all).Error
	return all, err
}

func readLabelled(db *gorm.DB) (rows []*hostRow, err error) {
	err = db.Select("id", "name", "uid", "labels", "spec", "aliases").Find(&rows).Error
	return rows, err
}

func readTraits(r store.Reader, ids []string) ([]*hostTraits, error) {
	rows, err := readLabelled(among(r.DB(), "id", ids))
	return each(rows, func(h *hostRow) *hostTraits { return &hostTraits{h.ID, h.Name, h.Aliases, h.allLabels()} }), err
}

func readHostAddresses(r store.Reader, ids []string) (all []*hostAddress, err error) {
	err = among(r.DB(), "id", ids).Table(addressesTable).Where("host != ''").Find(&all).Error
	return all, err
}

// matching returns the ids of the hosts whose labels are selected, and whose name, MACs or addresses hold the text.
func (x hostIndex) matching(ctx context.Context, selected func(labels map[string]string) bool, text string) (ids []string, _ error) {
	holders, errAddresses := x.holders(ctx, text)
	all, errTraits := x.traits.Get(ctx)
	mac := macText(text)
	for _, h := range all {
		if (strings.Contains(h.name, text) || strings.Contains(h.aliases, mac) || holders[h.id]) && selected(h.labels) {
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
