package cluster

import (
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// newRaftLogger sends Raft's errors to logger. The rest, elections included, is routine and logged as debug.
func newRaftLogger(logger *slog.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(raftSink{logger.With("component", "raft")})
	return intercepted
}

type raftSink struct{ logger *slog.Logger }

func (s raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level >= hclog.Error {
		s.logger.Error(message, args...)
	} else {
		s.logger.Debug(message, args...)
	}
}
