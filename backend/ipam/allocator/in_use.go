package allocator

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
)

// MarksAt returns the marks of an address.
func (a *Allocator) MarksAt(addr address.Scoped) []*Mark { return a.marks.at(addr) }

// ReportedBeside returns the mark of another host whose agent reports an address, or nil. It also returns nil if the
// host's own agent reports the address, since to move it then would settle nothing.
func (a *Allocator) ReportedBeside(h *state.Host, addr address.Scoped) *Mark {
	if h.Runs(addr.Addr) {
		return nil
	}
	return reportedBeside(a.marks.at(addr), h.ID)
}

// Rest keeps an address from being given out for a while, unless nothing else is free.
func (a *Allocator) Rest(addr address.Scoped) {
	if a.layout.SubnetGiving(addr) != nil {
		mark := newMark(addr, "", Resting)
		mark.Until = a.tx.Now.Add(RestPeriod)
		a.marks.put(mark)
	}
}

func (a *Allocator) endRest(addr address.Scoped) {
	for _, mark := range a.marks.at(addr) {
		if mark.Reason == Resting {
			a.marks.remove(mark)
		}
	}
}

// Prefetch reads with one query what Record needs of many hosts.
func (a *Allocator) Prefetch(hosts []*state.Host) {
	a.marks.loadHosts(lists.Map(hosts, func(h *state.Host) string { return h.ID })...)
}

// Record makes the host's held addresses and marks follow its files, and what its agent has reported.
func (a *Allocator) Record(h *state.Host) {
	a.holdForHost(h, h.Slots())
	a.setMarks(h.ID, a.marksFor(h))
}

// Release frees all that a host holds, and removes its marks.
func (a *Allocator) Release(h *state.Host) {
	a.holdForHost(h, nil)
	a.setMarks(h.ID, nil)
}

func (a *Allocator) marksFor(h *state.Host) (marks []*Mark) {
	for _, slot := range h.Slots() {
		if slot.Shared {
			marks = append(marks, newMark(slot.Scoped(), h.ID, Shared))
		}
	}
	for _, slot := range h.SlotsInUse() {
		marks = append(marks, a.edgesOf(h, slot.Space, slot.Address)...)
	}
	if h.Status.Agent == nil {
		return marks
	}
	for _, reported := range h.Status.Agent.Addresses {
		addr := reported.Address.Addr()
		slot := state.SlotWith(h.Held, addr)
		if slot != nil {
			marks = append(marks, a.edgesOf(h, slot.Space, reported.Address)...)
			continue
		}
		marks = append(marks, a.marksOfUnheld(h, reported.Address)...)
	}
	return marks
}

// marksOfUnheld marks an address that a host's agent reports, and that the host does not hold.
func (a *Allocator) marksOfUnheld(h *state.Host, reported netip.Prefix) []*Mark {
	addr := address.Scoped{Space: anySpace, Addr: reported.Addr()}
	around := a.layout.Around(addr.Addr, h.Namespace, h.Status.Subnets)
	if len(around) > 0 && layout.InOneSpace(around) {
		addr.Space = around[0].Space()
	}
	mark := newMark(addr, h.ID, Reported)
	switch {
	case a.IsForeign(h, addr):
		mark.Reason, mark.Until = Foreign, endless
	case addr.Space != anySpace:
		return append(a.edgesOf(h, addr.Space, reported), mark)
	}
	return []*Mark{mark}
}

// IsForeign reports whether a host is a team's, and an address is not.
func (a *Allocator) IsForeign(h *state.Host, addr address.Scoped) bool {
	if !a.Border.Confines(h.Namespace) {
		return false
	}
	held := cmp.Or(a.LookUp(addr), &HeldAddress{})
	return !a.Border.Grants(h.Namespace, addr, held.Host, held.IPaddr)
}

// edgesOf marks the ends of a network as a host sees it, if a Subnet with another mask would give them out.
func (a *Allocator) edgesOf(h *state.Host, space string, prefix netip.Prefix) (marks []*Mark) {
	for _, end := range address.Reserved(prefix) {
		edge := address.Scoped{Space: space, Addr: end}
		giving := a.layout.SubnetGiving(edge)
		if giving != nil && giving.CIDR != prefix.Masked() {
			marks = append(marks, newMark(edge, h.ID, Edge))
		}
	}
	return marks
}

func (a *Allocator) setMarks(host string, marks []*Mark) {
	a.marks.loadHosts(host)
	byID := func(m *Mark) string { return m.ID }
	had, wanted := lists.Index(a.marks.byHost[host], byID), lists.Index(marks, byID)
	for id, mark := range had {
		if wanted[id] == nil {
			a.marks.remove(mark)
			a.freed = true
		}
	}
	for id, mark := range wanted {
		if had[id] != nil && had[id].Reason == mark.Reason {
			wanted[id] = had[id]
			continue
		}
		a.marks.put(mark)
		if mark.Reason == Reported || mark.Reason == Foreign {
			a.noteContest(mark)
		}
	}
	a.marks.byHost[host] = slices.Collect(maps.Values(wanted))
}

// noteContest remembers a host that holds an address which another host turns out to have.
func (a *Allocator) noteContest(mark *Mark) {
	addr := address.Scoped{Space: spaceOf(mark.ID), Addr: netip.MustParseAddr(mark.Address)}
	if held := a.LookUp(addr); held != nil && held.Host != "" {
		a.contested = append(a.contested, held.Host)
	}
}
