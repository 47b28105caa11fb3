package store

import (
	"context"
	"sync"
	"sync/atomic"

	"holdfast/backend/core/admission"
)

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
