package dispatch

import (
	"time"

	"holdfast/backend/failover/engine"
)

// Clock is the engine's time on this node. Its monotonic part counts from the node's start.
type Clock struct{ started time.Time }

// StartClock returns a clock that is at zero now.
func StartClock() Clock { return Clock{started: time.Now()} }

// Now reads the clock.
func (c Clock) Now() engine.Now {
	now := time.Now()
	return engine.Now{Elapsed: now.Sub(c.started), Wall: now.UTC()}
}
