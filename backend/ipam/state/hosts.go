package state

import (
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
)

// Hosts loads each host into a transaction once, so that every part of the transaction sees the others' changes.
// A read that fails fails the transaction.
type Hosts struct {
	tx     *store.Tx
	loaded map[string]*Host // nil for a host that does not exist

	// byAlias holds the whole fleet's aliases, once a transaction has asked for too many to look up one by one.
	byAlias      map[string][]string
	aliasLookups int
}

// NewHosts returns a transaction's hosts, with none loaded yet.
func NewHosts(tx *store.Tx) *Hosts { return &Hosts{tx: tx, loaded: map[string]*Host{}} }

// Load returns those of the hosts that exist, in the order given.
func (hs *Hosts) Load(ids []string) []*Host {
	missing := lists.Filter(ids, func(id string) bool {
		_, known := hs.loaded[id]
		return !known
	})
	read, err := ReadHosts(hs.tx, missing)
	hs.tx.Fail(err)
	for _, id := range missing {
		hs.loaded[id] = nil
	}
	for _, h := range read {
		h.Held, h.Used = h.Slots(), h.SlotsInUse()
		if h.Status.Version != 0 {
			h.storedStatus = Fingerprint(h.Status)
		}
		hs.loaded[h.ID] = h
	}
	var found []*Host
	for _, id := range ids {
		if h := hs.loaded[id]; h != nil {
			found = append(found, h)
		}
	}
	return found
}

// Forget makes the next step of a transaction read its hosts itself, and so depend on them.
func (hs *Hosts) Forget() { clear(hs.loaded) }

// Find returns a host, or nil. Call Load first for many, so that one query reads them all.
func (hs *Hosts) Find(id string) *Host {
	if _, known := hs.loaded[id]; !known {
		hs.Load([]string{id})
	}
	return hs.loaded[id]
}

// Get returns a host, or an error that says that there is none.
func (hs *Hosts) Get(id string) (*Host, error) {
	if h := hs.Find(id); h != nil {
		return h, nil
	}
	return nil, catalog.NotFound(spec.Ref(spec.KindHost, id))
}

// Put writes the document of a host that is new or has changed.
func (hs *Hosts) Put(h *Host) {
	if h.Status == nil {
		h.Status = NewStatus(h.ID)
	}
	h.Aliases = " " + strings.Join(h.AliasList(), " ") + " "
	hs.loaded[h.ID] = h
	hs.tx.Insert(h.HostRow)
	hs.tx.BumpGuard(HostsGuard)
}

// Delete removes a host's rows. It returns its history as it was.
func (hs *Hosts) Delete(h *Host) []*Revision {
	revisions, err := ReadRevisions(hs.tx, h.ID)
	hs.tx.Fail(err)
	for _, revision := range revisions {
		hs.tx.Delete(revision)
	}
	hs.tx.Delete(h.Status)
	hs.tx.Delete(h.HostRow)
	hs.tx.BumpGuard(HostsGuard)
	hs.loaded[h.ID] = nil
	return revisions
}

// Names returns the names of the hosts in a namespace.
func (hs *Hosts) Names(namespace string) []string {
	var names []string
	hs.tx.Fail(Named(hs.tx.DB().Table(HostsTable), namespace, "").Pluck("name", &names).Error)
	for _, h := range hs.loaded {
		if h != nil && h.Namespace == namespace {
			names = append(names, h.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// At returns the ids of the hosts that an IPaddr's Target points at. A host that it names need not exist.
func (hs *Hosts) At(target string) []string {
	if target == "" {
		return nil
	}
	namespace, alias, _ := strings.Cut(target, "/")
	if spec.IsName(alias) {
		return []string{target}
	}
	return lists.Filter(hs.WithAlias(alias), func(id string) bool { return strings.HasPrefix(id, namespace+"/") })
}

// fewHosts is up to where a transaction has SQLite look for each alias, rather than read those of the whole fleet.
const fewHosts = 16

// WithAlias returns the ids of the hosts that have an alias. The transaction must have put all its hosts by then.
func (hs *Hosts) WithAlias(alias string) []string {
	if hs.byAlias != nil {
		return hs.byAlias[alias]
	}
	hs.aliasLookups++
	if hs.aliasLookups+len(hs.loaded) <= fewHosts {
		return hs.readAliases(hs.tx.DB().Where("instr(aliases, ?)", alias))[alias]
	}
	hs.byAlias = hs.readAliases(hs.tx.DB())
	return hs.byAlias[alias]
}

// readAliases returns by alias the hosts that a query selects, and those that are loaded.
func (hs *Hosts) readAliases(query *gorm.DB) map[string][]string {
	hs.tx.ReadGuard(HostsGuard)
	var rows []struct{ ID, Aliases string }
	hs.tx.Fail(query.Table(HostsTable).Select("id", "aliases").Find(&rows).Error) // an index has both
	byAlias := map[string][]string{}
	add := func(id, aliases string) {
		for alias := range strings.FieldsSeq(aliases) {
			byAlias[alias] = append(byAlias[alias], id)
		}
	}
	for _, row := range rows {
		if hs.loaded[row.ID] == nil {
			add(row.ID, row.Aliases)
		}
	}
	for id, h := range hs.loaded {
		if h != nil {
			add(id, h.Aliases)
		}
	}
	return byAlias
}
