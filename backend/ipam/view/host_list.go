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
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// HostFilter selects hosts. Its empty fields select all.
type HostFilter struct {
	Namespace, Selector string
	Phases              []wire.HostPhase
	// Text is part of a name, an address or a MAC.
	Text string
}

// eachListed visits the hosts that a filter selects, in order.
func (v *Hosts) eachListed(ctx context.Context, filter HostFilter, visit func(*hostPhase)) error {
	if err := identity.Require(ctx, identity.Viewer, "read host networks"); err != nil {
		return err
	}
	selector, err := catalog.ParseSelector(filter.Selector)
	if err != nil {
		return err
	}
	all, err := v.index.phases.Get(ctx)
	if err != nil {
		return err
	}
	text := searchText(filter.Text)
	narrowed := text != "" || len(selector) > 0
	var matching []string
	if narrowed {
		matching, err = v.index.matching(ctx, selector.Matches, text)
		if err != nil {
			return err
		}
	}
	prefix := spec.ID(filter.Namespace, "")
	for _, h := range all {
		// Both lists are sorted by id, so one pass over each is enough.
		for len(matching) > 0 && matching[0] < h.ID {
			matching = matching[1:]
		}
		matches := !narrowed || len(matching) > 0 && matching[0] == h.ID
		inNamespace := filter.Namespace == "" || strings.HasPrefix(h.ID, prefix)
		inPhase := len(filter.Phases) == 0 || slices.Contains(filter.Phases, h.Phase)
		if matches && inNamespace && inPhase {
			visit(h)
		}
	}
	return nil
}

// List returns up to limit hosts whose ids come after the given one, and how many there are on all pages.
func (v *Hosts) List(
	ctx context.Context, filter HostFilter, after string, limit int,
) (page []*wire.Host, total int, err error) {
	var ids []string
	err = v.eachListed(ctx, filter, func(h *hostPhase) {
		total++
		if len(ids) < limit && h.ID > after {
			ids = append(ids, h.ID)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	page, err = Read(ctx, v.store, func(r store.Reader) ([]*wire.Host, error) { return v.showAll(r, ids) })
	return page, total, err
}

// HostCount is how many hosts are in one phase.
type HostCount struct {
	Phase wire.HostPhase
	Count int
}

// Counts counts the hosts in each phase that has any.
func (v *Hosts) Counts(ctx context.Context) ([]*HostCount, error) {
	counts := map[wire.HostPhase]int{}
	err := v.eachListed(ctx, HostFilter{}, func(h *hostPhase) { counts[h.Phase]++ })
	return lists.Map(slices.Sorted(maps.Keys(counts)), func(phase wire.HostPhase) *HostCount {
		return &HostCount{phase, counts[phase]}
	}), err
}
