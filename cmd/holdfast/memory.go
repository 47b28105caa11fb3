package main

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// gcPercent is below Go's 100, as a node shares its host with what it protects,
	// and a large apply is held whole in memory.
	gcPercent = 75
	// goShare is the part of the node's memory that Go may take. SQLite and the program's own pages need the rest.
	goShare = 0.8
)

// tuneMemory tells Go how much memory the node has: its cgroup's limit, or else the machine's.
// GOGC and GOMEMLIMIT come first.
func tuneMemory(logger *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	_, err := memlimit.SetGoMemLimitWithOpts(memlimit.WithRatio(goShare),
		memlimit.WithProvider(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)))
	if err != nil {
		logger.Warn("the node cannot tell how much memory it has; set GOMEMLIMIT", "error", err)
	}
}
