package allocator

import (
	"encoding/hex"
	"net/netip"
	"strings"

	"go4.org/netipx"
	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// HeldAddress is an address that a host or a plan holds, or an IPaddr, or an IPaddr and one of the other two.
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
func (HeldAddress) TableName() string { return state.AddressesTable }

// Addr returns the address, parsed.
func (a *HeldAddress) Addr() netip.Addr { return netip.MustParseAddr(a.Address) }

// Scoped returns the address in its space.
func (a *HeldAddress) Scoped() address.Scoped {
	return address.Scoped{Space: spaceOf(a.ID), Addr: a.Addr()}
}

// Holder names who has the address, for a message.
func (a *HeldAddress) Holder() string {
	switch {
	case a.Host != "":
		return spec.Ref(spec.KindHost, a.Host).String()
	case a.Plan != "":
		return "plan " + a.Plan
	}
	return spec.Ref(spec.KindIPaddr, a.IPaddr).String()
}

// ImpliedPrefix starts the name of each IPaddr that Implied returns.
const ImpliedPrefix = "auto-"

// Implied returns the IPaddr that would pin a host's address where it is. `get` shows one for each such address.
func (a *HeldAddress) Implied() *spec.Document[spec.IPaddr] {
	host := spec.Ref(spec.KindHost, a.Host)
	id := spec.ID(host.Namespace, ImpliedPrefix+spec.NameForScoped(a.Scoped()))
	pin := spec.IPaddr{SubnetRef: a.Subnet, WantedAddress: a.Address, Host: host.Name, Key: a.Key}
	return spec.NewDocument(spec.KindIPaddr, id, nil, pin)
}

// HeldID returns the id of an address's row. Within a space, ids sort as addresses do.
func HeldID(addr address.Scoped) string {
	if addr.Space == "" {
		return addressID(addr.Addr)
	}
	return "@" + addr.Space + "/" + addressID(addr.Addr)
}

func addressID(addr netip.Addr) string {
	if addr.Is4() {
		return "4" + hex.EncodeToString(addr.AsSlice())
	}
	return "6" + hex.EncodeToString(addr.AsSlice())
}

// spaceOf returns the space in an id that starts with what HeldID returned.
func spaceOf(id string) string {
	rest, hasSpace := strings.CutPrefix(id, "@")
	if !hasSpace {
		return ""
	}
	space, _, _ := strings.Cut(rest, "/")
	return space
}

func idsOf(space string, network netip.Prefix) (first, last string) {
	return HeldID(address.Scoped{Space: space, Addr: network.Addr()}),
		HeldID(address.Scoped{Space: space, Addr: netipx.PrefixLastIP(network)})
}

// InNetwork narrows a query of held addresses to a network of an address space.
func InNetwork(db *gorm.DB, space string, network netip.Prefix) *gorm.DB {
	first, last := idsOf(space, network)
	return db.Where("id BETWEEN ? AND ?", first, last)
}
