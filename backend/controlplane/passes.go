package controlplane

import (
	"context"
	"sync"
	"time"
)

// longestLook is enough for a pass that has to stop a container.
const longestLook = stopGrace + 5*time.Second

// passes lets a request wait for a pass that begins after it.
type passes struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// nextEnded returns a channel that is closed when the next pass to begin has ended.
func (p *passes) nextEnded() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == nil {
		p.next = make(chan struct{})
	}
	return p.next
}

// begin marks the start of a pass, and returns the function that marks its end.
func (p *passes) begin() (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ended := p.next
	p.next = nil
	return func() {
		if ended != nil {
			close(ended)
		}
	}
}

// lookAgain brings this node's observation up to date, if that can be done soon.
func (s *Service) lookAgain(ctx context.Context) {
	ended := s.passes.nextEnded()
	s.wake()
	select {
	case <-ended:
	case <-time.After(longestLook):
	case <-ctx.Done():
	}
}
