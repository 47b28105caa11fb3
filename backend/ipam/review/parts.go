package review

import (
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// hostsPerPart keeps the entry of an approval small, so that a failover never waits long behind one.
const hostsPerPart = 100

// Part is as much of a review as one entry approves.
type Part struct {
	// Groups may each have only some of their hosts.
	Groups []*wire.HostGroup
	// reviewed holds each host's change as it was then.
	reviewed map[string]*state.PendingChange
}

func partsOf(groups []*wire.HostGroup, changes map[string]*state.PendingChange) (parts []Part) {
	room := 0
	for _, g := range groups {
		for rest := g.Hosts; len(rest) > 0; {
			if room == 0 {
				parts = append(parts, Part{reviewed: changes})
				room = hostsPerPart
			}
			piece := *g
			piece.Hosts = rest[:min(room, len(rest))]
			rest = rest[len(piece.Hosts):]
			room -= len(piece.Hosts)
			last := &parts[len(parts)-1]
			last.Groups = append(last.Groups, &piece)
		}
	}
	return parts
}

// Unchanged returns the groups with only the hosts that still wait with what was reviewed, and says if that is all.
func (p Part) Unchanged(hosts *state.Hosts) (groups []*wire.HostGroup, whole bool) {
	var ids []string
	for _, g := range p.Groups {
		ids = append(ids, g.Hosts...)
	}
	hosts.Load(ids)
	whole = true
	for _, g := range p.Groups {
		piece := *g
		piece.Hosts = lists.Filter(g.Hosts, func(id string) bool {
			h := hosts.Find(id)
			return h != nil && h.Status.Phase == wire.HostAwaitingApproval && h.Status.Pending != nil &&
				h.Status.Pending.Basis == p.reviewed[id].Basis
		})
		whole = whole && len(piece.Hosts) == len(g.Hosts)
		groups = append(groups, &piece)
	}
	return groups, whole
}
