package allocator

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
)

// Room is what a Subnet can still give out.
type Room struct {
	// Free leaves out what is marked or withheld, and includes what rests.
	Free *address.Free
	// Next is the address that Draw would take, or the zero value.
	Next netip.Addr
	// Withheld says of each address that nobody holds, and that is not free, what it is.
	Withheld map[netip.Addr]string
}

// roomOf works out a Subnet's room from its gaps and the marks in its network.
func roomOf(l *layout.Layout, s *layout.Subnet, gaps []address.Range, marks []*Mark, now time.Time) Room {
	room := Room{Free: address.NewFree(slices.Clone(gaps)), Withheld: map[netip.Addr]string{}}
	withhold := func(addr netip.Addr, role string) {
		if room.Free.Take(addr) {
			room.Withheld[addr] = role
		}
	}
	for addr, role := range l.Withheld(s) {
		withhold(addr, role)
	}
	for _, mark := range marks {
		if mark.Withholds() {
			withhold(netip.MustParseAddr(mark.Address), mark.Role())
		}
	}
	rested := address.NewFree(room.Free.Gaps())
	resting := lists.Filter(marks, func(mark *Mark) bool {
		return mark.Until.After(now) && rested.Take(netip.MustParseAddr(mark.Address))
	})
	room.Next = rested.Lowest()
	if !room.Next.IsValid() && len(resting) > 0 {
		room.Next = netip.MustParseAddr(slices.MinFunc(resting, byEndOfRest).Address)
	}
	return room
}

func byEndOfRest(a, b *Mark) int { return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.ID, b.ID)) }

// ReadRooms returns by id the stored room of some Subnets, with as many queries for many as for two.
func ReadRooms(r store.Reader, l *layout.Layout, subnets []*layout.Subnet) (map[string]Room, error) {
	var namespace, name string
	var marks []*Mark
	var errMarks error
	if len(subnets) == 1 {
		namespace, name = subnets[0].Namespace, subnets[0].Name
		marks, errMarks = ReadMarks(r, subnets[0].Space(), subnets[0].CIDR)
	} else if state.IsFormat2(r) {
		marks, errMarks = store.Select[Mark](r, nil)
	}
	slices.SortFunc(marks, func(a, b *Mark) int { return cmp.Compare(a.ID, b.ID) })
	within := func(space string, network netip.Prefix) []*Mark {
		byID := func(m *Mark, id string) int { return cmp.Compare(m.ID, id) }
		first, last := idsOf(space, network)
		from, _ := slices.BinarySearchFunc(marks, first, byID)
		to, _ := slices.BinarySearchFunc(marks, last+afterHosts, byID)
		return marks[from:to]
	}
	gaps, errGaps := ReadGaps(r, namespace, name)
	rooms := map[string]Room{}
	for _, s := range subnets {
		rooms[s.ID] = roomOf(l, s, gaps[s.ID], slices.Concat(within(s.Space(), s.CIDR), within(anySpace, s.CIDR)), time.Now())
	}
	return rooms, cmp.Or(errMarks, errGaps)
}
