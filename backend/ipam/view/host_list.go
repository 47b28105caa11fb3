package view

import (
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/wire"
)

// HostFilter selects hosts. Its empty fields select all.
type HostFilter struct {
	Namespace, Selector string
	Phases              []wire.HostPhase
	// Text is part of a name, an address or a MAC.
	Text string
}

// selects leaves the selector and the text aside.
func (f HostFilter) selects(id string, phase wire.HostPhase) bool {
	return f.hasNamespaceOf(id) && f.hasPhase(phase)
}

func (f HostFilter) hasNamespaceOf(id string) bool {
	namespace, _, _ := strings.Cut(id, "/")
	return f.Namespace == "" || namespace == f.Namespace
}

func (f HostFilter) hasPhase(phase wire.HostPhase) bool {
	return len(f.Phases) == 0 || slices.Contains(f.Phases, phase)
}

// listing collects in order up to limit ids that come after one, and counts them all.
type listing struct {
	after string
	limit int
	ids   []string
	total int
}

func (l *listing) wants(id string) bool { return len(l.ids) < l.limit && id > l.after }

func (l *listing) add(id string) {
	l.total++
	if l.wants(id) {
		l.ids = append(l.ids, id)
	}
}

// addBlock only counts a block that is all of one namespace, unless some of its ids are wanted.
func (l *listing) addBlock(b block[*hostPhase, phaseCounts], filter HostFilter) {
	first, last := b.items[0].ID, b.items[len(b.items)-1].ID
	count := 0
	for phase, hosts := range b.summary {
		if filter.hasPhase(phase) {
			count += hosts
		}
	}
	prefix := filter.Namespace + "/"
	switch {
	case count == 0, filter.Namespace != "" && (last < prefix || first > prefix+"\x7f"):
	case filter.hasNamespaceOf(first) && filter.hasNamespaceOf(last) && !l.wants(last):
		l.total += count
	default:
		for _, h := range b.items {
			if filter.selects(h.ID, h.Phase) {
				l.add(h.ID)
			}
		}
	}
}

// listed returns up to limit of the ids that a filter selects after one, and how many it selects in all.
func (v *Hosts) listed(ctx context.Context, filter HostFilter, after string, limit int) ([]string, int, error) {
	if err := identity.Require(ctx, identity.Viewer, "read host networks"); err != nil {
		return nil, 0, err
	}
	selector, err := catalog.ParseSelector(filter.Selector)
	if err != nil {
		return nil, 0, err
	}
	all, err := v.index.phases.get(ctx)
	if err != nil {
		return nil, 0, err
	}
	found := listing{after: after, limit: limit}
	text := searchText(filter.Text)
	if text == "" && len(selector) == 0 {
		for _, b := range all {
			found.addBlock(b, filter)
		}
		return found.ids, found.total, nil
	}
	matching, err := v.index.matching(ctx, selector, text)
	// Both lists are sorted by id, so one pass over each is enough.
	for _, b := range all {
		if len(matching) == 0 || matching[0] > b.items[len(b.items)-1].ID {
			continue
		}
		for _, h := range b.items {
			for len(matching) > 0 && matching[0] <= h.ID {
				if matching[0] == h.ID && filter.selects(h.ID, h.Phase) {
					found.add(h.ID)
				}
				matching = matching[1:]
			}
		}
	}
	return found.ids, found.total, err
}

// largePage is from how many hosts a page counts as a bulk read.
const largePage = 200

// List returns up to limit hosts whose ids come after the given one, and how many there are on all pages.
func (v *Hosts) List(
	ctx context.Context, filter HostFilter, after string, limit int,
) (page []*wire.Host, total int, err error) {
	ids, total, err := v.listed(ctx, filter, after, limit)
	if err != nil {
		return nil, 0, err
	}
	read := Read[[]*wire.Host]
	if len(ids) > largePage {
		read = ReadBulk
	}
	page, err = read(ctx, v.store, func(r store.Reader) ([]*wire.Host, error) { return v.showAll(r, ids) })
	return page, total, err
}

// HostCount is how many hosts are in one phase.
type HostCount struct {
	Phase wire.HostPhase
	Count int
}

// Counts counts the hosts in each phase that has any.
func (v *Hosts) Counts(ctx context.Context) ([]*HostCount, error) {
	if err := identity.Require(ctx, identity.Viewer, "read host networks"); err != nil {
		return nil, err
	}
	all, err := v.index.phases.get(ctx)
	counts := phaseCounts{}
	for _, b := range all {
		for phase, hosts := range b.summary {
			counts[phase] += hosts
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(counts)), func(phase wire.HostPhase) *HostCount {
		return &HostCount{phase, counts[phase]}
	}), err
}
