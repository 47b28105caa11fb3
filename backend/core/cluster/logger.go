package cluster

import (
	"io"
	"log/slog"
	"regexp"

	"github.com/hashicorp/go-hclog"
)

// newRaftLogger sends Raft's errors to logger. The rest, elections included, is routine and logged as debug.
func newRaftLogger(logger *slog.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(raftSink{logger.With("component", "raft")})
	return intercepted
}

// aboutAPeer matches what Raft repeats for as long as a peer is away. The node says that once, in its own words.
var aboutAPeer = regexp.MustCompile(
	`^failed to (make|heartbeat|appendEntries|contact|decode|flush|accept|install|send)`)

type raftSink struct{ logger *slog.Logger }

func (s raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level >= hclog.Error && !aboutAPeer.MatchString(message) {
		s.logger.Error(message, args...)
	} else {
		s.logger.Debug(message, args...)
	}
}
