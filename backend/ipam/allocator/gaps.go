package allocator

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// gapRow is a run of free addresses. With a row for each, taking or freeing an address
// touches one or two rows, however large the Subnet is, and however full or fragmented.
type gapRow struct {
	store.Row
	Run string
}

func (gapRow) TableName() string { return state.GapsTable }

func gapID(subnet string, first netip.Addr) string { return subnet + " " + addressID(first) }

func findGaps(r store.Reader, subnet string, narrow func(*gorm.DB) *gorm.DB) ([]*gapRow, error) {
	return store.Find[gapRow](r, func(db *gorm.DB) *gorm.DB { return narrow(state.WithPrefix(db, subnet+" ")) })
}

// gapList is as much of one Subnet's gaps as a transaction has needed to read.
type gapList struct {
	tx     *store.Tx
	subnet string
	free   *address.Free
	// stored holds nil for a row that an earlier flush has deleted.
	stored map[string]*gapRow
	// passed holds the addresses that draws have passed over, and that are out of free for now. One that only rests
	// has its mark.
	passed map[netip.Addr]*Mark
	// Every row with an id up to readThrough is in stored. When complete, all are.
	readThrough string
	complete    bool
}

func newGapList(tx *store.Tx, subnet string) *gapList {
	return &gapList{
		tx: tx, subnet: subnet, free: address.NewFree(nil), stored: map[string]*gapRow{}, passed: map[netip.Addr]*Mark{},
	}
}

// read does not make the transaction depend on the rows: those that it uses, it also writes.
func (g *gapList) read(narrow func(*gorm.DB) *gorm.DB) []*gapRow {
	rows, err := findGaps(g.tx.Peek(), g.subnet, narrow)
	g.tx.Fail(err)
	for _, row := range rows {
		if _, known := g.stored[row.ID]; !known {
			g.stored[row.ID] = row
			g.free.Add(netipx.MustParseIPRange(row.Run))
		}
	}
	return rows
}

func (g *gapList) takeLowest() (netip.Addr, bool) {
	const page = 64
	for !g.complete && (g.free.Empty() || gapID(g.subnet, g.free.Lowest()) > g.readThrough) {
		rows := g.read(func(db *gorm.DB) *gorm.DB { return db.Where("id > ?", g.readThrough).Order("id").Limit(page) })
		g.complete = len(rows) < page
		if !g.complete {
			g.readThrough = rows[page-1].ID
		}
	}
	return g.free.TakeLowest()
}

func (g *gapList) take(addr netip.Addr) {
	_, passed := g.passed[addr]
	delete(g.passed, addr)
	if passed || g.free.Take(addr) || g.complete {
		return
	}
	g.read(func(db *gorm.DB) *gorm.DB {
		return db.Where("id <= ?", gapID(g.subnet, addr)).Order("id DESC").Limit(1)
	})
	g.free.Take(addr)
}

func (g *gapList) returnPassed() {
	for _, addr := range slices.SortedFunc(maps.Keys(g.passed), netip.Addr.Compare) {
		g.free.Release(addr)
	}
	clear(g.passed)
}

func (g *gapList) all() *address.Free {
	g.returnPassed()
	if !g.complete {
		g.read(func(db *gorm.DB) *gorm.DB { return db.Order("id") })
		g.complete = true
	}
	return g.free
}

func (g *gapList) replace(free *address.Free) {
	g.all()
	g.free = free
}

func (g *gapList) flush() {
	g.returnPassed()
	kept := map[string]bool{}
	for _, gap := range g.free.Gaps() {
		id := gapID(g.subnet, gap.From())
		row := g.stored[id]
		switch {
		case row == nil:
			g.stored[id] = &gapRow{Row: store.Row{ID: id}, Run: gap.String()}
			g.tx.Insert(g.stored[id])
		case row.Run != gap.String():
			row.Run = gap.String()
			g.tx.Put(row)
		}
		kept[id] = true
	}
	for id, row := range g.stored {
		if row != nil && !kept[id] {
			g.tx.Delete(row)
			g.stored[id] = nil
		}
	}
}

// ReadGaps returns the runs of free addresses in order, by Subnet. With a namespace and a name it reads only that one.
func ReadGaps(r store.Reader, namespace, name string) (map[string][]address.Range, error) {
	rows, err := store.Find[gapRow](r, func(db *gorm.DB) *gorm.DB {
		if namespace != "" && name != "" {
			db = state.WithPrefix(db, spec.ID(namespace, name)+" ")
		}
		return db.Order("id")
	})
	gaps := map[string][]address.Range{}
	for _, row := range rows {
		subnet, _, _ := strings.Cut(row.ID, " ")
		gaps[subnet] = append(gaps[subnet], netipx.MustParseIPRange(row.Run))
	}
	return gaps, err
}
