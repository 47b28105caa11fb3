package store

import (
	"context"
	"sync"
)

// progress is the index of the last entry that has been applied, and announced to the watchers.
type progress struct {
	mu    sync.Mutex
	index uint64
	moved chan struct{} // nil while nobody waits
}

func (p *progress) reach(index uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.index = index
	if p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
}

// short returns nil once the index is reached, and until then a channel that closes at the next entry.
func (p *progress) short(of uint64) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.index >= of {
		return nil
	}
	if p.moved == nil {
		p.moved = make(chan struct{})
	}
	return p.moved
}

// AwaitApplied waits until this node has applied the entry at an index.
func (s *Store) AwaitApplied(ctx context.Context, index uint64) error {
	for moved := s.progress.short(index); moved != nil; moved = s.progress.short(index) {
		select {
		case <-moved:
		case <-s.failed:
			return s.failure
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
