package allocator

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Reason says why an address is marked.
type Reason string

const (
	// Reported is for an address that a host's agent reports, and that the host does not hold.
	Reported Reason = "reported"
	// Foreign is Reported for a team's host, and an address that is not that team's. A team could report any, so this
	// takes nothing from other teams: the address is only given out last.
	Foreign Reason = "foreign"
	// Edge is for the network or broadcast address of a mask that a host still has, and that no Subnet has.
	Edge Reason = "edge"
	// Shared is for an address that is declared shared, and is in the host's file.
	Shared Reason = "shared"
	// Resting is for an address that was freed not long ago. It has no host.
	Resting Reason = "resting"
)

// RestPeriod outlasts ARP caches, most DNS records and a working day's mistakes.
const RestPeriod = 24 * time.Hour

// endless is the Until of a Foreign mark, which so sorts after all that rest.
var endless = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// anySpace stands for every address space, where it is not known which one a reported address is in.
const anySpace = "*"

// afterHosts sorts after the space that parts the address from the host in a mark's id.
const afterHosts = "!"

// Mark keeps an address that has no holder from being given out. A cluster has marks from format 2 on.
type Mark struct {
	store.Row
	Address string
	Host    string
	Reason  Reason
	Until   time.Time
}

// TableName implements store.Model.
func (Mark) TableName() string { return state.MarksTable }

func newMark(a address.Scoped, host string, reason Reason) *Mark {
	return &Mark{Row: store.Row{ID: HeldID(a) + " " + host}, Address: a.Addr.String(), Host: host, Reason: reason}
}

// Withholds reports whether the address stays back even when nothing else is free, or a person names it.
func (m *Mark) Withholds() bool { return m.Reason != Resting && m.Reason != Foreign }

// addressID returns the part of the id that HeldID made.
func (m *Mark) addressID() string { return strings.TrimSuffix(m.ID, " "+m.Host) }

// Role says what the address is, to follow "it is".
func (m *Mark) Role() string {
	host := spec.Ref(spec.KindHost, m.Host).String()
	switch m.Reason {
	case Reported, Foreign:
		return "in use on " + host + ", as its agent reports"
	case Edge:
		return "the network or broadcast address of the mask that " + host + " still has"
	case Shared:
		return "a shared address of " + host
	}
	return "resting until " + m.Until.UTC().Format(time.RFC3339)
}

// ReadMarks returns the marks within a network of an address space.
func ReadMarks(r store.Reader, space string, network netip.Prefix) ([]*Mark, error) {
	if !state.IsFormat2(r) {
		return nil, nil
	}
	first, last := idsOf(space, network)
	firstOfAny, lastOfAny := idsOf(anySpace, network)
	return store.Find[Mark](r, func(db *gorm.DB) *gorm.DB {
		return db.Where("id BETWEEN ? AND ? OR id BETWEEN ? AND ?", first, last+afterHosts, firstOfAny, lastOfAny+afterHosts)
	})
}

// ReportedElsewhere reports whether another host's agent has an address of the host's effective file, which the host
// itself does not have yet.
func ReportedElsewhere(r store.Reader, h *state.Host) (bool, error) {
	for _, slot := range h.Effective.Slots {
		if slot.Shared || h.Runs(slot.Addr()) {
			continue
		}
		marks, err := ReadMarks(r, slot.Space, netip.PrefixFrom(slot.Addr(), slot.Addr().BitLen()))
		if err != nil || reportedBeside(marks, h.ID) != nil {
			return err == nil, err
		}
	}
	return false, nil
}

func reportedBeside(marks []*Mark, host string) *Mark {
	return lists.First(marks, func(m *Mark) bool {
		counts := m.Reason == Reported || m.Reason == Foreign && spec.TargetOf(m.Host) == spec.TargetOf(host)
		return counts && m.Host != host
	})
}

// markSet is as many of the marks as a transaction has needed, with its changes to them.
type markSet struct {
	tx *store.Tx
	// blocks holds the stored marks of 256 neighboring addresses each, so that one query serves many draws.
	blocks  map[address.Scoped][]*Mark
	changed map[string]map[string]*Mark // by the address's id and then the mark's; nil for one that is deleted
	byHost  map[string][]*Mark
	// hostsHaveNone is nil until it has been looked up.
	hostsHaveNone *bool
}

func newMarkSet(tx *store.Tx) *markSet {
	return &markSet{
		tx: tx, blocks: map[address.Scoped][]*Mark{}, changed: map[string]map[string]*Mark{}, byHost: map[string][]*Mark{},
	}
}

func (s *markSet) at(a address.Scoped) []*Mark {
	block := netip.PrefixFrom(a.Addr, a.Addr.BitLen()-8).Masked()
	key := address.Scoped{Space: a.Space, Addr: block.Addr()}
	stored, known := s.blocks[key]
	if !known {
		stored = s.read(a.Space, block)
		s.blocks[key] = stored
	}
	text := a.Addr.String()
	marks := lists.Filter(stored, func(m *Mark) bool { return m.Address == text && !s.isChanged(m) })
	for _, space := range []string{a.Space, anySpace} {
		changed := s.changed[HeldID(address.Scoped{Space: space, Addr: a.Addr})]
		for _, id := range slices.Sorted(maps.Keys(changed)) {
			if changed[id] != nil {
				marks = append(marks, changed[id])
			}
		}
	}
	return marks
}

func (s *markSet) within(space string, network netip.Prefix) []*Mark {
	marks := lists.Filter(s.read(space, network), func(m *Mark) bool { return !s.isChanged(m) })
	for id, changed := range s.changed {
		for _, m := range changed {
			if m != nil && (spaceOf(id) == space || spaceOf(id) == anySpace) {
				marks = append(marks, m)
			}
		}
	}
	return marks
}

func (s *markSet) read(space string, network netip.Prefix) []*Mark {
	s.tx.ReadGuard(state.MarksGuard)
	marks, err := ReadMarks(s.tx.Peek(), space, network)
	s.tx.Fail(err)
	return marks
}

func (s *markSet) isChanged(m *Mark) bool {
	_, changed := s.changed[m.addressID()][m.ID]
	return changed
}

func (s *markSet) note(m, now *Mark) {
	if s.changed[m.addressID()] == nil {
		s.changed[m.addressID()] = map[string]*Mark{}
	}
	s.changed[m.addressID()][m.ID] = now
}

func (s *markSet) put(m *Mark) {
	if !state.IsFormat2(s.tx) {
		return
	}
	s.note(m, m)
	s.tx.Put(m)
	if m.Host != "" {
		s.tx.BumpGuard(state.MarksGuard)
	}
}

func (s *markSet) remove(m *Mark) {
	s.note(m, nil)
	s.tx.Delete(m)
}

// loadHosts reads the marks of hosts.
func (s *markSet) loadHosts(ids ...string) {
	missing := lists.Filter(ids, func(id string) bool {
		_, known := s.byHost[id]
		return !known
	})
	for _, id := range missing {
		s.byHost[id] = nil
	}
	if len(missing) == 0 || !s.anyOfHosts() {
		return
	}
	// The first condition lets SQLite use the partial index.
	marks, err := state.FindIn[Mark](s.tx.Peek(), "host != '' AND host", missing)
	s.tx.Fail(err)
	for _, m := range marks {
		s.byHost[m.Host] = append(s.byHost[m.Host], m)
	}
}

func (s *markSet) anyOfHosts() bool {
	if s.hostsHaveNone == nil {
		var ids []string
		if state.IsFormat2(s.tx) {
			s.tx.Fail(s.tx.DB().Table(state.MarksTable).Where("host != ''").Limit(1).Pluck("id", &ids).Error)
		}
		s.hostsHaveNone = new(len(ids) == 0)
	}
	return !*s.hostsHaveNone
}
