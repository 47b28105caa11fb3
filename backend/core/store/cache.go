package store

import (
	"context"
	"sync"
	"sync/atomic"

	"holdfast/backend/core/admission"
)

// Cache keeps the rows of one table that were read, until they change. Its rows are shared, so nobody may alter one.
// It is up to date by the time that an Update returns, and before any later watcher hears of the change.
type Cache[T any, P pointerTo[T]] struct {
	store *Store

	mu      sync.Mutex
	rows    map[string]*T
	changes uint64
}

// NewCache returns a cache that lasts as long as the store.
func NewCache[T any, P pointerTo[T]](s *Store) *Cache[T, P] {
	c := &Cache[T, P]{store: s, rows: map[string]*T{}}
	s.Watch(c.drop, P(new(T)).TableName())
	return c
}

func (c *Cache[T, P]) drop(change Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes++
	delete(c.rows, change.ID)
	if change.ID == "" {
		clear(c.rows)
	}
}

// Get is the package's Get. That a row is absent is not kept, so strangers' guesses cannot fill the cache.
func (c *Cache[T, P]) Get(ctx context.Context, id string) (*T, error) {
	c.mu.Lock()
	row, before := c.rows[id], c.changes
	c.mu.Unlock()
	if row != nil {
		return row, nil
	}
	row, err := Get[T, P](c.store.Reader(ctx), id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if row != nil && c.changes == before {
		c.rows[id] = row
	}
	return row, err
}

// Derived holds what was read from some tables, until one of them changes. Callers must not change the value.
type Derived[T any] struct {
	store *Store
	read  func(Reader) (T, error)
	fresh atomic.Bool
	mu    sync.Mutex
	value T
}

// NewDerived returns one that lasts as long as the store. It reads nothing until it is asked.
func NewDerived[T any](s *Store, read func(Reader) (T, error), tables ...string) *Derived[T] {
	c := &Derived[T]{store: s, read: read}
	s.Watch(func(Change) { c.fresh.Store(false) }, tables...)
	return c
}

// Get returns a value that has every change which was announced before the call.
func (c *Derived[T]) Get(ctx context.Context) (_ T, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.fresh.Swap(true) {
		if err = c.store.View(admission.Exempt(ctx), func(r Reader) (err error) {
			c.value, err = c.read(r)
			return err
		}); err != nil {
			c.fresh.Store(false)
		}
	}
	return c.value, err
}
