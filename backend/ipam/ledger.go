package ipam

import (
	"encoding/hex"
	"net/netip"

	"go4.org/netipx"
	"gorm.io/gorm"

	"holdfast/backend/core/store"
)

// HeldAddress is an address that a host or a plan holds, or an IPaddr, or an IPaddr and one of those.
type HeldAddress struct {
	store.Row `json:"-"`
	Address   string `json:"address"`
	// Subnet is empty for an address that a template spells out.
	Subnet string `json:"subnet"`
	Host   string `json:"host,omitempty"`
	Key    string `json:"key,omitempty"`
	IPaddr string `json:"ipaddr,omitempty" gorm:"column:ipaddr"`
	Plan   string `json:"plan,omitempty"`
}

// TableName implements store.Model.
func (HeldAddress) TableName() string { return addressesTable }

func (a *HeldAddress) holder() string {
	if a.Host != "" {
		return refOf(kindHost, a.Host).String()
	} else if a.Plan != "" {
		return "plan " + a.Plan
	}
	return refOf(kindIPaddr, a.IPaddr).String()
}

// dropIPaddr also takes what is left to a plan off its Subnet's books.
func (a *HeldAddress) dropIPaddr() {
	if a.IPaddr = ""; a.Host == "" {
		a.Subnet = ""
	}
}

// sortable writes an address so that texts sort as addresses do.
func sortable(addr netip.Addr) string {
	if addr.Is4() {
		return "4" + hex.EncodeToString(addr.AsSlice())
	}
	return "6" + hex.EncodeToString(addr.AsSlice())
}

func inNetwork(db *gorm.DB, network netip.Prefix) *gorm.DB {
	return db.Where("id BETWEEN ? AND ?", sortable(network.Addr()), sortable(netipx.PrefixLastIP(network)))
}

// ledger is the only writer of who holds an address. It keeps the Subnets' gaps in step:
// each address of a Subnet's ranges is either held or in a gap, and never both.
type ledger struct {
	tx     *store.Tx
	layout *layout
	gaps   map[string]*gapList // by Subnet
	// drawn holds the addresses that have left their gap, and have no holder yet.
	drawn map[netip.Addr]bool
	freed bool
}

func newLedger(tx *store.Tx, layout *layout) *ledger {
	return &ledger{tx: tx, layout: layout, gaps: map[string]*gapList{}, drawn: map[netip.Addr]bool{}}
}

func (l *ledger) gapsOf(s *subnet) *gapList {
	if l.gaps[s.ID] == nil {
		l.gaps[s.ID] = newGapList(l.tx, s.ID)
	}
	return l.gaps[s.ID]
}

// draw takes a Subnet's lowest free address. It must then be given a holder, or be put back.
func (l *ledger) draw(s *subnet) (netip.Addr, bool) {
	addr, ok := l.gapsOf(s).takeLowest()
	if ok {
		l.drawn[addr] = true
	}
	return addr, ok
}

// putBack frees the addresses that were drawn, and that nobody came to hold.
func (l *ledger) putBack() {
	for addr := range l.drawn {
		l.gapsOf(l.layout.subnetGiving(addr)).free.Release(addr)
	}
	clear(l.drawn)
}

// lookUp returns an address's row, or nil when nobody holds it.
func (l *ledger) lookUp(addr netip.Addr) *HeldAddress {
	if l.drawn[addr] {
		return nil
	}
	row, err := store.Get[HeldAddress](l.tx, sortable(addr))
	l.tx.Fail(err)
	return row
}

// assign changes an address's holders. With none left, the address is free.
func (l *ledger) assign(addr netip.Addr, change func(*HeldAddress)) {
	l.tx.BumpGuard(addressesGuard)
	row := l.lookUp(addr)
	if row == nil {
		row = &HeldAddress{Row: store.Row{ID: sortable(addr)}, Address: addr.String()}
		if l.drawn[addr] {
			delete(l.drawn, addr)
		} else if s := l.layout.subnetGiving(addr); s != nil {
			l.gapsOf(s).take(addr)
		}
	}
	if change(row); row.Host != "" || row.IPaddr != "" || row.Plan != "" {
		l.tx.Insert(row)
		return
	}
	l.tx.Delete(row)
	l.freed = true
	if s := l.layout.subnetGiving(addr); s != nil {
		l.gapsOf(s).free.Release(addr)
	}
}

// heldIn returns what was held within a network when the Update began, which must not change meanwhile.
func (l *ledger) heldIn(network netip.Prefix) []*HeldAddress {
	l.tx.ReadGuard(addressesGuard)
	rows, err := store.Find[HeldAddress](l.tx.Peek(), func(db *gorm.DB) *gorm.DB { return inNetwork(db, network).Order("id") })
	l.tx.Fail(err)
	return rows
}

// reshape works out a Subnet's gaps anew. It must come before any assign.
func (l *ledger) reshape(s *subnet) {
	held := each(l.heldIn(s.CIDR), func(a *HeldAddress) netip.Addr { return netip.MustParseAddr(a.Address) })
	l.gapsOf(s).replace(s.Pool.Free(held))
}

func (l *ledger) flush() {
	l.putBack()
	for _, list := range l.gaps {
		list.flush()
	}
}
