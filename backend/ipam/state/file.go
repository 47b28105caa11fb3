package state

import (
	"fmt"
	"net/netip"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan"
)

// File is a netplan file that passed every check, and what went into it.
type File struct {
	Hash       string    `json:"hash"`
	Content    string    `json:"content"`
	RenderedAt time.Time `json:"renderedAt"`
	Slots      []Slot    `json:"slots" gorm:"serializer:json"`
	Cards      Cards     `json:"cards" gorm:"serializer:json"`
}

// Slot is an address in a file. Key and Alias are the two parts of the `ip` call that asked for it.
// Like Subnet, they are empty for an address that the template spells out.
type Slot struct {
	Address    netip.Prefix `json:"address"`
	Interface  string       `json:"interface,omitempty"`
	Key        string       `json:"key,omitempty"`
	Alias      string       `json:"alias,omitempty"`
	Subnet     string       `json:"subnet,omitempty"`
	Management bool         `json:"management,omitempty"`
	Space      string       `json:"space,omitempty"`
	// Shared is set for an address that many hosts may have. The host does not hold it.
	Shared bool `json:"shared,omitempty"`
}

// Scoped returns the address in its space.
func (s Slot) Scoped() address.Scoped { return address.Scoped{Space: s.Space, Addr: s.Addr()} }

// SlotAt returns the slot that has an address in a space, or nil.
func SlotAt(slots []Slot, addr address.Scoped) *Slot {
	for i := range slots {
		if slots[i].Scoped() == addr {
			return &slots[i]
		}
	}
	return nil
}

// Addr returns the address without its prefix length.
func (s Slot) Addr() netip.Addr { return s.Address.Addr() }

// SlotWith returns the slot that has an address, or nil.
func SlotWith(slots []Slot, addr netip.Addr) *Slot {
	for i := range slots {
		if slots[i].Addr() == addr {
			return &slots[i]
		}
	}
	return nil
}

// Distinct keeps the first slot of each address.
func Distinct(slots []Slot) []Slot {
	var kept []Slot
	for _, slot := range slots {
		if SlotAt(kept, slot.Scoped()) == nil {
			kept = append(kept, slot)
		}
	}
	return kept
}

// Cards are a host's NICs in the order in which its template counts them, which may leave the primary one out.
type Cards struct {
	Ordered []netplan.NIC `json:"ordered"`
	Primary netplan.NIC   `json:"primary,omitzero"`
}

// The causes of a host's first revision.
const (
	CauseFirstRender = "first render"
	CauseExport      = "its export"
)

// Revision is a file that is, or was, a host's effective one.
type Revision struct {
	store.Row
	Number      int
	EffectiveAt time.Time
	Cause       string
	ApprovedBy  []string `gorm:"serializer:json"`
	Approval    string
	File
}

// TableName implements store.Model.
func (Revision) TableName() string { return RevisionsTable }

// Text returns the file as a render would write it, which one from an export is not.
func (r *Revision) Text() string {
	if r.Cause == CauseExport || r.Cards.Ordered == nil {
		return netplan.Reformat(r.Content)
	}
	return r.Content
}

// RevisionID returns the id of one of a host's revisions.
func RevisionID(host string, number int) string { return fmt.Sprintf("%s %09d", host, number) }

// ReadRevisions returns a host's history, newest first.
func ReadRevisions(r store.Reader, host string) ([]*Revision, error) {
	return store.Find[Revision](r, func(db *gorm.DB) *gorm.DB { return WithPrefix(db, host+" ").Order("id DESC") })
}
