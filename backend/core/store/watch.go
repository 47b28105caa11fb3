package store

import (
	"slices"
	"sync"
)

// Change says that a row was written or deleted.
// An empty ID means that any row of the table may have been.
type Change struct {
	Table string
	ID    string
}

type watcher struct {
	tables []string
	notify func(Change)
}

type watchers struct {
	mu  sync.RWMutex
	all []*watcher
}

// Watch calls notify after each change to one of the tables, until stop is called.
// The next entry waits for notify, so it must only take note: add to a queue, or set a flag.
func (s *Store) Watch(notify func(Change), tables ...string) (stop func()) {
	added := &watcher{tables, notify}
	s.watchers.mu.Lock()
	defer s.watchers.mu.Unlock()
	s.watchers.all = append(s.watchers.all, added)
	return func() {
		s.watchers.mu.Lock()
		defer s.watchers.mu.Unlock()
		s.watchers.all = slices.DeleteFunc(s.watchers.all, func(w *watcher) bool { return w == added })
	}
}

// Notify tells this node's watchers of a change. Apply calls it for every row; call it
// yourself for state in memory or in the local file that is shown beside a row.
func (s *Store) Notify(change Change) {
	s.watchers.mu.RLock()
	defer s.watchers.mu.RUnlock()
	for _, w := range s.watchers.all {
		if slices.Contains(w.tables, change.Table) {
			w.notify(change)
		}
	}
}

func (s *Store) announce(e *entry) {
	for _, change := range e.Writes {
		s.Notify(Change{change.Row.Table, change.Row.ID})
	}
	for _, record := range e.Appends {
		s.Notify(Change{record.Table, record.ID})
	}
}

func (s *Store) announceEverything() {
	s.watchers.mu.RLock()
	defer s.watchers.mu.RUnlock()
	for _, w := range s.watchers.all {
		for _, table := range w.tables {
			w.notify(Change{Table: table})
		}
	}
}
