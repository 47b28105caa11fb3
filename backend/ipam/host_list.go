package ipam

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/catalog"
	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// HostFilter selects hosts. Its empty fields select all.
type HostFilter struct {
	Namespace, Selector string
	Phases              []Phase
	// Text is part of a name, an address or a MAC.
	Text string
}

// hostIndex keeps in memory what lists filter by, so that a page reads only its own hosts.
type hostIndex struct {
	phases *store.Derived[[]hostPhase]
	traits *store.Derived[map[string]*hostTraits]
}

type hostPhase struct {
	ID    string
	Phase Phase
}

type hostTraits struct {
	labels map[string]string
	// words are its name and its addresses.
	words, aliases string
}

func newHostIndex(st *store.Store) hostIndex {
	return hostIndex{store.NewDerived(st, readPhases, HostsTable, StatesTable), store.NewDerived(st, readTraits, HostsTable, addressesTable)}
}

// readPhases is shownPhase in SQL.
func readPhases(r store.Reader) (all []hostPhase, err error) {
	err = r.DB().Raw("SELECT h.id, COALESCE(s.phase, ?) AS phase FROM "+HostsTable+" h LEFT JOIN "+StatesTable+
		" s ON s.id = h.id AND s.observed = h.generation ORDER BY h.id", Rendering).Scan(&all).Error
	return all, err
}

func readLabelled(r store.Reader, namespace string) (rows []*hostRow, err error) {
	err = named(r.DB(), namespace, "").Select("id", "name", "uid", "labels", "spec", "aliases").Order("id").Find(&rows).Error
	return rows, err
}

func readTraits(r store.Reader) (map[string]*hostTraits, error) {
	rows, err := readLabelled(r, "")
	all := make(map[string]*hostTraits, len(rows))
	for _, h := range rows {
		all[h.ID] = &hostTraits{h.allLabels(), h.Name, h.Aliases}
	}
	var held []struct{ Host, Addresses string }
	errHeld := r.DB().Table(addressesTable).Select("host, group_concat(address, char(10)) AS addresses").Group("host").Scan(&held).Error
	for _, one := range held {
		if h := all[one.Host]; h != nil {
			h.words += "\n" + one.Addresses
		}
	}
	return all, cmp.Or(err, errHeld)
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
	rows, err := readLabelled(r, namespace)
	return each(keep(rows, func(h *hostRow) bool { return selector.Matches(h.allLabels()) }), func(h *hostRow) string { return h.ID }), err
}

// eachListed visits the hosts that a filter selects, in order.
func (s *Service) eachListed(ctx context.Context, filter HostFilter, visit func(hostPhase)) error {
	selector, err := catalog.ParseSelector(filter.Selector)
	if err := cmp.Or(identity.Require(ctx, identity.Viewer, "read host networks"), err); err != nil {
		return err
	}
	text, prefix := searchText(filter.Text), idOf(filter.Namespace, "")
	mac, narrowed := macText(text), text != "" || len(selector) > 0
	all, err := s.index.phases.Get(ctx)
	var traits map[string]*hostTraits
	if err == nil && narrowed {
		traits, err = s.index.traits.Get(ctx)
	}
	for _, h := range all {
		if filter.Namespace != "" && !strings.HasPrefix(h.ID, prefix) || len(filter.Phases) > 0 && !slices.Contains(filter.Phases, h.Phase) {
			continue
		}
		if t := traits[h.ID]; !narrowed || t != nil && (strings.Contains(t.words, text) || strings.Contains(t.aliases, mac)) && selector.Matches(t.labels) {
			visit(h)
		}
	}
	return err
}

// Hosts returns up to limit hosts whose ids come after the given one, and how many there are on all pages.
func (s *Service) Hosts(ctx context.Context, filter HostFilter, after string, limit int) (page []*Host, total int, err error) {
	var ids []string
	if err := s.eachListed(ctx, filter, func(h hostPhase) {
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
	err := s.eachListed(ctx, HostFilter{}, func(h hostPhase) { counts[h.Phase]++ })
	return each(slices.Sorted(maps.Keys(counts)), func(phase Phase) *HostCount { return &HostCount{phase, counts[phase]} }), err
}
