package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Keyed is an item of a Mirror.
type Keyed interface{ Key() string }

// Mirror holds an item for each id of some tables, in order.
// Unlike Derived, it reads again only the ids that have changed.
type Mirror[T Keyed] struct {
	store *Store
	// read gives the items of some ids in order, and all for nil.
	read func(r Reader, ids []string) ([]T, error)

	mu    sync.Mutex
	items []T

	changedLock sync.Mutex
	// changed is nil when all must be read.
	changed map[string]bool
}

// mostChanged bounds what a mirror that nobody asks remembers.
const mostChanged = 500

// NewMirror returns one that lasts as long as the store. It reads nothing until it is asked.
func NewMirror[T Keyed](s *Store, read func(r Reader, ids []string) ([]T, error), tables ...string) *Mirror[T] {
	m := &Mirror[T]{store: s, read: read}
	s.Watch(m.note, tables...)
	return m
}

func (m *Mirror[T]) note(change Change) {
	m.changedLock.Lock()
	defer m.changedLock.Unlock()
	if change.ID == "" || len(m.changed) == mostChanged {
		m.changed = nil
	} else if m.changed != nil {
		m.changed[change.ID] = true
	}
}

func (m *Mirror[T]) takeChanged() (changed map[string]bool) {
	m.changedLock.Lock()
	defer m.changedLock.Unlock()
	changed = m.changed
	m.changed = map[string]bool{}
	return changed
}

// Get returns items that have every change which was announced before the call. Callers must not alter them.
func (m *Mirror[T]) Get(ctx context.Context) ([]T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := m.takeChanged()
	if changed != nil && len(changed) == 0 {
		return m.items, nil
	}
	ids := slices.Sorted(maps.Keys(changed))
	fresh, err := m.read(m.store.Reader(ctx), ids)
	switch {
	case err != nil:
		m.note(Change{})
		return nil, err
	case changed == nil:
		m.items = fresh
	default:
		m.items = replaced(m.items, ids, fresh)
	}
	return m.items, nil
}

// replaced returns a copy of items, in which those of the ids have made way for the fresh ones. All three are in order.
func replaced[T Keyed](items []T, ids []string, fresh []T) []T {
	merged := make([]T, 0, len(items)+len(fresh))
	for _, id := range ids {
		at, found := slices.BinarySearchFunc(items, id, func(item T, id string) int {
			return strings.Compare(item.Key(), id)
		})
		merged = append(merged, items[:at]...)
		items = items[at:]
		if found {
			items = items[1:]
		}
		if len(fresh) > 0 && fresh[0].Key() == id {
			merged = append(merged, fresh[0])
			fresh = fresh[1:]
		}
	}
	return append(merged, items...)
}
