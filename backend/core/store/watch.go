package store

import "slices"

// Change says that a row was written or deleted.
// An empty ID means that any row of the table may have been.
type Change struct {
	Table string
	ID    string
}

// Watch calls notify after each change to one of the tables, until stop is called.
// The next entry waits for notify, so it must only take note: add to a queue, or set a flag.
func (s *Store) Watch(notify func(Change), tables ...string) (stop func()) {
	return s.changes.Subscribe(func(change Change) {
		if change == everything {
			for _, table := range tables {
				notify(Change{Table: table})
			}
			return
		}
		if slices.Contains(tables, change.Table) {
			notify(change)
		}
	})
}

// everything is the change that a restored snapshot makes: any row of any table may differ.
var everything = Change{}

// Notify tells this node's watchers that a row has changed. The store calls it for every replicated row.
// Call it yourself for a row of the local file. For anything that is not a row, use package events.
func (s *Store) Notify(change Change) { s.changes.Publish(change) }

func (s *Store) announce(e *entry) {
	for _, change := range e.Writes {
		s.Notify(Change{change.Row.Table, change.Row.ID})
	}
	for _, record := range e.Appends {
		s.Notify(Change{record.Table, record.ID})
	}
}
