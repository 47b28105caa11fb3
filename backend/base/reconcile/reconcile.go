// Package reconcile is the work queue that every reconciler runs on.
//
// Work is a key. Passes over one key never overlap, and a key that is woken
// many times before or during a pass gets one more pass.
package reconcile

import (
	"context"
	"time"
)

// Reconciler brings one kind of thing to its declared state.
type Reconciler struct {
	Name string
	// Pass does the work for one key. It ends in Done; in After, to look again later; or in an error, which is
	// retried with capped backoff. What only a user can mend goes into the object's status, and is Done.
	Pass func(ctx context.Context, key string) (Result, error)
	// Keys lists all keys, for the start and for each resync. It may be nil.
	Keys func(ctx context.Context) ([]string, error)
	// Resync is how often all keys get a pass, in case a wake-up was missed. The default is ten minutes.
	Resync time.Duration
	// Workers is how many passes may run at once. The default is one. Each
	// reconciler has its own, so that a flood of hosts cannot hold up a failover.
	Workers int
	// MaxBackoff caps the wait between retries. The default is thirty seconds.
	MaxBackoff time.Duration
}

// Result says when a key needs its next pass.
type Result struct{ after time.Duration }

// Done means that the key needs no pass until it is woken.
var Done = Result{}

// After asks for another pass once the time has passed, or sooner if the key is woken.
func After(wait time.Duration) Result { return Result{max(wait, time.Nanosecond)} }
