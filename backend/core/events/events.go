// Package events lets one part of a node tell the others that something has happened.
//
// Events stay on the node, in memory. The part that publishes an event owns its Topic, and the event's type says
// what a subscriber gets. To hear of changes to stored rows, use store.Watch.
package events

import (
	"slices"
	"sync"
)

// Topic passes events of one type to its subscribers. The zero value is ready to use.
type Topic[Event any] struct {
	mu          sync.RWMutex
	subscribers []*subscriber[Event]
}

type subscriber[Event any] struct{ notify func(Event) }

// Subscribe calls notify for each event, until stop is called. The publisher waits for notify,
// so it must only take note: add to a queue, or set a flag.
func (t *Topic[Event]) Subscribe(notify func(Event)) (stop func()) {
	added := &subscriber[Event]{notify}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(t.subscribers, added)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.subscribers = slices.DeleteFunc(t.subscribers, func(s *subscriber[Event]) bool { return s == added })
	}
}

// Publish tells the subscribers of an event, in the order in which they subscribed.
func (t *Topic[Event]) Publish(event Event) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, s := range t.subscribers {
		s.notify(event)
	}
}
