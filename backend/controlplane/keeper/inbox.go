package keeper

import (
	"sync"
	"time"
)

// LongestPass is enough for a pass that has to stop a container.
const LongestPass = stopGrace + 5*time.Second

// Request is a set of things that callers ask of the next pass.
type Request int

const (
	// RetryPulls forgets that a pull has failed.
	RetryPulls Request = 1 << iota
	// Replace replaces the container with one just like it.
	Replace
	// Renew tries the manifest again, with the image that its name now stands for.
	Renew
	// Reread tries the manifest again, with the present values of the stored secrets that it names.
	Reread
)

// inbox takes requests to the reconciler, and lets a caller wait for the pass that reads them.
type inbox struct {
	mu       sync.Mutex
	requests Request
	ended    chan struct{} // nil while nobody has asked
}

// post returns a channel that is closed when the next pass to begin has ended.
func (i *inbox) post(r Request) <-chan struct{} {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests |= r
	if i.ended == nil {
		i.ended = make(chan struct{})
	}
	return i.ended
}

// take marks the start of a pass. It returns the requests, and the function that marks the end.
func (i *inbox) take() (r Request, end func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	r, ended := i.requests, i.ended
	i.requests = 0
	i.ended = nil
	return r, func() {
		if ended != nil {
			close(ended)
		}
	}
}
