package controlplane

import (
	"context"
	"sync"
	"time"
)

// longestLook is enough for a pass that has to stop a container.
const longestLook = stopGrace + 5*time.Second

// request is a set of things that callers ask of the next pass.
type request int

const (
	// retryPulls forgets that a pull has failed.
	retryPulls request = 1 << iota
	// bounce replaces the container with one just like it.
	bounce
	// renew tries the manifest again, with the image that its name now stands for.
	renew
)

// inbox takes requests to the reconciler, and lets a caller wait for the pass that reads them.
type inbox struct {
	mu       sync.Mutex
	requests request
	ended    chan struct{} // nil while nobody has asked
}

// post returns a channel that is closed when the next pass to begin has ended.
func (i *inbox) post(r request) <-chan struct{} {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.requests |= r; i.ended == nil {
		i.ended = make(chan struct{})
	}
	return i.ended
}

// take marks the start of a pass. It returns the requests, and the function that marks the end.
func (i *inbox) take() (r request, end func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	r, ended := i.requests, i.ended
	i.requests, i.ended = 0, nil
	return r, func() {
		if ended != nil {
			close(ended)
		}
	}
}

func (s *Service) wake() { s.loop.Wake(s.node) }

// ask never blocks. The channel is closed once a pass has acted on the request.
func (s *Service) ask(r request) <-chan struct{} {
	defer s.wake()
	return s.inbox.post(r)
}

// lookAgain brings this node's observation up to date, if that can be done soon.
func (s *Service) lookAgain(ctx context.Context) {
	select {
	case <-s.ask(0):
	case <-time.After(longestLook):
	case <-ctx.Done():
	}
}
