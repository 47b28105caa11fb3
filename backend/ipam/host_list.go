package ipam

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// HostFilter selects hosts. Its empty fields select all.
type HostFilter struct {
	Namespace, Selector string
	Phases              []Phase
	// Text is part of a name, an address or a MAC.
	Text string
}

// selectHosts returns the ids of the hosts that some labels select, in order, as one Update sees them.
func selectHosts(r store.Reader, namespace, labels string) (ids []string, _ error) {
	selector, err := catalog.ParseSelector(labels)
	if err != nil {
		return nil, err
	} else if len(selector) == 0 {
		err = named(r.DB().Model(&hostRow{}), namespace, "").Order("id").Pluck("id", &ids).Error
		return ids, err
	}
	rows, err := readLabelled(named(r.DB(), namespace, "").Order("id"))
	return each(keep(rows, func(h *hostRow) bool { return selector.Matches(h.allLabels()) }), func(h *hostRow) string { return h.ID }), err
}

// eachListed visits the hosts that a filter selects, in order.
func (s *Service) eachListed(ctx context.Context, filter HostFilter, visit func(*hostPhase)) error {
	selector, err := catalog.ParseSelector(filter.Selector)
	if err := cmp.Or(identity.Require(ctx, identity.Viewer, "read host networks"), err); err != nil {
		return err
	}
	text, prefix := searchText(filter.Text), idOf(filter.Namespace, "")
	all, err := s.index.phases.Get(ctx)
	narrowed, matching := text != "" || len(selector) > 0, []string(nil)
	if err == nil && narrowed {
		matching, err = s.index.matching(ctx, selector.Matches, text)
	}
	for _, h := range all {
		if filter.Namespace != "" && !strings.HasPrefix(h.ID, prefix) || len(filter.Phases) > 0 && !slices.Contains(filter.Phases, h.Phase) {
			continue
		}
		for len(matching) > 0 && matching[0] < h.ID {
			matching = matching[1:]
		}
		if !narrowed || len(matching) > 0 && matching[0] == h.ID {
			visit(h)
		}
	}
	return err
}

// Hosts returns up to limit hosts whose ids come after the given one, and how many there are on all pages.
func (s *Service) Hosts(ctx context.Context, filter HostFilter, after string, limit int) (page []*Host, total int, err error) {
	var ids []string
	if err := s.eachListed(ctx, filter, func(h *hostPhase) {
		if total++; len(ids) < limit && h.ID > after {
			ids = append(ids, h.ID)
		}
	}); err != nil {
		return nil, 0, err
	}
	page, err = view(ctx, s, func(r store.Reader) ([]*Host, error) { return s.showAll(r, ids) })
	return page, total, err
}

// HostCount is how many hosts are in one phase.
type HostCount struct {
	Phase Phase
	Count int
}

// HostCounts counts the hosts in each phase that has any.
func (s *Service) HostCounts(ctx context.Context) ([]*HostCount, error) {
	counts := map[Phase]int{}
	err := s.eachListed(ctx, HostFilter{}, func(h *hostPhase) { counts[h.Phase]++ })
	return each(slices.Sorted(maps.Keys(counts)), func(phase Phase) *HostCount { return &HostCount{phase, counts[phase]} }), err
}
