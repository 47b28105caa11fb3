package main

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// gcPercent is below Go's 100, as a node shares its host with what it protects,
	// and a large apply is held whole in memory.
	gcPercent = 75
	// goShare is the part of the node's memory that Go may take. SQLite and the program's own pages need the rest.
	goShare = 0.8
	// While collections come more often than busyCycle, the heap may grow by busyRoom between them. A small heap would
	// otherwise be collected many times a second, and a busy node would spend a fifth of its time on that.
	busyCycle = 2 * time.Second
	busyRoom  = 48 << 20
)

// tuneMemory tells Go how much memory the node has: its cgroup's limit, or else the machine's.
// GOGC and GOMEMLIMIT come first.
func tuneMemory(logger *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		// Starting is busy too, and must not leave an idle node with that room.
		time.AfterFunc(time.Second, func() { afterCollection(paceCollector, time.Time{}) })
	}
	_, err := memlimit.SetGoMemLimitWithOpts(memlimit.WithRatio(goShare),
		memlimit.WithProvider(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)))
	if err != nil {
		logger.Warn("the node cannot tell how much memory it has; set GOMEMLIMIT", "error", err)
	}
}

// afterCollection calls do once, when the next collection has ended.
func afterCollection(do func(time.Time), argument time.Time) {
	runtime.AddCleanup(new(*int), do, argument)
}

// paceCollector runs after each collection, with the time of the one before.
func paceCollector(previous time.Time) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentAfter(time.Since(previous), live[0].Value.Uint64()))
	afterCollection(paceCollector, time.Now())
}

func percentAfter(cycle time.Duration, live uint64) int {
	if cycle > busyCycle {
		return gcPercent
	}
	const leastHeap = 4 << 20 // Go counts a smaller one as this
	return max(gcPercent, int(100*busyRoom/max(live, leastHeap)))
}
